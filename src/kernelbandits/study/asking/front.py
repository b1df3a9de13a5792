"""Several objectives, by random scalarisation (Zhang and Golovin 2020).

A point's *length* along a direction u is minₖ (yₖ − zₖ)/uₖ, from a corner z below the front. The mean of its K-th power
over directions is the hypervolume. Each round draws fresh directions, and plays the point whose upper bounds add most.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.inference.constraints import OutcomeConstraints
from kernelbandits.inference.pareto import is_dominated
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.round import Round
from kernelbandits.spaces.domain import Domain, Score
from kernelbandits.spaces.points import Point, Points

DIRECTIONS = 16  # in a round; with one, most rounds would go to parts of the front that are already known
MAX_KNOWN = 256  # the latest points played, among which the front is sought
ROOM = 0.3  # of the front's extent: how far the corner lies below it, so that its ends are worth extending
LEAST_EXTENT = 0.25  # of the spread of f, for a front that is still one point
EVERYDAY = 1e-3  # the weight of the first direction's length, which decides where nothing would add to the front
LONGEST = 1e6  # extents, so that a power stays finite


class Front:
    """For one ask, which has a `Round` for each objective."""

    def __init__(self, rounds: Sequence[Round], constraints: OutcomeConstraints | None, costs: Score | None) -> None:
        self._costs = costs
        self._rounds = rounds
        self._constraints = constraints
        means, bounds = self._so_far()
        is_on_front = ~is_dominated(means)
        front = _with_known_ends(means[is_on_front], rounds)
        spreads = np.array([each.objective.fitted.spread or 1.0 for each in rounds])
        extent = np.maximum(np.ptp(front, axis=0), LEAST_EXTENT * spreads)
        self._corner = front.min(axis=0) - ROOM * extent
        directions = np.abs(rounds[0].rng.standard_normal((DIRECTIONS, len(rounds))))
        self._directions = extent * directions / np.linalg.norm(directions, axis=1, keepdims=True)

        # By upper bounds, not means, or a replay of the front would always seem to add to it.
        self._reached = self._volumes(bounds[is_on_front]).max(axis=0)

    def choose(self, domain: Domain) -> Point:
        scores = self._score(domain.shortlist)
        return domain.pick(scores) if self._rounds[0].policy._needs.draws else domain.climb(scores, self._score)

    def rank(self, points: Points) -> Floats:
        """By their means, along the first direction."""
        means = [each.posterior.mean_at(points, each.context) for each in self._rounds]
        return self._lengths(self._as_rewards(means))[:, 0]

    def _score(self, points: Points) -> Floats:
        bounds = self._bounds([each.belief(points, is_nearby=True) for each in self._rounds])
        added = np.maximum(self._volumes(bounds) - self._reached, 0.0).mean(axis=1)
        length = self._lengths(bounds)[:, 0]
        scores = np.logaddexp(np.log(np.maximum(added, np.finfo(float).tiny)), np.log(EVERYDAY) + np.arcsinh(length))
        if self._costs:
            scores -= np.log(self._costs(points))
        return scores + self._constraints.log_probability(points) if self._constraints else scores  # type: ignore[no-any-return]

    def _so_far(self) -> tuple[Floats, Floats]:
        """The means and the upper bounds of the points with results that are likely to be feasible."""
        estimate = self._rounds[0].objective.estimate
        played = estimate.data.points.played(MAX_KNOWN)
        if estimate.every_arm is not None and self._rounds[0].observed.lists_arms:
            played = estimate.every_arm.only(played.arms)
        if self._constraints and len(played):
            played = played.kept(self._constraints.log_probability(played) > np.log(0.5))
        if not len(played):
            return np.zeros((1, len(self._rounds))), np.zeros((1, len(self._rounds)))
        at = [each.belief(played, is_nearby=True) for each in self._rounds]
        return self._as_rewards([belief.mean for belief in at]), self._bounds(at)

    def _bounds(self, at: Sequence[Belief]) -> Floats:
        return np.column_stack(
            [
                each.policy._score_as_reward(belief, each.objective.fitted.likelihood)
                for each, belief in zip(self._rounds, at, strict=True)
            ]
        )

    def _as_rewards(self, means: Sequence[Floats]) -> Floats:
        """Standardised, with a column for each objective."""
        likelihoods = (each.objective.fitted.likelihood for each in self._rounds)
        return np.column_stack(
            [likelihood.standardised_reward(f) for likelihood, f in zip(likelihoods, means, strict=True)]
        )

    def _lengths(self, values: Floats) -> Floats:
        """With a column for each direction."""
        above = values - self._corner
        lengths: Floats = reduce(np.minimum, (above[:, k, None] / u for k, u in enumerate(self._directions.T)))
        return lengths

    def _volumes(self, values: Floats) -> Floats:
        return self._lengths(values).clip(0.0, LONGEST) ** len(self._rounds)  # type: ignore[no-any-return]


def _with_known_ends(front: Floats, rounds: Sequence[Round]) -> Floats:
    """The front so far, and a row with the worst value of each objective that depends on the inputs alone."""
    goal = rounds[0].objective.goal
    ends = front.min(axis=0)
    for place, objective in enumerate(goal.objectives):
        if objective.is_known:
            values = objective.value(goal.inputs(objective, goal.probes) | dict.fromkeys(objective.metrics, 0.0))
            scaled = goal.sign * values / rounds[place].objective.fitted.likelihood.scale
            ends[place] = np.min(scaled, initial=ends[place], where=np.isfinite(scaled))
    return np.vstack([front, ends])
