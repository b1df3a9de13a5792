"""A history kept in step with its journal, if it has one."""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from kernelbandits._checks import shown
from kernelbandits.study.header import from_header, missing_parts, to_header
from kernelbandits.study.history import Event, History
from kernelbandits.study.setup import Setup

if TYPE_CHECKING:
    from kernelbandits.storage import Journal

Location: TypeAlias = str | os.PathLike[str]


class Study:
    """Memory takes an event only once storage has it, so the two agree whatever fails. Hold `lock` around every call.

    `labels` is free JSON kept in the header, such as the name of the reward's column.
    """

    def __init__(self, setup: Setup, journal: "Journal | None" = None) -> None:
        self.history, self.journal = History(setup), journal
        self.labels: dict[str, Any] = journal.header.get("labels", {}) if journal else {}
        self.lock = threading.RLock()
        self.closed = False
        self._count, self._torn = 0, False

    @classmethod
    def create(cls, setup: Setup, storage: Location | None, labels: dict[str, Any] | None = None) -> "Study":
        if storage is None:
            return cls(setup)
        from kernelbandits.storage import Journal

        return cls(setup, Journal.create(_checked(storage), to_header(setup) | {"labels": labels or {}}))

    @classmethod
    def open(cls, storage: Location, **given: Any) -> "Study":
        """`given` holds a model or a policy to use in place of the stored one."""
        from kernelbandits.storage import Journal

        journal = Journal.open(_checked(storage))
        try:
            try:
                missing = missing_parts(journal.header, given)
                arguments = {} if missing else from_header(journal.header, given)
            except (LookupError, TypeError, ValueError) as error:
                raise _unreadable(journal, error) from None
            if missing:
                raise ValueError(missing)
            study = cls(Setup(**arguments), journal)
            study.refresh()
        except BaseException:
            journal.close()
            raise
        return study

    def refresh(self) -> History:
        """The history, with what other workers have written since."""
        if self.journal is not None and not self.closed:
            self._mend()
            self._take(self.journal.read(self._count))
        return self.history

    def commit(self, decide: Callable[[History], list[Event]]) -> list[Event]:
        """Record the events that `decide` makes of the latest history: all of them or none."""
        if self.closed:
            raise ValueError("this bandit is closed; reopen a stored one with Bandit.load")
        if self.journal is None:
            events = decide(self.history)
            self.history.apply(events)
            return events
        events = []

        def catch_up(news: list[Event]) -> list[Event]:
            self._take(news)
            events.extend(decide(self.history))
            return events

        self._mend()
        self.journal.write(self._count, catch_up)
        self._take(events)
        return events

    def commit_steps(self, decide: Callable[[History], list[Event]], steps: int) -> None:
        """Record `steps` asks, each of which sees those before it: all of them or none."""
        if self.journal is None or self.closed:
            with self.history.tentative_asks():
                for _ in range(steps):
                    self.commit(decide)
            return

        def run(news: list[Event]) -> list[Event]:
            self._take(news)
            self._torn = True
            for _ in range(steps):
                self.history.apply(step := decide(self.history))
                events.extend(step)
            return events

        events: list[Event] = []
        self._mend()
        self.journal.write(self._count, run)
        self._count, self._torn = self._count + len(events), False

    def _take(self, events: list[Event]) -> None:
        assert self.journal is not None
        self._torn = True
        try:
            self.history.apply(events)
        except (LookupError, TypeError, ValueError, AssertionError) as error:
            raise _unreadable(self.journal, error) from None
        self._count, self._torn = self._count + len(events), False

    def _mend(self) -> None:
        """After an interruption left memory ahead of storage or half way through an event, start over from storage."""
        if self._torn:
            self.history, self._count, self._torn = History(self.history.setup), 0, False

    def close(self) -> None:
        if self.journal is not None:
            self.journal.close()
        self.closed = True

    def __getstate__(self) -> dict[str, Any]:
        if self.journal is not None:
            raise TypeError("a stored bandit cannot be copied or pickled; call Bandit.load in the other process")
        return {**vars(self), "lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())


def _checked(storage: Any) -> Location:
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(f"storage must be a file's path or a database URL, got a {shown.repr(type(storage).__name__)}")
    return storage


def _unreadable(journal: "Journal", error: Exception) -> Exception:
    return ValueError(f"{journal.location} is damaged or comes from a newer kernelbandits: cannot read {error!r}")
