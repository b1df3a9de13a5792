"""A fit that is made beside a running study, with the study's lock held only in between its slow parts."""

from contextlib import AbstractContextManager
from typing import Any

from kernelbandits.ledger.events import Event, Fit
from kernelbandits.surrogate.estimate import Estimate
from kernelbandits.surrogate.schedule import Plan
from kernelbandits.surrogate.surrogate import Surrogate


class Refitting:
    """Begin it with the lock held. What a correction overtakes is dropped."""

    def __init__(self, surrogate: Surrogate, plan: Plan) -> None:
        ledger = surrogate.ledger
        self.surrogate = surrogate
        self._plan = plan
        self._era = ledger.era
        self._revision = ledger.revision
        self._replaces = ledger.results(surrogate.metric).fit
        self._fit: Fit | None = None

    def run(self, lock: AbstractContextManager[Any]) -> None:
        """Search for the parameters, build a posterior under them, and put that to use. Do not hold the lock."""
        surrogate, plan = self.surrogate, self._plan
        ledger = surrogate.ledger
        with lock:
            if self._is_overtaken():
                return
            job = surrogate.job(plan)
            is_cautious = bool(surrogate.latest and surrogate.latest.twin)
        fitted, self._fit = job.run()
        conservative = fitted.conservative if is_cautious else None  # or the next safe ask would wait for it
        with lock:
            if self._is_overtaken():
                return
            estimate = Estimate(ledger, ledger.results(surrogate.metric), fitted, surrogate.use, plan.results)
            estimate.twin = estimate.under(conservative) if conservative else None
            anchors = [(each, each.anchor_now()) for each in (estimate, estimate.twin) if each]
        for each, anchor in anchors:
            each.build(anchor)
        with lock:
            if not self._is_overtaken():
                surrogate.adopt(estimate, plan, self._fit)

    def news(self) -> list[Event]:
        """The event that records the fit, unless it no longer counts or another worker has recorded one meanwhile."""
        ledger = self.surrogate.ledger
        recorded = ledger.results(self.surrogate.metric).fit
        if self._fit is None or ledger.era != self._era:
            return []
        return [self._fit] if recorded is self._replaces and self._fit != recorded else []

    def _is_overtaken(self) -> bool:
        return self.surrogate.ledger.revision != self._revision
