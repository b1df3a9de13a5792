"""A history kept in step with its journal, if it has one."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from kernelbandits._checks import shown
from kernelbandits.storage import Journal, StorageError
from kernelbandits.study.header import from_header, missing_parts, to_header
from kernelbandits.study.history import Event, History
from kernelbandits.study.setup import Setup
from kernelbandits.study.tape import Tape

Location: TypeAlias = str | os.PathLike[str]
Decide: TypeAlias = Callable[[History], list[Event]]

_CLOSED = "this bandit is closed; reopen a stored one with Bandit.load"


class Study:
    """The events are the truth, in a journal or on a tape, and the history follows them. Hold `lock` around every call.

    While the history differs from the events it is marked as torn. One that is left so, by an error or an interrupt,
    is folded again from the start. `labels` is free JSON kept in the header, such as the name of the reward's column.
    """

    def __init__(self, setup: Setup, journal: Journal | None = None) -> None:
        self.history = History(setup)
        self.journal = journal
        self.labels: dict[str, Any] = journal.header.get("labels", {}) if journal else {}
        self.lock = threading.RLock()
        self.closed = False
        self._tape = Tape()
        self._count = 0  # the journal's events that the history has taken
        self._torn = False
        self._committing = False

    @classmethod
    def create(cls, setup: Setup, storage: Location | None, labels: dict[str, Any] | None = None) -> "Study":
        if storage is None:
            return cls(setup)
        return cls(setup, Journal.create(_checked(storage), _header(setup, labels or {})))

    @classmethod
    def open(cls, storage: Location, **given: Any) -> "Study":
        """`given` holds a model or a policy to use in place of the stored one."""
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
        if self._committing:  # a user's policy is reading the bandit
            return self.history
        if self.journal is None:
            self._mend()
        elif not self.closed:
            self.journal.patiently(self._catch_up)
        return self.history

    def commit(self, *steps: Decide) -> list[Event]:
        """Record the events that some steps make of the latest history: all of them or none.

        Each step sees the events of those before it. If the connection is lost, they start again.
        """
        if self.closed:
            raise ValueError(_CLOSED)
        try:
            self._committing = True
            if self.journal is None:
                if self._torn:
                    self._mend()
                events = self._play(steps)
                self._tape.extend(events)
                self._torn = False
            else:
                events = self.journal.patiently(partial(self._write, steps))
            self._committing = False
        except BaseException:
            self._committing = False
            if self.journal is None:
                self._mend()  # at once, as the user may look at a trial without another call
            raise
        return events

    def _play(self, steps: Sequence[Decide]) -> list[Event]:
        """Decide and apply, which leaves the history torn until the events are stored."""
        events: list[Event] = []
        for decide in steps:
            step = decide(self.history)
            self._torn = True
            self.history.apply(step)
            events += step
        return events

    def _write(self, steps: Sequence[Decide]) -> list[Event]:
        assert self.journal is not None
        events: list[Event] = []
        unapplied: list[Event] = []

        def decide_after(news: list[Event]) -> list[Event]:
            self._take(news)
            events.extend(self._play(steps[:-1]))
            unapplied.extend(steps[-1](self.history))  # the last waits, so that a failed tell changes no trial
            return events + unapplied

        self._mend()
        self.journal.write(self._count, decide_after)
        self._count += len(events)
        self._take(unapplied)
        return events + unapplied

    def _catch_up(self) -> None:
        assert self.journal is not None
        self._mend()
        self._take(self.journal.read(self._count))

    def _take(self, events: list[Event]) -> None:
        self._torn = True
        self._fold(self.history, events)
        self._count += len(events)
        self._torn = False

    def _fold(self, history: History, events: Iterable[Event]) -> None:
        try:
            history.apply(events)
        except (LookupError, TypeError, ValueError, AssertionError) as error:
            if self.journal is None:
                raise
            raise _unreadable(self.journal, error) from None

    def _mend(self) -> None:
        if not self._torn:
            return
        events = list(self._tape) if self.journal is None else self.journal.read(0)
        history = History(self.history.setup)
        self._fold(history, events)
        history.adopt(self.history.trials)
        self.history = history
        self._count = len(events)
        self._torn = False

    def save(self, location: Location) -> None:
        """Write the study as of now to a new location."""
        if self.journal is None:
            Journal.create(_checked(location), _header(self.history.setup, self.labels), self._tape).close()
        elif self.closed:
            raise ValueError(_CLOSED)
        else:
            self.journal.copy(_checked(location))

    def close(self) -> None:
        if self.journal is not None:
            with suppress(StorageError):
                self._mend()  # a closed study is still read
        self.closed = True
        if self.journal is not None:
            self.journal.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.journal is not None:
            raise TypeError(
                "a stored bandit cannot be copied or pickled; use save, or Bandit.load in the other process"
            )
        return {**vars(self), "lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_tape" not in state:
            raise ValueError(
                "this bandit was pickled by another version of kernelbandits, and only that version can read it; "
                "there, bandit.trials.to_frame() gives its results for observe_table"
            )
        vars(self).update(state, lock=threading.RLock())


def _header(setup: Setup, labels: dict[str, Any]) -> dict[str, Any]:
    return to_header(setup) | {"labels": labels}


def _checked(storage: Any) -> Location:
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(f"storage must be a file's path or a database URL, got a {shown.repr(type(storage).__name__)}")
    return storage


def _unreadable(journal: Journal, error: Exception) -> Exception:
    return ValueError(f"{journal.location} is damaged or comes from a newer kernelbandits: cannot read {error!r}")
