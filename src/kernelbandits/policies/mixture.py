"""Policies built on the mixture bound."""

import math
from dataclasses import dataclass

import numpy as np

from kernelbandits._checks import probability, whole
from kernelbandits._numeric import Floats
from kernelbandits.policies.base import Belief, Policy
from kernelbandits.theory.widths import bayesian_width, mixture_width

MAX_WINDOW = 100_000


@dataclass(frozen=True)
class MixtureUCB(Policy):
    """Play argmax μ(x) + width · σ(x), with width = √(B² + (R²/λ)(2I + 2 ln(1/δ))).

    It has IGP-UCB's guarantee, and its width is always smaller.
    """

    delta: float = 0.05

    _compiles = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", probability("delta", self.delta))

    @property
    def _needs_norm_bound(self) -> bool:
        return True

    def score(self, belief: Belief) -> Floats:
        width = mixture_width(belief.norm_bound, belief.noise, belief.regularizer, belief.gain, self.delta)
        return belief.mean + width * belief.std


@dataclass(frozen=True)
class ShrinkGap(Policy):
    """Play to shrink the certificate's gap, for users who want the answer and do not mind the regret.

    The challenger is the point that could beat the leader by most. The point played is the one that says most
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
        variance, leader = belief.std**2, int(belief.mean.argmax())
        with_leader = belief.covariance(leader)
        reach = belief.mean + width * np.sqrt(np.abs(variance + variance[leader] - 2 * with_leader))
        reach[leader] = -np.inf
        return (belief.covariance(int(reach.argmax())) - with_leader) ** 2 / (variance + belief.regularizer)


@dataclass(frozen=True)
class SlidingWindowUCB(Policy):
    """UCB on the last `window` results, for f that changes by a limited total P = Σ‖fₜ₊₁ − fₜ‖ₖ.

    The width is the mixture's at δ/(t(t+1)), a union over where the window starts. `theory.window_length` gives the
    window with the best rate of regret. The bandit's predictions use the same window.
    """

    window: int
    delta: float = 0.05

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", whole("window", self.window, 1, MAX_WINDOW))
        object.__setattr__(self, "delta", probability("delta", self.delta))

    @property
    def _needs_norm_bound(self) -> bool:
        return True

    def score(self, belief: Belief) -> Floats:
        delta = self.delta / (belief.round * (belief.round + 1))
        width = mixture_width(belief.norm_bound, belief.noise, belief.regularizer, belief.gain, delta)
        return belief.mean + width * belief.std
