"""Batches and delays: the posterior conditioned on the points whose results are still out."""

from collections import Counter
from typing import NamedTuple

from kernelbandits.ledger.ledger import Ledger
from kernelbandits.posterior.base import Posterior

BLOCK = 64  # older pending trials are pooled by point, so many at a time, which bounds the updates on few arms
MAX_FAILED = 16  # the latest points that have only failed; each costs an update in every ask


class _Conditioned(NamedTuple):
    """A `posterior`, made from the `source` after so many `results` by expecting one at each of these points."""

    posterior: Posterior
    source: Posterior
    results: int
    point_ids: list[int]

    def leads_to(self, source: Posterior, results: int, point_ids: list[int]) -> bool:
        """Whether only more points have been added."""
        return source is self.source and results == self.results and point_ids[: len(self.point_ids)] == self.point_ids


class Pending:
    """Remembers its last answer, so that each ask of a batch costs one more update."""

    def __init__(self, ledger: Ledger, precision: float) -> None:
        self._ledger = ledger
        self._precision = precision
        self._latest: _Conditioned | None = None

    def condition(self, source: Posterior, results: int, time: float) -> Posterior:
        """The `source`, which has taken so many results, with its variance shrunk at those points and its mean kept."""
        ledger = self._ledger
        point_ids = self._awaited()
        if not point_ids:
            return source
        pooled = len(point_ids) - len(point_ids) % BLOCK
        latest = self._latest
        if latest and latest.leads_to(source, results, point_ids) and len(latest.point_ids) >= pooled:
            scratch = latest.posterior
            taken = len(latest.point_ids)
        else:
            scratch = source.copy()
            taken = pooled
            for point_id, pulls in Counter(point_ids[:pooled]).items():
                scratch.observe(ledger.points.point(point_id), None, pulls * self._precision, time)
        for point_id in point_ids[taken:]:
            scratch.observe(ledger.points.point(point_id), None, self._precision, time)
        self._latest = _Conditioned(scratch, source, results, point_ids)
        return scratch

    def _awaited(self) -> list[int]:
        """A point that has only ever failed counts as pending, so that its uncertainty stops attracting trials."""
        ledger = self._ledger
        streaks = ledger.failures.recent(len(ledger.trials))
        failed = [streak.point_id for streak in streaks if not streak.action.results]
        return failed[-MAX_FAILED:] + list(ledger.pending.values())
