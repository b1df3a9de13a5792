"""Policies built on the mixture bound."""

import math
from dataclasses import dataclass

import numpy as np

from kernelbandits._checks import probability
from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.base import difference_deviation
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.theory.widths import bayesian_width, mixture_width


@dataclass(frozen=True)
class MixtureUCB(Policy):
    """Play argmax μ(x) + width · σ(x), with width = √(B² + (R²/λ)(2I + 2 ln(1/δ))).

    It has IGP-UCB's guarantee, and its width is always smaller.
    """

    delta: float = 0.05

    _compiles = True
    _scores_are_values = True
    _is_upper_bound = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", probability("delta", self.delta))

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True, grid=True)

    def score(self, belief: Belief) -> Floats:
        width = mixture_width(belief.norm_bound, belief.noise, belief.regularizer, belief.gain, self.delta)
        return belief.mean + width * belief.std


@dataclass(frozen=True)
class ShrinkGap(Policy):
    """Play to shrink the certificate's gap, for users who want the answer and do not mind the regret.

    The challenger is the point that could beat the best point by most. The point played is the one that says most
    about their difference.
    """

    delta: float = 0.05

    _compiles = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", probability("delta", self.delta))

    def score(self, belief: Belief) -> Floats:
        if math.isnan(belief.norm_bound):
            width = bayesian_width(belief.arms, 1, self.delta)
        else:
            width = mixture_width(belief.norm_bound, belief.noise, belief.regularizer, belief.gain, self.delta)
        variance = belief.std**2
        best = int(belief.mean.argmax())
        with_best = belief.covariance(best)
        reach = belief.mean + width * difference_deviation(variance, variance[best], with_best)
        reach[best] = -np.inf
        with_challenger = belief.covariance(int(reach.argmax()))
        return (with_challenger - with_best) ** 2 / (variance + belief.regularizer)
