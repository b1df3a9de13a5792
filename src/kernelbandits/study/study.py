"""A ledger kept in step with its journal, if it has one."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeAlias

from kernelbandits._checks import shown
from kernelbandits._phrases import notice
from kernelbandits.ledger.events import Event
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.storage import Journal, StorageError
from kernelbandits.study import format1, format2
from kernelbandits.study.header import from_header, missing_parts, to_header
from kernelbandits.study.setup import Setup
from kernelbandits.study.tape import Tape

Location: TypeAlias = str | os.PathLike[str]
Decide: TypeAlias = Callable[[Ledger], list[Event]]
Stored: TypeAlias = list[Any]  # an event as JSON

_CLOSED = "this bandit is closed; reopen a stored one with Bandit.load"


class Study:
    """The events are the truth, in a journal or on a tape, and the ledger follows them. Hold `lock` around every call.

    While the ledger differs from the events it is marked as torn. One that is left so, by an error or an interrupt,
    is folded again from the start.

    Attributes:
        is_format_1: Whether the next write will upgrade the journal.
    """

    def __new__(cls, *arguments: Any) -> Self:
        if not arguments:  # as in older pickles, whose other classes are gone
            raise ValueError(
                "this bandit was pickled by another version of kernelbandits, and only that version can read it; "
                "there, bandit.trials.to_frame() gives its results for observe_table"
            )
        return super().__new__(cls)

    def __init__(self, setup: Setup, journal: Journal | None = None) -> None:
        self.setup = setup
        self.ledger = setup.new_ledger()
        self.journal = journal
        self.is_format_1 = journal is not None and journal.format == 1
        self.lock = threading.RLock()
        self.closed = False
        self._tape = Tape()
        self._count = 0  # the journal's events that the ledger has taken
        self._torn = False
        self._committing = False

    @classmethod
    def create(cls, setup: Setup, storage: Location | None) -> "Study":
        if storage is None:
            return cls(setup)
        return cls(setup, Journal.create(_checked(storage), to_header(setup)))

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

    def refresh(self) -> Ledger:
        """The ledger, with what other workers have written since."""
        if self._committing:  # a user's policy is reading the bandit
            return self.ledger
        if self.journal is None:
            self._mend()
        elif not self.closed:
            self.journal.patiently(self._catch_up)
        return self.ledger

    def commit(self, *steps: Decide) -> None:
        """Record the events that some steps make of the latest ledger: all of them or none.

        Each step sees the events of those before it. If the connection is lost, they start again.
        """
        if self.closed:
            raise ValueError(_CLOSED)
        try:
            self._committing = True
            if self.journal is None:
                if self._torn:
                    self._mend()
                self._tape.extend(self._play(steps))
                self._torn = False
            else:
                self.journal.patiently(partial(self._write, steps))
            self._committing = False
        except BaseException:
            self._committing = False
            if self.journal is None:
                self._mend()  # at once, as the user may look at a trial without another call
            raise

    def _play(self, steps: Sequence[Decide]) -> list[Event]:
        """Decide and apply, which leaves the ledger torn until the events are stored."""
        events: list[Event] = []
        for decide in steps:
            for event in decide(self.ledger):
                self._torn = True
                self.ledger.apply(event)
                events.append(event)
        return events

    def _write(self, steps: Sequence[Decide]) -> None:
        assert self.journal is not None
        stored: list[Stored] = []
        unapplied: list[Event] = []

        def decide_after(news: list[Stored]) -> list[Stored]:
            self._take(news)
            applied = self._play(steps[:-1])
            unapplied.extend(steps[-1](self.ledger))  # the last waits, so that a failed tell changes no trial
            stored.extend(map(format2.encode, applied + unapplied))
            if stored and self.is_format_1:
                stored.insert(0, format2.UPGRADE)
            return stored

        self._mend()
        self.journal.write(self._count, decide_after)
        self._torn = True
        for event in unapplied:
            self.ledger.apply(event)
        self._count += len(stored)
        self._torn = False
        if stored and self.is_format_1:
            self.is_format_1 = False
            notice(f"{self.journal.location} was upgraded to format 2, which earlier releases cannot open.")

    def _catch_up(self) -> None:
        assert self.journal is not None
        self._mend()
        self._take(self.journal.read(self._count))

    def _take(self, news: list[Stored]) -> None:
        self._torn = True
        self._fold(self.ledger, news)
        self._count += len(news)
        self._torn = False

    def _fold(self, ledger: Ledger, events: list[Stored]) -> None:
        assert self.journal is not None
        try:
            for stored in events:
                if format2.holds(stored):
                    ledger.apply(format2.decode(stored))
                elif stored == format2.UPGRADE:
                    self.is_format_1 = False
                else:
                    ledger.apply(format1.decode(stored, self.setup))
        except (LookupError, TypeError, ValueError, AssertionError) as error:
            raise _unreadable(self.journal, error) from None

    def _mend(self) -> None:
        if not self._torn:
            return
        ledger = self.setup.new_ledger()
        if self.journal is None:
            for event in self._tape:
                ledger.apply(event)
        else:
            events = self.journal.read(0)
            self._fold(ledger, events)
            self._count = len(events)
        ledger.adopt(self.ledger.trials)
        self.ledger = ledger
        self._torn = False

    def save(self, location: Location) -> None:
        """Write the study as of now to a new location."""
        if self.journal is None:
            Journal.create(_checked(location), to_header(self.setup), map(format2.encode, self._tape)).close()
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

    def __getnewargs__(self) -> tuple[Setup]:
        return (self.setup,)

    def __getstate__(self) -> dict[str, Any]:
        if self.journal is not None:
            raise TypeError(
                "a stored bandit cannot be copied or pickled; use save, or Bandit.load in the other process"
            )
        return {**vars(self), "lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())


def _checked(storage: Any) -> Location:
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(f"storage must be a file's path or a database URL, got a {shown.repr(type(storage).__name__)}")
    return storage


def _unreadable(journal: Journal, error: Exception) -> Exception:
    return ValueError(f"{journal.location} is damaged or comes from a newer kernelbandits: cannot read {error!r}")
