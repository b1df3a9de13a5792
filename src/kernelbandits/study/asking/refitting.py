"""A fit that is made beside a running study, with the study's lock held only in between its slow parts."""

from contextlib import AbstractContextManager
from typing import Any

from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.fitting.fit import Hyperparameters
from kernelbandits.gp.schedule import Plan
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.study.ledger.events import Event, Fit
from kernelbandits.study.ledger.ledger import Ledger


class Refitting:
    """Begin it with the lock held. What a correction overtakes is dropped."""

    def __init__(self, ledger: Ledger, metric: str, surrogate: Surrogate, plan: Plan) -> None:
        self._ledger = ledger
        self._metric = metric
        self._surrogate = surrogate
        self._plan = plan
        self._revision = ledger.revision
        self._last_correction = ledger.last_correction
        self._found: Hyperparameters | None = None

    def run(self, lock: AbstractContextManager[Any]) -> None:
        """Search for the hyperparameters, build a posterior under them, and put that to use. Do not hold the lock."""
        surrogate, plan = self._surrogate, self._plan
        with lock:
            if self._is_overtaken():
                return
            job = surrogate.job(plan)
            is_cautious = bool(surrogate.estimate and surrogate.estimate.conservative_estimate)
        fitted, self._found = job.run()
        conservative = fitted.conservative if is_cautious else None  # or the next safe ask would wait for it
        with lock:
            if self._is_overtaken():
                return
            estimate = Estimate(surrogate.data, fitted, surrogate.use, plan.results)
            estimate.conservative_estimate = estimate.under(conservative) if conservative else None
            anchors = [(each, each.anchor_now()) for each in (estimate, estimate.conservative_estimate) if each]
        for each, anchor in anchors:
            each.build(anchor)
        with lock:
            if not self._is_overtaken():
                surrogate.adopt(estimate, plan, self._found)

    def news(self, ledger: Ledger) -> list[Event]:
        """The event that records the fit, unless it no longer counts or another worker has recorded one meanwhile."""
        found, recorded = self._found, ledger.dataset(self._metric).fit
        if not found or ledger is not self._ledger or ledger.last_correction is not self._last_correction:
            return []
        is_new = recorded is self._plan.last and found != recorded
        return [Fit(found.results, found.family, found.values, self._metric)] if is_new else []

    def _is_overtaken(self) -> bool:
        return self._ledger.revision != self._revision
