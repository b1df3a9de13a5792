"""What a policy is shown: the `Beliefs` of one round, and their `BeliefAt` some candidates."""

import math
from functools import cached_property
from types import SimpleNamespace
from typing import Protocol, cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.inference.constraints import OutcomeConstraints
from kernelbandits.ledger.events import Event
from kernelbandits.posterior.base import View, deviation
from kernelbandits.spaces.points import Points
from kernelbandits.surrogate.estimate import Estimate

RECENT_RESULTS = 256  # under a context, the incumbent is sought among the actions of so many
RECENT_RIVALS = 16  # results, whose points stand for the candidates where a policy has read none

STANDARD = cast(View, SimpleNamespace(mean=np.zeros(1), variance=np.ones(1)))
"""A point at which an upper bound is its own width."""


class Belief(Protocol):
    """The posterior at some candidate points. Larger rewards are always better here, and pending trials count in `std`.

    With a stated model the numbers are in the user's units. With a learned kernel they are standardised.
    """

    mean: Floats
    """μ at each candidate. Do not write to it."""
    std: Floats
    """σ at each candidate."""
    round: int
    """t, from 1."""
    gain: float
    """The information gain of the results received."""
    noise: float
    """R."""
    norm_bound: float
    """B; NaN if the model has none."""
    regularizer: float
    """λ."""
    arms: int
    """The number of arms, or a nominal 10,000 on a box."""
    planned: float
    """What a built-in policy worked out ahead for this round: γ or a width. NaN otherwise."""

    @property
    def incumbent(self) -> float:
        """The highest posterior mean among the points played."""

    def draw(self) -> Floats:
        """One joint draw of f − μ over the candidates."""

    def covariance(self, index: int) -> Floats:
        """The covariance of every candidate with one of them."""


class Adviser(Protocol):
    """Keeps the estimate that a policy plays by. A `Surrogate` is one."""

    def sync(self) -> Estimate:
        """The estimate from every result so far."""

    def news(self) -> list[Event]:
        """What should be recorded with the ask that uses it."""


class Beliefs:
    """All that is believed in one round, at one time and in one context.

    Attributes:
        posterior: The estimate's, with the trials under way counted.
        trial: The id of the trial being chosen.
        limits: Those on the metrics, if there are any.
        means_shown: At the first candidates that the policy has read, if it has.
    """

    limits: OutcomeConstraints | None = None
    means_shown: Floats | None = None

    def __init__(
        self, estimate: Estimate, context: tuple[float, ...], time: float, planned: float, normals: Normals
    ) -> None:
        self.estimate = estimate
        self.context = context
        self.time = time
        self.planned = planned
        self.normals = normals
        self.trial = len(estimate.ledger.trials)
        self.posterior = estimate.expecting(time)

    def under(self, estimate: Estimate) -> "Beliefs":
        """The same round by another estimate."""
        return Beliefs(estimate, self.context, self.time, self.planned, self.normals)

    @cached_property
    def rng(self) -> np.random.Generator:
        """The round's own random numbers, for all but joint draws."""
        return generator(self.normals.seed, Stream.SEARCH, self.trial)

    @cached_property
    def means_played(self) -> Floats:
        """The mean at the points that have results."""
        estimate = self.estimate
        if not estimate.done:
            return np.empty(0)
        if not self.context:
            return self.posterior.at(estimate.played(self.posterior.lists_arms, len(estimate.results.seen))).mean
        return self.posterior.at(self._latest_actions(RECENT_RESULTS), self.context).mean

    def highest_mean(self) -> float:
        """What a choice is compared with, once there are results. It costs little beside the choice itself."""
        if self.limits and self.incumbent is not None:
            return self.incumbent
        means = self.means_shown
        if means is None:
            means = self.posterior.mean_at(self._latest_actions(RECENT_RIVALS), self.context)
        return means.item(means.argmax())

    def _latest_actions(self, results: int) -> Points:
        estimate = self.estimate
        latest = estimate.ledger.points.locate(estimate.results.series(estimate.done, results).point_ids)
        return Points(latest.codes[:, : len(estimate.space.columns)], latest.arms)

    @cached_property
    def incumbent(self) -> float | None:
        """The highest mean among the points played, or among those of them that are likely to be within the limits."""
        means = self.means_played
        if self.limits and len(means):
            played = self.estimate.ledger.played(RECENT_RESULTS)
            is_within = self.limits.log_probability(played) > math.log(0.5)
            means = (
                self.posterior.at(played.take(is_within), self.context).mean
                if is_within.any()
                else means.min(keepdims=True)
            )
        return float(means.max()) if len(means) else None


class BeliefAt:
    """A `Belief`. Built-in policies may also read its `points`, and the round's `beliefs`."""

    def __init__(self, beliefs: Beliefs, points: Points, view: View | None = None) -> None:
        estimate = beliefs.estimate
        fitted = estimate.fitted
        self.beliefs = beliefs
        self.points = points
        if view is None:
            view = beliefs.posterior.at(points, beliefs.context)
            if beliefs.means_shown is None:
                beliefs.means_shown = view.mean
        self._view = view
        self.mean = view.mean
        self.std = deviation(view.variance)
        self.round = beliefs.trial + 1
        self.gain = estimate.posterior.gain
        self.noise = fitted.likelihood.noise
        self.norm_bound = fitted.norm_bound
        self.regularizer = fitted.likelihood.regularizer
        self.arms = estimate.arm_count
        self.planned = beliefs.planned

    @property
    def incumbent(self) -> float:
        played = self.beliefs.incumbent
        return float(self.mean.max()) if played is None else played

    def draw(self) -> Floats:
        return self._view.draw(self.beliefs.normals, self.beliefs.trial)

    def covariance(self, index: int) -> Floats:
        return self._view.covariance(index)

    def together(self) -> Points:
        """The `points`, for a score that ranks them against each other."""
        return self.points
