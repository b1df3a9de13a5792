"""The loop behind `Bandit.run`."""

from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, Protocol

from kernelbandits._phrases import abridged
from kernelbandits.inference.records import Certificate, Outcome
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.storage import StorageError
from kernelbandits.study.ledger.trial import Trial
from kernelbandits.study.overview import Overview

MOST_FREE = 3  # by which the trials that cost nothing may outnumber the others, before a budget is taken to be endless


class Player(Protocol):
    """As much of `Bandit` as the loop uses."""

    def ask(self, *, context: Any) -> Trial: ...
    def ask_within(self, budget: float, *, context: Any) -> Trial | None: ...
    def cost_of(self, trial: Trial) -> float: ...
    def tell(self, trial_or_id: Trial, reward: Any) -> None: ...
    def fail(self, trial_or_id: Trial) -> None: ...
    def expire(self, trial_or_id: Trial) -> None: ...
    def overview(self) -> Overview: ...


class Stop(NamedTuple):
    """When a run may end early. For a context, `reason` says why it may, or gives None, and `certify` gives the gap."""

    reason: Callable[[Any], str | None]
    certify: Callable[[Any], Certificate]


def why_endless(free: int, played: int) -> str | None:
    """Why a budget alone may never end a run in which so many trials have been `free`; None if it will."""
    is_endless = free >= played - free + MOST_FREE
    return f"{free} of {played} trials have cost nothing, so the budget may never be spent" if is_endless else None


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
    bandit: Player,
    objective: Callable[..., Any],
    rounds: int | None,
    budget: float | None,
    stop: Stop | None,
    context: Any,
) -> Outcome:
    judge = stop and _Judge(bandit, stop, varies=callable(context))
    spent, free = 0.0, 0
    for played in count() if rounds is None else range(rounds):
        seen = context() if callable(context) else context
        try:
            trial = bandit.ask(context=seen) if budget is None else bandit.ask_within(budget - spent, context=seen)
        except ArmsExhausted as error:
            return Outcome("exhausted", str(error), played, judge.shortfall() if judge else None)
        if trial is None:
            reason = f"{spent:.4g} of the budget of {budget:g} is spent, and the rest would pay for no trial"
            return Outcome("budget", reason, played, judge.shortfall() if judge else None)
        _play(bandit, trial, objective)
        if budget is not None:
            cost = bandit.cost_of(trial)
            spent, free = spent + cost, free + (not cost)
            if rounds is None and (endless := why_endless(free, played + 1)):
                raise ValueError(f"{endless}; let the objective give a cost above 0 with each result, or give rounds")
        if judge and (passed := judge.passed(trial.context)):
            claim, certificate = passed
            kind = "guaranteed" if certificate.guaranteed else f"not guaranteed: {certificate.reason}"
            return Outcome("tolerance", f"{claim}{judge.scope} ({kind})", played + 1, certificate)
    assert rounds is not None
    last = judge.shortfall() if judge else None
    left = ""
    if judge and last:
        still = f"the gap is still {last.gap:.3g}" if last.guaranteed else "the advice is still to go on"
        left = f", and {still}{judge.scope}"
    if last and bandit.overview().refuted:
        left = f", as no gap can be trusted: {last.reason}"
    return Outcome("rounds", f"all {rounds:,} rounds were played{left}", rounds, last)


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

    def passed(self, latest: Any) -> tuple[str, Certificate] | None:
        """If the run may stop in all contexts: the reason and the certificate of the one with the largest gap."""
        if not (self._listed and self._contexts):
            self._contexts = deque(self._listed or [latest])
        reasons = []
        for _ in range(len(self._contexts)):
            if not (reason := self.stop.reason(self._contexts[0])):
                return None
            reasons.append(reason)
            self._contexts.rotate(-1)
        self.scope = " in every context" if self._listed else _in_context(latest)
        return max(zip(reasons, map(self.stop.certify, self._contexts), strict=True), key=lambda each: each[1].gap)

    def shortfall(self) -> Certificate | None:
        """The certificate that would not do, worked out in full; None before the first round."""
        if not self._contexts:
            return None
        self.scope = _in_context(self._contexts[0])
        return self.stop.certify(self._contexts[0])


def _in_context(context: Any) -> str:
    return f" in the context {abridged(context)!r}" if context else ""
