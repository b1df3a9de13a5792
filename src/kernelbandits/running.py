"""The loop behind `Bandit.run`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kernelbandits.inference.answers import Certificate, Outcome
from kernelbandits.inference.offers import ArmsExhausted
from kernelbandits.storage import StorageError
from kernelbandits.study.trial import Trial

if TYPE_CHECKING:
    from kernelbandits.bandit import Bandit

TRUST_AFTER = 20  # results before a gap that is not guaranteed may end a run; a refuted model's never does


def may_stop(bandit: "Bandit", certificate: Certificate, tolerance: float) -> bool:
    history = bandit._study.history
    scale_known = history.results.surprise > 1 or history.setup.model.kernel is not None
    experienced = len(history.results) > TRUST_AFTER and scale_known and not bandit._guarantee.refuted
    return certificate.gap <= tolerance and (certificate.guaranteed or experienced)


def _play(bandit: "Bandit", trial: Trial, objective: Callable[..., Any]) -> None:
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
    bandit: "Bandit", objective: Callable[..., Any], rounds: int, tolerance: float | None, delta: float, context: Any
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
    if certificate and bandit._guarantee.refuted:
        left = f", as no gap can be trusted: {certificate.reason}"
    return Outcome("rounds", f"all {rounds:,} rounds were played{left}", rounds, certificate)
