"""The search of one ask: how much it may spend, and when a known point will do in place of a new one."""

from functools import partial

import numpy as np

from kernelbandits.gp.posterior.base import deviation, deviation_from
from kernelbandits.policies.round import Round
from kernelbandits.policies.space_filling import PERIOD
from kernelbandits.spaces.domain import Score
from kernelbandits.spaces.feasible.feasible_set import FeasibleSet
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.proposals import Proposals
from kernelbandits.spaces.search import NEWEST, RADII, Search, SearchBudget, known_points

# One joint draw costs the cube of its points. They grow with the trials, as the posterior gets finer.
DRAW_SAMPLES = 128
DRAW_SAMPLES_PER_TRIAL = 4
MAX_DRAW_SAMPLES = 512

# A full search grows with the number of inputs, up to a cap that keeps a round to a few milliseconds.
SAMPLES = 96
SAMPLES_PER_INPUT = 16
MAX_SAMPLES = 384
LOCAL_STEPS = 16
LOCAL_STEPS_PER_INPUT = 8
MAX_LOCAL_STEPS = 160
ROUGH_RADII = (0.03,)  # one step: the default kernel's peaks are kinks at known points, or too vague to repay a second
LIST_BREADTH = 8  # local steps are coarse among listed arms, so more are taken from anywhere

# After many results the posterior moves slowly and few points are new, so a full search is made only now and then.
# The asks from one to the next are a multiple of `PERIOD`, so that each falls in an ask with an exploration bonus.
SETTLED = 1000  # the interval between full searches grows by `PERIOD` with each so many asks and results
MAX_PERIODS = 8
BEST_KNOWN = 32  # points, among which the other rounds choose

FREE_POINTS = 128  # distinct points before any is replayed for being near
FIRST_TOLERANCE = 0.25  # of σ at the new point; it grows by 1 with every FREE_POINTS more
NEIGHBOURS = 16  # the known points that are considered


def search_for(round: Round, proposals: Proposals, feasible: FeasibleSet, repeats: bool, rank: Score | None) -> Search:
    """It sets out from the known points of highest `rank`; by default, of highest mean."""
    is_short = _is_between_searches(round)
    estimate = round.objective.estimate
    wants_new_points = not repeats or round.fantasise or estimate.use.draws or estimate.fitted.model.drift
    if is_short and not wants_new_points:
        return _AmongKnown(round, proposals, feasible, rank, _budget(round, is_short))
    is_crowded = estimate.data.distinct > FREE_POINTS
    kind = _ThriftySearch if is_crowded and repeats and not round.context else _RoundSearch
    return kind(round, proposals, feasible, rank, _budget(round, is_short))


def shortlist_for(round: Round, proposals: Proposals, feasible: FeasibleSet, rank: Score | None) -> Points:
    """That of a short search, for an ask that compares many."""
    return _RoundSearch(round, proposals, feasible, rank, SearchBudget(SAMPLES, 0)).shortlist


def _is_between_searches(round: Round) -> bool:
    """It takes many asks as well as many results, since an imported log says nothing of where a search leads."""
    asked = round.trial - round.imported
    step = PERIOD * min(min(asked, round.objective.estimate.done) // SETTLED, MAX_PERIODS)
    return bool(step and (asked + 1) % step) and not round.context


def _budget(round: Round, is_short: bool) -> SearchBudget:
    estimate = round.objective.estimate
    if estimate.use.draws:
        return SearchBudget(min(DRAW_SAMPLES + DRAW_SAMPLES_PER_TRIAL * round.trial, MAX_DRAW_SAMPLES), 0)
    breadth = 1 if estimate.space.rows is None else LIST_BREADTH
    if is_short:
        return SearchBudget(SAMPLES, 0, breadth)
    inputs = len(estimate.space.columns)
    samples = min(SAMPLES + SAMPLES_PER_INPUT * inputs, MAX_SAMPLES)
    local_steps = min(LOCAL_STEPS + LOCAL_STEPS_PER_INPUT * inputs, MAX_LOCAL_STEPS)
    radii = ROUGH_RADII if estimate.fitted.model.kernel is None else RADII
    return SearchBudget(samples, local_steps, breadth, radii)


class _RoundSearch(Search):
    """A search by one round's posterior."""

    def __init__(
        self, round: Round, proposals: Proposals, feasible: FeasibleSet, rank: Score | None, budget: SearchBudget
    ) -> None:
        self._rank = rank
        mean_at = rank or partial(round.posterior.mean_at, context=round.context)
        known = known_points(round.objective.estimate.data.points, round.objective.estimate.notable)
        super().__init__(proposals, feasible, known, mean_at, budget, round.rng)
        self._round = round


class _AmongKnown(_RoundSearch):
    """No search at all, unless none of the best known points is on offer."""

    def _first_guesses(self) -> Points:
        return Points.join(self._best_known(BEST_KNOWN), self._known.take(slice(NEWEST)))


class _ThriftySearch(_RoundSearch):
    """Plays a known point in place of a new one if it is nearly as good and would teach nearly the same.

    A round's cost follows the number of distinct points, so "nearly" grows with that.
    """

    def _settle(self, found: Point) -> Point:
        estimate = self._round.objective.estimate
        new = single(found)
        distances = ((estimate.space.unit(self._known.codes) - estimate.space.unit(new.codes)) ** 2).sum(axis=1)
        nearest = self._on_offer(self._known.take(np.argsort(distances, kind="stable")[:NEIGHBOURS]))
        view = self._round.posterior.at(Points.join(new, nearest))
        ranks = self._rank(Points.join(new, nearest)) if self._rank else view.mean
        shortfalls = np.maximum(ranks[0] - ranks, 0.0)
        losses = (deviation_from(view, 0) + shortfalls)[1:]
        tolerance = FIRST_TOLERANCE + (estimate.data.distinct / FREE_POINTS - 1)
        if len(losses) and losses.min() <= tolerance * deviation(view.variance[0]):
            return nearest.highest(-losses)
        return found
