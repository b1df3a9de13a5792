"""Batches and delays: the posterior conditioned on the points whose results are still out."""

from collections import Counter

from kernelbandits.ledger.ledger import Ledger
from kernelbandits.posterior.base import Posterior

BLOCK = 64  # older pending trials are pooled by point, so many at a time, which bounds the updates on few arms
MAX_FAILED = 16  # the latest points that have only failed; each costs an update in every ask


class Pending:
    """Remembers its last answer, so that each ask of a batch costs one more update."""

    def __init__(self, ledger: Ledger, precision: float) -> None:
        self._ledger = ledger
        self._precision = precision
        self._conditioned: Posterior | None = None
        self._point_ids: list[int] = []
        self._source: Posterior | None = None

    def forget(self) -> None:
        """To be called when the posterior has changed."""
        self._conditioned = None

    def condition(self, posterior: Posterior, time: float) -> Posterior:
        """The variance shrinks at those points, and the mean stays."""
        ledger = self._ledger
        source = posterior.as_of(time)
        point_ids = self._awaited() if ledger.pending or ledger.failures.streaks else None
        if not point_ids:
            return source
        pooled = len(point_ids) - len(point_ids) % BLOCK
        known = self._point_ids
        goes_on = source is self._source and pooled <= len(known) and point_ids[: len(known)] == known
        if self._conditioned is None or not goes_on:
            self._conditioned = source.copy()
            self._source = source
            known = point_ids[:pooled]
            for point_id, pulls in Counter(known).items():
                self._conditioned.observe(ledger.points.point(point_id), None, pulls * self._precision, time)
        for point_id in point_ids[len(known) :]:
            self._conditioned.observe(ledger.points.point(point_id), None, self._precision, time)
        self._point_ids = point_ids
        return self._conditioned

    def _awaited(self) -> list[int]:
        """A point that has only ever failed counts as pending, so that its uncertainty stops attracting trials."""
        ledger = self._ledger
        streaks = ledger.failures.recent(len(ledger.trials))
        failed = [streak.point_id for streak in streaks if not streak.action.results]
        return failed[-MAX_FAILED:] + list(ledger.pending.values())
