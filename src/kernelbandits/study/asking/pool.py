"""The domain of a long batch on a box. No result comes to move the mean, so many asks share one pool of candidates.

The posterior keeps them up to date, which costs an ask far less than a search. A candidate may be chosen again.
"""

import numpy as np

from kernelbandits._randomness import Stream, generator
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.search import Search, SearchBudget, known_points
from kernelbandits.study.asking.feasible_sets import FeasibleSets
from kernelbandits.study.ledger.ledger import Ledger

LONG_BATCH = 128  # asks with no result between them; up to a plate of 96 and some, each has a search of its own
ASKS_PER_POOL = 128  # fewer would spend the time on drawing pools
BUDGET = SearchBudget(samples=512, local_steps=0)  # four for each ask, so that the last still has a choice


class Pools:
    """Remembers the latest."""

    def __init__(self, ledger: Ledger, feasible_sets: FeasibleSets) -> None:
        self._ledger = ledger
        self._feasible_sets = feasible_sets
        self._latest: tuple[object, Points] | None = None  # with what it depends on

    def for_ask(self, round: Round) -> Points | None:
        """The candidates, numbered like arms; None unless this ask is far into a batch on a box that stays as it is."""
        estimate = round.objective.estimate
        asks = round.trial - self._ledger.turnover.last_end
        if asks < LONG_BATCH or estimate.every_arm is not None or round.context or estimate.fitted.model.drift:
            return None
        first_trial = round.trial - (asks - LONG_BATCH) % ASKS_PER_POOL
        if self._latest is None or self._latest[0] != (round.objective.fitted, first_trial):
            self._latest = (round.objective.fitted, first_trial), self._drawn(round, first_trial)
        round.posterior.watch(self._latest[1])
        return self._latest[1]

    def _drawn(self, round: Round, first_trial: int) -> Points:
        """It heeds nothing that changes within a batch, so a study that is reopened half way draws the same."""
        estimate = round.objective.estimate
        feasible = self._feasible_sets.now(within_max_step=True).despite_failures()
        known = known_points(self._ledger.points, estimate.notable)
        rng = generator(round.objective.normals.seed, Stream.SEARCH, first_trial)
        codes = Search(
            self._feasible_sets.proposals, feasible, known, round.observed.mean_at, BUDGET, rng
        ).shortlist.codes
        return Points(codes, np.arange(len(codes)))
