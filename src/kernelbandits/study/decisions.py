"""Logs of decisions that were made outside the study, and of their rewards. The two are joined on the key."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, cast

from kernelbandits._checks import checked_key, shown
from kernelbandits._phrases import settings
from kernelbandits.spaces.columns import is_absent
from kernelbandits.spaces.parameters import text_of_id
from kernelbandits.study.clock import time_of, time_of_ask
from kernelbandits.study.ledger.events import Fail, Tell
from kernelbandits.study.ledger.trial import Trial
from kernelbandits.study.measurement import checked_probability
from kernelbandits.study.rows import Effect, Row, record_row
from kernelbandits.study.transaction import KeyReused, Transaction

FAR_AHEAD = 50 * 365  # days
ROUNDING = 1e-4  # as a share; a row may come again from a file that keeps fewer digits


class UnknownKey(ValueError):
    """A reward came for a decision that the study does not have."""


class Decisions:
    """Adds the rows of one table to a transaction. Call `close_windows` after the last.

    A row with `params` is a decision, and one without them is only a reward. Either may come any number of times.

    Args:
        is_complete: Whether every row has a reward. Otherwise a new decision's reward counts only once its window has
            closed, like those of the rows that are blank.
        outside: Whether a decision may lie beyond the space.
    """

    def __init__(self, transaction: Transaction, *, is_complete: bool, outside: bool = False) -> None:
        self._transaction = transaction
        self._is_complete = is_complete
        self._outside = outside
        self._unflushed: set[str] = set()  # the keys of the rows that the ledger has not seen

    def add(self, row: Row) -> tuple[int, Effect | Literal["awaited"]]:
        """The id of the row's trial, and what the row does. A new decision that has no reward is "awaited".

        Raises:
            UnknownKey: If the row is only a reward, and no trial has its key. The transaction is then as it was.
            KeyReused: If the trial with its key was another decision, or has another reward.
        """
        key = checked_key(row.key)
        if key in self._unflushed:
            self._transaction.flush()
            self._unflushed.clear()
        if is_blank(row.reward):
            row = row._replace(reward=None)
        trial = self._transaction.trial_with_key(key)
        if trial is None and row.params is None:
            raise UnknownKey(f"no decision has the key {shown.repr(key)}")
        self._unflushed.add(key)
        return self._new(row, key) if trial is None else self._again(row, trial)

    def close_windows(self, has_rewards: bool, times: Iterable[Any] = ()) -> None:
        """Expire the trials that are overdue at the latest of the rows' `times`, or at the study's if that is later.

        A table that `has_rewards` is taken to hold all that came until then. Any other leaves open the decisions that
        came since the last reward did, however old they are, since their rewards may be in the next table.
        """
        transaction, window = self._transaction, self._transaction.setup.expire_after
        if window:
            transaction.flush()
            given = (cast(float, time_of(time)) for time in times if time is not None)
            latest = checked_time(max(given, default=None), window)
            now = transaction.now if latest is None else max(transaction.now, latest)
            before = math.inf if has_rewards else transaction.trials_at_last_tell
            transaction.expire_overdue(cast(float, time_of(window)), now, before)

    def _new(self, row: Row, key: str) -> tuple[int, Effect | Literal["awaited"]]:
        transaction, setup = self._transaction, self._transaction.setup
        time = checked_time(row.time, setup.expire_after)
        decision = {"context": row.context, "time": time, "outside": self._outside, "probability": row.probability}
        if self._is_complete and not row.failed:
            id = transaction.observe(row.params, row.reward, key=key, **decision, **row.details)
        else:
            id = transaction.start(row.params, block=row.details.get("block"), key=key, **decision)
            if row.failed:
                transaction.events.append(Fail(id))
            elif row.reward is not None:
                measures = setup.measured(row.reward, row.details.get("n", 1), row.details.get("sem"))
                transaction.events.append(Tell(id, measures))
        transaction.note(id, row.notes)
        return id, "failed" if row.failed else "awaited" if row.reward is None else "told"

    def _again(self, row: Row, trial: Trial) -> tuple[int, Effect]:
        if row.params is not None and (difference := self._difference(row, trial)):
            raise KeyReused(f"the key {shown.repr(trial.key)} is taken by trial {trial.id}, which {difference}")
        if trial.state == "retracted" and not row.corrects:
            return trial.id, "duplicate"
        if row.reward is not None and not row.corrects:  # so that a bad reward is not blamed on the key
            self._transaction.setup.measured(row.reward, row.details.get("n", 1), row.details.get("sem"))
        corrects = row.corrects and not self._transaction.is_open(trial)
        try:
            return record_row(self._transaction, row._replace(trial=trial, corrects=corrects, params=None, time=None))
        except ValueError as error:
            if row.corrects:
                raise
            told = str(error).partition("; ")[0]
            raise KeyReused(f"the key {shown.repr(trial.key)} counts once, and {told}") from None

    def _difference(self, row: Row, trial: Trial) -> str | None:
        """How a decision differs from the trial that has its key."""
        transaction, context = self._transaction, self._transaction.setup.context
        own = transaction.locate(trial.params, outside=True) if trial.arm is None else trial.arm
        where = transaction.locate(row.params, outside=True)
        if where != own and where != transaction.locate(trial.params, outside=True):
            return f"chose {settings(trial.params)}"
        probability = checked_probability(row.probability)
        if probability and not _is_same(probability, trial.probability):
            return f"had the probability {trial.probability:.6g}" if trial.probability else "was given no probability"
        seen = transaction.setup.checked_context(row.context)
        if context and seen and not all(map(_is_same, seen, context.checked(trial.context))):
            return "had another context"
        return None


def in_turn(rows: Mapping[int, Row]) -> list[int]:
    """The order in which to add rows. Decisions come before rewards, and each key's first row before any second.

    A key that comes again costs a flush, and after a late reward a flush costs a pass over the study.
    """
    seen: Counter[tuple[bool, str]] = Counter()
    turns = {}
    for row, new in rows.items():
        is_reward = new.params is None
        seen[is_reward, str(new.key)] += 1
        turns[row] = is_reward, seen[is_reward, str(new.key)]
    return sorted(turns, key=turns.__getitem__)


def record_one(transaction: Transaction, row: Row, outside: bool) -> int:
    """A row that comes by itself, with a key or without. Gives its trial's id."""
    if row.key is None:
        return record_row(transaction, row, outside=outside)[0]
    decisions = Decisions(transaction, is_complete=not is_blank(row.reward), outside=outside)
    id, _ = decisions.add(row)
    decisions.close_windows(not is_blank(row.reward), [row.time])
    return id


def checked_time(time: Any, window: float | timedelta | None) -> float | None:
    """As `time_of_ask`. Under a duration, a spreadsheet's number for a date would lie 70 years ahead."""
    days = time_of_ask(time, window)
    if isinstance(window, timedelta) and cast(float, days) > cast(float, time_of_ask(None, window)) + FAR_AHEAD:
        raise ValueError(f"the time {time!r} lies decades ahead, and would close every window; give it as a date")
    return days


def is_blank(reward: Any) -> bool:
    """Whether a row's reward is missing, or each of its metrics."""
    return all(map(is_absent, reward.values())) if isinstance(reward, Mapping) else is_absent(reward)


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=ROUNDING, abs_tol=ROUNDING**1.5)
    return text_of_id(first) == text_of_id(second)
