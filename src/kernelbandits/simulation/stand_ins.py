"""Tuples that stand in for a round's objects under Numba. Their methods are the originals, compiled."""

import math
from functools import wraps
from typing import Any, NamedTuple

from numba import types
from numba.extending import overload_attribute, overload_method

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.likelihoods.tail import Tail
from kernelbandits.gp.likelihoods.warp import Warp
from kernelbandits.gp.posterior import root
from kernelbandits.policies.belief import Belief


class Settings(NamedTuple):
    """For a policy's `self`."""

    delta: float = math.nan
    as_published: bool = False
    bayesian: bool = False
    margin: float = 0.0


class CompiledGaussian(NamedTuple):
    """For `Gaussian`."""

    noise: float
    regularizer: float
    usual_variance: float
    shift: float
    scale: float
    standardises: bool
    tail: Tail
    is_linear: bool
    warp: Warp


class CompiledRound(NamedTuple):
    """For `policies.round.Round`, as the `source` of a `Belief`. `played` holds the arms that have been pulled."""

    normals: Floats
    played: Ints

    def draw_from(self, view: root.Root) -> Floats:
        return root.combine(view, self.normals)

    def covariance_in(self, view: root.Root, index: int) -> Floats:
        return root.covariance(view, index)

    def incumbent_or_highest(self, means: Floats) -> Any:
        return means[self.played].max() if len(self.played) else means.max()


def like(stand_in: Any, original: object) -> Any:
    """A stand-in with those of the original's attributes that it has a field for."""
    return stand_in(**{name: getattr(original, name) for name in stand_in._fields if hasattr(original, name)})


def _lend(owner: type, original: type, name: str) -> None:
    """Let compiled code use a method or a property of the `original` class on tuples of the `owner` class."""
    member = getattr(original, name)
    function: Any = getattr(member, "fget", member)
    register = overload_method if function is member else overload_attribute

    @wraps(function)  # Numba reads the signature
    def resolve(instance: Any, *others: Any) -> Any:
        return function if instance.instance_class is owner else None

    options = {"error_model": "numpy", "forceinline": True}
    register(types.BaseNamedTuple, name, strict=False, jit_options=options)(resolve)


for _owner, _original, _names in (
    (Belief, Belief, ("std", "incumbent", "draw", "covariance")),
    (CompiledRound, CompiledRound, ("draw_from", "covariance_in", "incumbent_or_highest")),
    (CompiledGaussian, Gaussian, ("pseudo", "standardised_reward")),
    (Warp, Warp, ("forward_one", "backward", "exponent")),
    (Tail, Tail, ("compress", "slope", "noise_share")),
):
    for _name in _names:
        _lend(_owner, _original, _name)
