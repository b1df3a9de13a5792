"""The loop behind `Bandit.run`."""

from collections.abc import Callable
from typing import Any, Protocol

from kernelbandits.answers.records import Certificate, Outcome
from kernelbandits.domain.region import ArmsExhausted
from kernelbandits.ledger.trial import Trial
from kernelbandits.storage import StorageError
from kernelbandits.study.overview import Overview

TRUST_AFTER = 20  # results before a gap that is not guaranteed may end a run; a refuted model's never does


class Player(Protocol):
    """As much of `Bandit` as the loop uses."""

    def ask(self, *, context: Any) -> Trial: ...
    def tell(self, trial_or_id: Trial, reward: float) -> None: ...
    def fail(self, trial_or_id: Trial) -> None: ...
    def expire(self, trial_or_id: Trial) -> None: ...
    def certificate(self, delta: float, *, context: Any) -> Certificate: ...
    def overview(self) -> Overview: ...


def may_stop(bandit: Player, certificate: Certificate, tolerance: float) -> bool:
    if not certificate.gap <= tolerance:
        return False
    study = bandit.overview()
    scale_is_known = study.varied or study.setup.model.kernel is not None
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


def run(
    bandit: Player, objective: Callable[..., Any], rounds: int, tolerance: float | None, delta: float, context: Any
) -> Outcome:
    certificate = None
    for played in range(rounds):
        seen = context() if callable(context) else context
        try:
            trial = bandit.ask(context=seen)
        except ArmsExhausted as error:
            return Outcome("exhausted", str(error), played, certificate)
        _play(bandit, trial, objective)
        if tolerance is not None:
            certificate = bandit.certificate(delta, context=seen)
            if may_stop(bandit, certificate, tolerance):
                kind = "guaranteed" if certificate.guaranteed else f"not guaranteed: {certificate.reason}"
                reason = f"the gap {certificate.gap:.3g} is within the tolerance {tolerance:g} ({kind})"
                return Outcome("tolerance", reason, played + 1, certificate)
    left = f", and the gap is still {certificate.gap:.3g}" if certificate else ""
    if certificate and bandit.overview().refuted:
        left = f", as no gap can be trusted: {certificate.reason}"
    return Outcome("rounds", f"all {rounds:,} rounds were played{left}", rounds, certificate)
