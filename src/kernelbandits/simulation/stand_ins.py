"""Tuples that stand in for a round's objects under Numba. Their methods are the originals, compiled."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from numba import types
from numba.extending import overload_attribute, overload_method

from kernelbandits._numeric import Floats, Ints
from kernelbandits.fitting.gaussian import Gaussian
from kernelbandits.fitting.tail import Tail
from kernelbandits.fitting.warp import Warp
from kernelbandits.posterior import root
from kernelbandits.posterior.base import deviation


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


class CompiledFit(NamedTuple):
    """For `FittedModel`."""

    likelihood: CompiledGaussian
    spread: float
    norm_bound: float


class CompiledBelief(NamedTuple):
    """For `policies.Belief`, and for what else the default reads. `latest` is the last arm pulled and its reward."""

    state: root.Root
    normals: Floats
    played: Ints
    mean: Floats
    round: int
    gain: float
    noise: float
    norm_bound: float
    regularizer: float
    arms: int
    planned: float
    fitted: CompiledFit
    off_centre: Floats
    missed_peak_chances: Floats
    pulls: Ints
    latest: tuple[int, float]


def like(stand_in: Any, original: object) -> Any:
    """A stand-in with those of the original's attributes that it has a field for."""
    return stand_in(**{name: getattr(original, name) for name in stand_in._fields if hasattr(original, name)})


def _lend(register: Any, stand_in: type, name: str, function: Callable[..., Any]) -> None:
    @wraps(function)  # Numba reads the signature
    def resolve(owner: Any, *others: Any) -> Any:
        return function if owner.instance_class is stand_in else None

    register(types.BaseNamedTuple, name, strict=False, jit_options={"error_model": "numpy", "forceinline": True})(
        resolve
    )


def _incumbent(belief: CompiledBelief) -> Any:
    return belief.mean[belief.played].max() if len(belief.played) else belief.mean.max()


_lend(overload_attribute, CompiledBelief, "std", lambda belief: deviation(belief.state.variance))
_lend(overload_attribute, CompiledBelief, "incumbent", _incumbent)
_lend(overload_method, CompiledBelief, "draw", lambda belief: root.combine(belief.state, belief.normals))
_lend(overload_method, CompiledBelief, "covariance", lambda belief, index: root.covariance(belief.state, index))
for _name in ("pseudo", "standardised_reward"):
    _lend(overload_method, CompiledGaussian, _name, getattr(Gaussian, _name))
for _name in ("forward", "backward", "exponent"):
    _lend(overload_method, Warp, _name, getattr(Warp, _name))
for _name in ("compress", "slope", "noise_share"):
    _lend(overload_method, Tail, _name, getattr(Tail, _name))
