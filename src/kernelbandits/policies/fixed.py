"""Policies whose width the user sets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelbandits._checks import positive
from kernelbandits._numeric import Floats, Ints
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.gain_schedule import GainSchedule


@dataclass(frozen=True)
class _Scheduled(Policy):
    """A policy whose width is a number, or a function of the round."""

    width: float | Callable[[int], float] = 1.0

    _compiles = True
    _scores_are_values = True

    def __post_init__(self) -> None:
        if not callable(self.width):
            object.__setattr__(self, "width", positive("width", self.width, or_zero=True))

    @property
    def _needs(self) -> Needs:
        return Needs(lookahead=1) if callable(self.width) else Needs()  # a user's function is called in its own round

    def _plan(self, gains: GainSchedule, rounds: Ints) -> Floats:
        if not callable(self.width):
            return np.full(len(rounds), self.width)
        return np.array([positive(f"width({t})", self.width(t), or_zero=True) for t in rounds.tolist()])


@dataclass(frozen=True)
class UCB(_Scheduled):
    """Play argmax μ(x) + width · σ(x). `width` is a number, or a function of the round t = 1, 2, …"""

    _is_upper_bound = True

    def score(self, belief: Belief) -> Floats:
        return belief.mean + belief.planned * belief.std


@dataclass(frozen=True)
class Thompson(_Scheduled):
    """Play the argmax of a joint draw from GP(μ, width² kₜ). `width` is a number, or a function of the round."""

    def score(self, belief: Belief) -> Floats:
        return belief.mean + belief.planned * belief.draw()  # draw() is f − μ

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(draws=True)
