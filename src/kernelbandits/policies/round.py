"""One ask from the policy's side: it makes a `Belief` at the candidates, and finds where the score is highest."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits._randomness import Stream, generator
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.posterior.base import Posterior, View
from kernelbandits.inference.constraints import OutcomeConstraints
from kernelbandits.policies.base import Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.objective import Objective
from kernelbandits.spaces.domain import Domain, Listed, Score
from kernelbandits.spaces.points import Point, Points

RECENT_RESULTS = 256  # under a context, the incumbent is sought among the actions of so many
RECENT_CANDIDATES = 16  # results, whose points stand for the candidates where a policy has read none

STANDARD = cast(View, SimpleNamespace(mean=np.zeros(1), variance=np.ones(1)))
"""A dummy point with μ = 0 and σ = 1, at which the score μ + βσ of a UCB policy is its β."""

Fantasise = Callable[[Estimate, float], Posterior]
"""Gives an estimate's posterior as of a time, with its variance shrunk at the pending trials."""


class Round:
    """For one objective, at one time and in one context.

    Attributes:
        trial: The id of the trial being chosen.
        imported: How many of the earlier trials were added by `observe` or from a table, and not by an ask.
        fantasise: None while no trial is pending or has failed.
        observed: The objective's posterior by the results received.
        posterior: The same with the pending trials counted, which is what a policy sees.
        constraints: Those on the metrics, if there are any.
        costs: Gives what trials at some points are expected to cost, if the study has a cost.
        is_joint: Whether a score has compared the candidates with each other. It then means nothing at other points.
        probability: That with which the point was drawn, if the policy knows it.
    """

    constraints: OutcomeConstraints | None = None
    costs: Score | None = None
    is_joint = False
    probability: float | None = None
    _means_shown: Floats | None = None  # at the first candidates that the policy has read

    def __init__(
        self,
        policy: Policy,
        objective: Objective,
        trial: int,
        imported: int,
        context: tuple[float, ...],
        time: float,
        planned: float,
        fantasise: Fantasise | None,
    ) -> None:
        self.policy = policy
        self.objective = objective
        self.trial = trial
        self.imported = imported
        self.context = context
        self.time = time
        self.planned = planned
        self.fantasise = fantasise
        if objective.is_metric:
            self.observed = objective.estimate.posterior.as_of(time)
            self.posterior = fantasise(objective.estimate, time) if fantasise else self.observed
        else:
            self.observed = objective.linearised(lambda part: part.posterior.as_of(time), time)
            self.posterior = objective.linearised(self.expecting, time) if fantasise else self.observed

    def of(self, objective: Objective) -> "Round":
        """The same round for another objective, and with no constraints."""
        return Round(
            self.policy, objective, self.trial, self.imported, self.context, self.time, self.planned, self.fantasise
        )

    def expecting(self, estimate: Estimate) -> Posterior:
        """Any estimate's posterior, with the pending trials counted."""
        return self.fantasise(estimate, self.time) if self.fantasise else estimate.posterior.as_of(self.time)

    def choose(self, domain: Domain) -> Point:
        """The point of highest score."""
        policy, points = self.policy, domain.shortlist
        if self.objective.estimate.form.is_lazy and self.posterior.lists_arms and type(domain) is Listed:
            width = policy.score(self.belief(points, view=STANDARD)).item()
            return points.point(self.posterior.highest(points, width))
        belief = self.belief(points)
        scores = policy.score(belief) if policy._is_built_in else _checked_scores(policy, belief)
        is_listed = isinstance(domain, Listed)
        start = policy._search_from(belief, scores) if policy._is_built_in and not is_listed else scores
        if self.costs:
            costs = self.costs(points)
            scores = policy._per_cost(belief, scores, costs)
            start = None if start is None else policy._per_cost(belief, start, costs)
        if is_listed:
            return domain.pick(scores)
        if start is None:
            return points.highest(scores)
        return domain.pick(scores) if self.is_joint else domain.climb(start, self._score_nearby)

    def belief(self, points: Points, is_nearby: bool = False, view: View | None = None) -> Belief:
        """The candidates are `is_nearby` if they are not the domain's shortlist, but such as a local search tries."""
        objective = self.objective
        if view is None:
            view = self.posterior.at(points, self.context)
            if self._means_shown is None:
                self._means_shown = view.mean
        public = view.mean, self.trial + 1, objective.gain, *objective.constants, self.planned
        belief = tuple.__new__(Belief, (*public, None, view, self))  # the usual way takes twice as long
        if gather := self.policy._inputs:
            return tuple.__new__(Belief, (*public, gather(self, belief, points, is_nearby), view, self))
        return belief

    def _score_nearby(self, points: Points) -> Floats:
        belief = self.belief(points, is_nearby=True)
        scores = self.policy.score(belief) if self.policy._is_built_in else _checked_scores(self.policy, belief)
        return self.policy._per_cost(belief, scores, self.costs(points)) if self.costs else scores

    # What a `Belief` asks of its source.

    def draw_from(self, view: View) -> Floats:
        self.is_joint = True
        return view.draw(self.objective.normals, self.trial)

    def covariance_in(self, view: View, index: int) -> Floats:
        self.is_joint = True
        return view.covariance(index)

    def rng_for_scores(self) -> np.random.Generator:
        self.is_joint = True  # or a local search would climb on luck
        return self.rng

    def incumbent_or_highest(self, means: Floats) -> float:
        return float(means.max()) if self.incumbent is None else self.incumbent

    # What built-in policies and the study also read.

    @cached_property
    def rng(self) -> np.random.Generator:
        """The round's own random numbers, for all but joint draws."""
        return generator(self.objective.normals.seed, Stream.SEARCH, self.trial)

    @cached_property
    def means_played(self) -> Floats:
        """The mean at the points that have results."""
        estimate = self.objective.estimate
        if not estimate.done:
            return np.empty(0)
        if not self.context:
            return self.posterior.at(estimate.played(self.posterior.lists_arms, estimate.data.distinct)).mean
        return self.posterior.at(self._latest_actions(RECENT_RESULTS), self.context).mean

    @cached_property
    def incumbent(self) -> float | None:
        """The highest mean among the points played, or among those of them that are likely to be feasible."""
        means = self.means_played
        if self.constraints and len(means):
            played = self.objective.estimate.data.points.played(RECENT_RESULTS)
            is_feasible = self.constraints.log_probability(played) > math.log(0.5)
            if not is_feasible.any():
                return float(means.min())
            means = self.posterior.at(played.take(is_feasible), self.context).mean
        return float(means.max()) if len(means) else None

    def highest_mean(self) -> float:
        """What a choice is compared with, once there are results. It costs little beside the choice itself."""
        if self.constraints and self.incumbent is not None:
            return self.incumbent
        means = self._means_shown
        if means is None:
            means = self.posterior.mean_at(self._latest_actions(RECENT_CANDIDATES), self.context)
        return means.item(means.argmax())

    def _latest_actions(self, results: int) -> Points:
        estimate = self.objective.estimate
        latest = estimate.data.points.locate(estimate.data.series(estimate.done, results).point_ids)
        return latest.without_context(estimate.space)


class _OwnBelief(Belief):
    """For a user's own policy, which may write to `mean` and `std`. They are copies, kept as plain attributes."""

    mean: Any = None
    std: Any = None


def _checked_scores(policy: Policy, belief: Belief) -> Floats:
    """Those of a user's own policy."""
    count = len(belief.mean)
    own = _OwnBelief._make(belief)
    own.mean, own.std = belief.mean.copy(), belief.std
    scores = np.asarray(policy.score(own), dtype=float)
    if scores.shape == (count,) and not math.isnan(scores.max()):
        return scores
    problem = "NaN" if scores.shape == (count,) else f"shape {scores.shape}"
    raise ValueError(
        f"{type(policy).__name__}.score must return one number for each of the {count} candidates, got {problem}"
    )
