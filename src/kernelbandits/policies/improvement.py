"""Policies that seek improvement on the incumbent μ⁺, the highest posterior mean among the points played."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from kernelbandits._checks import positive
from kernelbandits._numeric import Floats, compilable, erfc
from kernelbandits.policies.base import Policy
from kernelbandits.policies.belief import Belief

SERIES_BELOW = -20.0  # z below which φ(z) + zΦ(z) cancels to noise, and its asymptotic series is exact to rounding
RESOLUTION = 1e-9  # of the noise's standard deviation


@dataclass(frozen=True)
class ExpectedImprovement(Policy):
    """Play argmax σ(φ(z) + zΦ(z)), with z = (μ − μ⁺)/σ. Its logarithm is scored, which never underflows."""

    _compiles = True

    def score(self, belief: Belief) -> Floats:
        std = belief.std + _resolution(belief)
        z = (belief.mean - belief.incumbent) / std
        near = np.maximum(z, SERIES_BELOW)
        direct = np.exp(-0.5 * near * near) + near * math.sqrt(math.pi / 2) * erfc(-near / math.sqrt(2))
        inverse = 1 / np.maximum(z * z, SERIES_BELOW**2)
        series = inverse * (1 - inverse * (3 - inverse * (15 - inverse * (105 - 945 * inverse))))
        is_near = z > SERIES_BELOW
        return np.log(std * np.where(is_near, direct, series)) - np.where(is_near, 0.0, 0.5 * z * z)

    def _per_cost(self, belief: Belief, scores: Floats, costs: Floats) -> Floats:
        return scores - np.log(costs)


@dataclass(frozen=True)
class ProbabilityOfImprovement(Policy):
    """Play argmax Φ(z), with z = (μ − μ⁺ − margin)/σ. z itself is scored, and ties go to the larger σ.

    With no margin it is nearly greedy, and often stays on the first decent arm.
    """

    margin: float = 0.0

    _compiles = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", positive("margin", self.margin, or_zero=True))

    def score(self, belief: Belief) -> Floats:
        tiny = _resolution(belief)
        return (belief.mean - belief.incumbent - self.margin - tiny) / (belief.std + tiny)

    def _per_cost(self, belief: Belief, scores: Floats, costs: Floats) -> Floats:
        return special.log_ndtr(scores) - np.log(costs)  # type: ignore[no-any-return]


@compilable
def _resolution(belief: Belief) -> float:
    """A difference too small to matter, which keeps 0/0 away."""
    return RESOLUTION * math.sqrt(belief.regularizer)
