"""Batches and delays: the posterior conditioned on the points whose results are still out.

The variance does not depend on what a result is. So while results come as foreseen (see `ledger/turnover.py`), a second
posterior takes in each trial once, when it is asked, and only the mean is read from the first.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from kernelbandits.ledger.ledger import Ledger
from kernelbandits.ledger.receipts import Receipts
from kernelbandits.posterior.base import Posterior
from kernelbandits.posterior.spliced import Spliced

BLOCK = 64  # older pending trials are taken in together, in multiples of so many
MAX_FAILED = 16  # the latest points that have only failed; each costs an update in every ask


class Start(NamedTuple):
    """A `posterior` after so many `results`."""

    posterior: Posterior
    results: int


class Pending:
    """Remembers its last answer, so that an ask costs one more update, however many trials are under way."""

    def __init__(self, ledger: Ledger, receipts: Receipts, precision: float) -> None:
        self._ledger = ledger
        self._receipts = receipts
        self._precision = precision
        self._made_for: object = None  # what `_expecting` depends on, besides the trials asked since
        self._expecting: Posterior
        self._trials = 0  # that it has seen
        self._spliced: tuple[int, Spliced] | None = None  # with the count of results in its mean

    def condition(self, now: Start, earlier: Start | None, time: float) -> Posterior:
        """The posterior as of `now`, with its variance shrunk at those points and its mean kept.

        If every result since some `earlier` one was as foreseen, the variance is carried on from that.
        """
        ledger = self._ledger
        failed = self._failed()
        if not failed and not ledger.pending:
            return now.posterior
        start = earlier or now
        made_for = start, ledger.turnover.upsets, failed
        if made_for != self._made_for:
            self._expecting = start.posterior.fork() if earlier else start.posterior.copy()
            self._expect_all(failed, start.results, now.results, time)
            self._made_for = made_for
            self._spliced = None
        else:
            self._expect_each([trial._point_id for trial in ledger.trials[self._trials :]], time)
        self._trials = len(ledger.trials)
        if not earlier:
            return self._expecting
        if self._spliced is None or self._spliced[0] != now.results:
            self._spliced = now.results, Spliced(now.posterior, self._expecting)
        return self._spliced[1]

    def _expect_all(self, failed: list[int], start: int, stop: int, time: float) -> None:
        """The trials under way, and those that gave the results from `start` to `stop`, in the order asked.

        Where they go in together depends on the start alone, so a reopened study gets the same bits.
        """
        ledger = self._ledger
        ids = sorted([*ledger.pending, *self._receipts.trial_ids[start:stop]])
        first_new = max(ledger.turnover.last_upset, self._receipts.asked_before[start - 1] if start else 0)
        older = len(failed) + int(np.searchsorted(ids, first_new))
        together = older - older % BLOCK
        point_ids = failed + [ledger.trials[id]._point_id for id in ids]
        if pulls := Counter(point_ids[:together]):
            points = ledger.points.locate(np.array(list(pulls)))
            self._expecting.expect(points, self._precision * np.array(list(pulls.values())), time)
        self._expect_each(point_ids[together:], time)

    def _expect_each(self, point_ids: list[int], time: float) -> None:
        for point_id in point_ids:
            self._expecting.observe(self._ledger.points.point(point_id), None, self._precision, time)

    def _failed(self) -> list[int]:
        """A point that has only ever failed counts as pending, so that its uncertainty stops attracting trials."""
        ledger = self._ledger
        streaks = ledger.failures.recent(len(ledger.trials))
        return [streak.point_id for streak in streaks if not streak.action.results][-MAX_FAILED:]
