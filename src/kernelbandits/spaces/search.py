"""Maximising a score where not every point can be scored: local search from several starts, all in one batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces.domain import Score
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted, FeasibleSet
from kernelbandits.spaces.points import Point, Points
from kernelbandits.spaces.proposals import Proposals
from kernelbandits.spaces.used import UsedPoints

MAX_KNOWN = 512  # of the points played, the latest among which the search looks for its starting points
MAX_KNOWN_IN_CONTEXT = 32  # fewer, as each context has its own best points and most points were played in another

# The shortlist holds the known points of highest mean, points around the best of those, and points from anywhere.
BEST_SHARE = 1 / 8
AROUND_SHARE = 1 / 4
AROUND_RADIUS = 0.08  # of each range
NEWEST = 4  # known points that are listed whatever their mean, as it may not have caught up with them

STARTS = 4  # the best points so far, from which each local step sets out
RADII = (0.06, 0.012)  # of the successive local steps, as shares of each range

# When nothing on the shortlist is on offer, few points are left or all have failed.
RESAMPLES = 8
RESAMPLES_AVOIDING_FAILURES = 2  # the first so many of those
RESAMPLE_SIZE = 2048


class SearchBudget(NamedTuple):
    """How many points are scored: on the shortlist, and in each local step.

    `breadth` multiplies the points from anywhere. There is a local step for each of the `radii`.
    """

    samples: int
    local_steps: int
    breadth: int = 1
    radii: tuple[float, ...] = RADII


def known_points(used: UsedPoints, notable: Callable[[], Points]) -> Points:
    """The points played, from which a search sets out: the latest, and if there are more, the `notable` ones."""
    if used.context:
        return used.played(MAX_KNOWN_IN_CONTEXT)
    latest = used.played(MAX_KNOWN)
    return latest if len(latest) < MAX_KNOWN else Points.join(latest, notable())


class Search:
    """The domain of a box, or of more arms than can be scored. `mean_at` gives the posterior mean."""

    def __init__(
        self,
        proposals: Proposals,
        feasible: FeasibleSet,
        known: Points,
        mean_at: Callable[[Points], Floats],
        budget: SearchBudget,
        rng: np.random.Generator,
    ) -> None:
        self._is_listed = proposals.space.rows is not None
        self._proposals = feasible.steer(proposals)
        self._feasible = feasible
        self._arms = feasible.arms() if self._is_listed else None
        self._known = known
        self._mean_at = mean_at
        self._budget = budget
        self._rng = rng

    @cached_property
    def shortlist(self) -> Points:
        points = self._on_offer(self._first_guesses())
        for attempt in range(RESAMPLES):
            if len(points):
                break
            if attempt == RESAMPLES_AVOIDING_FAILURES:
                self._feasible = self._feasible.despite_failures()
            points = self._on_offer(self._anywhere(RESAMPLE_SIZE)).take(slice(self._budget.samples))
        if not len(points):
            restrictions = " and ".join(self._feasible.described)
            raise ArmsExhausted(f"the points are used up: the search found none that is left, given {restrictions}")
        return points

    def pick(self, scores: Floats) -> Point:
        return self._settle(self.shortlist.highest(scores))

    def climb(self, scores: Floats, score: Score) -> Point:
        points = self.shortlist
        for radius in self._budget.radii if self._budget.local_steps else ():
            best = np.argsort(-scores, kind="stable")[:STARTS]
            points = points.take(best)
            scores = scores[best]
            steps = self._on_offer(self._proposals.near(points, self._budget.local_steps, radius, self._rng))
            if len(steps):
                points = Points.join(points, steps)
                scores = np.concatenate([scores, score(steps)])
        return self._settle(points.highest(scores))

    def surroundings(self, centres: Points, count: int, radius: float) -> Points:
        """Those of some points that are on offer, and so many steps from them."""
        return self._on_offer(Points.join(centres, self._proposals.near(centres, count, radius, self._rng)))

    def maximise(self, score: Score) -> Point:
        return self.climb(score(self.shortlist), score)

    def _settle(self, found: Point) -> Point:
        """The answer, given the best point found."""
        return found

    def _first_guesses(self) -> Points:
        samples = self._budget.samples
        if not len(self._known):
            return self._anywhere(samples)
        best_known = self._best_known(int(samples * BEST_SHARE))
        around = self._proposals.near(
            best_known.take(slice(STARTS)), int(samples * AROUND_SHARE), AROUND_RADIUS, self._rng
        )
        promising = Points.join(best_known, around, self._known.take(slice(NEWEST)))
        return Points.join(promising, self._anywhere((samples - len(promising)) * self._budget.breadth))

    def _best_known(self, count: int) -> Points:
        return self._known.take(np.argsort(-self._mean_at(self._known), kind="stable")[:count])

    def _anywhere(self, count: int) -> Points:
        return self._proposals.sample(count, self._rng, self._arms)

    def _on_offer(self, points: Points) -> Points:
        if not self._is_listed:
            held: Bools = self._feasible.holds(points)
            return points.take(held)
        return points if self._arms is None else points.take(self._arms[points.arms])
