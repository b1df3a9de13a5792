"""The loop behind `Bandit.run`."""

import math
from collections import deque
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from kernelbandits.inference.records import Certificate, Outcome
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.storage import StorageError
from kernelbandits.study.ledger.trial import Trial
from kernelbandits.study.overview import Overview

TRUST_AFTER = 20  # results before a gap that is not guaranteed may end a run; a refuted model's never does


class Player(Protocol):
    """As much of `Bandit` as the loop uses."""

    def ask(self, *, context: Any) -> Trial: ...
    def tell(self, trial_or_id: Trial, reward: float) -> None: ...
    def fail(self, trial_or_id: Trial) -> None: ...
    def expire(self, trial_or_id: Trial) -> None: ...
    def overview(self) -> Overview: ...


class Stop(NamedTuple):
    """When a run may end early. `certify` takes a context, and a gap above which it need not be tight."""

    certify: Callable[[Any, float], Certificate]
    tolerance: float


def may_stop(bandit: Player, certificate: Certificate, tolerance: float) -> bool:
    if not certificate.gap <= tolerance:
        return False
    study = bandit.overview()
    scale_is_known = study.varied or study.setup.models[study.setup.goal.primary_metric].kernel is not None
    return certificate.guaranteed or (study.told > TRUST_AFTER and scale_is_known and not study.refuted)


def _play(bandit: Player, trial: Trial, objective: Callable[..., Any]) -> None:
    reward = None
    try:
        reward = objective(trial.params | (trial.context or {}))
        bandit.tell(trial, reward)
    except StorageError as error:  # which says nothing about the point
        if reward is not None:
            error.add_note(f"To keep the result, call tell({trial.id}, {reward!r}) once the study can be written.")
        raise
    except Exception:
        if trial.state == "pending":
            bandit.fail(trial)
        raise
    except KeyboardInterrupt:
        bandit.expire(trial)
        raise


def run(bandit: Player, objective: Callable[..., Any], rounds: int, stop: Stop | None, context: Any) -> Outcome:
    judge = stop and _Judge(bandit, stop, varies=callable(context))
    for played in range(rounds):
        seen = context() if callable(context) else context
        try:
            trial = bandit.ask(context=seen)
        except ArmsExhausted as error:
            return Outcome("exhausted", str(error), played, judge.shortfall() if judge else None)
        _play(bandit, trial, objective)
        if judge and (certificate := judge.passed(trial.context)):
            kind = "guaranteed" if certificate.guaranteed else f"not guaranteed: {certificate.reason}"
            claim = f"the gap {certificate.gap:.3g} is within the tolerance {judge.stop.tolerance:g}"
            return Outcome("tolerance", f"{claim}{judge.scope} ({kind})", played + 1, certificate)
    certificate = judge.shortfall() if judge else None
    left = f", and the gap is still {certificate.gap:.3g}{judge.scope}" if judge and certificate else ""
    if certificate and bandit.overview().refuted:
        left = f", as no gap can be trusted: {certificate.reason}"
    return Outcome("rounds", f"all {rounds:,} rounds were played{left}", rounds, certificate)


class _Judge:
    """Holds a run to its tolerance: in every context if that `varies` among a list, and otherwise in the latest.

    Attributes:
        scope: The words for the contexts that the last answer was about.
    """

    def __init__(self, bandit: Player, stop: Stop, varies: bool) -> None:
        self.stop = stop
        self.scope = ""
        self._bandit = bandit
        self._contexts: deque[Any] = deque()  # to be certified; the one that failed last comes first
        declared = bandit.overview().setup.context
        self._listed = []
        if varies and declared and declared.rows is not None:
            self._listed = [declared.params(row) for row in declared.rows.tolist()]

    def passed(self, latest: Any) -> Certificate | None:
        """The certificate with the largest gap, if all will do."""
        if not (self._listed and self._contexts):
            self._contexts = deque(self._listed or [latest])
        certificates = []
        for _ in range(len(self._contexts)):
            certificates.append(self.stop.certify(self._contexts[0], self.stop.tolerance))
            if not may_stop(self._bandit, certificates[-1], self.stop.tolerance):
                return None
            self._contexts.rotate(-1)
        self.scope = " in every context" if self._listed else _in_context(latest)
        return max(certificates, key=attrgetter("gap"))

    def shortfall(self) -> Certificate | None:
        """The certificate that would not do, worked out in full; None before the first round."""
        if not self._contexts:
            return None
        self.scope = _in_context(self._contexts[0])
        return self.stop.certify(self._contexts[0], math.inf)


def _in_context(context: Any) -> str:
    return f" in the context {context!r}" if context else ""
