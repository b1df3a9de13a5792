"""Batches and delays: the posterior conditioned on the points whose results are still out.

The variance does not depend on what a result is. So while results come as expected (see `ledger/turnover.py`), a second
posterior takes in each trial once, when it is asked, and only the mean is read from the first.
"""

from collections import Counter

import numpy as np

from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.estimate import Checkpoint, Estimate
from kernelbandits.gp.posterior.base import Posterior
from kernelbandits.gp.posterior.spliced import Spliced
from kernelbandits.study.ledger.ledger import Ledger

BLOCK = 64  # older pending trials are taken in together, in multiples of so many
MAX_FAILED = 16  # the latest points that have only failed; each costs an update in every ask


class Fantasies:
    """For one estimate. It remembers its last answer, so an ask costs one more update, however many are pending."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._made_for: object = None  # what `_expecting` depends on, besides the trials asked since
        self._expecting: Posterior
        self._precision: float
        self._trials = 0  # that it has seen
        self._spliced: tuple[int, Spliced] | None = None  # with the count of results in its mean

    def condition(self, estimate: Estimate, time: float) -> Posterior:
        """The posterior as of a time, with its variance shrunk at the pending points and its mean kept."""
        ledger = self._ledger
        now = Checkpoint(estimate.posterior.as_of(time), estimate.done)
        failed = self._failed()
        if not failed and not ledger.pending:
            return now.posterior
        earlier = estimate.checkpoint
        start = earlier or now
        made_for = start, ledger.turnover.invalidations, failed
        if made_for != self._made_for:
            self._expecting = start.posterior.fork() if earlier else start.posterior.copy()
            self._precision = 1 / estimate.fitted.likelihood.usual_variance
            self._expect_all(failed, estimate.data, start.results, time)
            self._made_for = made_for
            self._spliced = None
        else:
            self._expect_each(ledger.trials.point_ids[self._trials : ledger.trials.size].tolist(), time)
        self._trials = ledger.trials.size
        if not earlier:
            return self._expecting
        if self._spliced is None or self._spliced[0] != now.results:
            self._spliced = now.results, Spliced(now.posterior, self._expecting)
        return self._spliced[1]

    def _expect_all(self, failed: list[int], data: Dataset, start: int, time: float) -> None:
        """The pending trials, and those that gave the results from `start` on, in the order asked.

        Where they go in together depends on the start alone, so a reopened study gets the same bits.
        """
        ledger = self._ledger
        ids = sorted([*ledger.pending, *data.trial_ids[start : data.size]])
        asks = ledger.trials.metrics[ledger.datasets.index(data)].asks
        first_new = max(ledger.turnover.last_invalidation, asks[data.trial_ids[start - 1]] if start else 0)
        older = len(failed) + int(np.searchsorted(ids, first_new))
        together = older - older % BLOCK
        point_ids = failed + [ledger.trials.point_ids[id] for id in ids]
        if pulls := Counter(point_ids[:together]):
            points = ledger.points.locate(np.array(list(pulls)))
            self._expecting.expect(points, self._precision * np.array(list(pulls.values())), time)
        self._expect_each(point_ids[together:], time)

    def _expect_each(self, point_ids: list[int], time: float) -> None:
        for point_id in point_ids:
            self._expecting.observe(self._ledger.points.point(point_id), None, self._precision, time)

    def _failed(self) -> list[int]:
        """A point that has only ever failed counts as pending, so that its uncertainty stops attracting trials."""
        return [streak.point_id for streak, results in self._ledger.streaks() if not results][-MAX_FAILED:]
