"""A ledger kept in step with its journal, if it has one."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

from kernelbandits._checks import shown
from kernelbandits._phrases import notice
from kernelbandits.goal import Goal
from kernelbandits.ledger.events import Event
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.storage import Journal, StorageError
from kernelbandits.study import format1, format2
from kernelbandits.study.draft import Draft
from kernelbandits.study.header import (
    changes_assumptions,
    decode_settings,
    encode_settings,
    is_own,
    require_own_parts,
    to_header,
)
from kernelbandits.study.measurement import check_results_suit
from kernelbandits.study.metrics import with_models
from kernelbandits.study.setup import Setup

Location: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")
Stored: TypeAlias = list[Any]  # an event as JSON

_CLOSED = "this bandit is closed; reopen a stored one with Bandit.load"


class Study:
    """The events are the truth, in a journal or on a tape, and the ledger follows them. Hold `lock` around every call.

    While the ledger differs from the events it is marked as torn. One that is left so, by an error or an interrupt,
    is folded again from the start.

    Attributes:
        is_format_1: Whether the next write will upgrade the journal.
        is_hindsight: Whether it was opened with another model when it already had results.
        taken: The count of the journal's events that the ledger has taken.
        is_held: Whether `refresh` leaves aside what others have written.
        earlier: The ledger's `arrivals` when the work of the last commit began.
    """

    def __init__(self, setup: Setup, journal: Journal | None = None, blank: Callable[[], Ledger] | None = None) -> None:
        """`blank` makes the ledger as it was before any event, if the setup has been updated since."""
        self._first = self._setup = setup
        self._blank = blank or setup.new_ledger
        self._given: dict[str, Any] = {}  # a model or a policy that this process uses whatever is stored
        self.ledger = self._blank()
        self._settings = self.ledger.settings  # those that `_setup` has taken in
        self.journal = journal
        self.is_format_1 = journal is not None and journal.format == 1
        self.is_hindsight = False
        self.is_held = False
        self.earlier = self.ledger.arrivals
        self.lock = threading.RLock()
        self.closed = False
        self._tape: list[Event] = []  # the events of a study that has no storage
        self.taken = 0
        self.torn = False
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
            return cls._from_journal(journal, given)
        except BaseException:
            journal.close()
            raise

    @classmethod
    def _from_journal(cls, journal: Journal, given: dict[str, Any]) -> "Study":
        events = journal.patiently(partial(journal.read, 0))
        try:
            changed = format2.settings_changed(journal.header, events)
            replaced = given.keys() - {"metrics"}  # those are given in part, so the stored ones are still needed
            first = decode_settings({name: value for name, value in journal.header.items() if name not in replaced})
            latest = first | decode_settings(changed) | {name: given[name] for name in replaced}
            goal = Goal.of(first)
        except (LookupError, TypeError, ValueError) as error:
            raise _unreadable(journal, error) from None
        if "metrics" in given:
            latest["metrics"] = with_models(latest.get("metrics", ()), given["metrics"])
            given = given | {"metrics": latest["metrics"]}
        require_own_parts(latest)
        setup = Setup(**latest)
        study = cls(setup, journal, partial(Ledger, goal, first.get("default_reward")))
        study._given = given
        study._take(events)
        if given.keys() & {"model", "metrics"}:
            check_results_suit(setup.models, study.ledger.trials)
        has_results = study.ledger.told > 0
        study.is_hindsight = has_results and changes_assumptions(journal.header | changed, setup, given)
        return study

    @property
    def setup(self) -> Setup:
        """With every update in the ledger."""
        if self._settings is not self.ledger.settings:
            settings = self.ledger.settings | self._given
            require_own_parts(settings)
            self._setup = replace(self._first, **settings) if settings else self._first
            self._settings = self.ledger.settings
        return self._setup

    def update(self, changes: dict[str, Any]) -> None:
        """Commit a change of settings. A model or a policy takes the place of one that was given on opening."""
        settings = self.commit(lambda draft: draft.update(changes))
        for name, stored in encode_settings(settings).items():
            self._given.pop(name, None)
            if is_own(name, stored):
                self._given[name] = settings[name]
        self._settings = {}

    def refresh(self) -> Ledger:
        """The ledger, with what other workers have written since."""
        if self._committing:  # a user's policy is reading the bandit
            return self.ledger
        if self.journal is None:
            self._mend()
        elif not self.closed and not self.is_held:
            self.journal.patiently(self._catch_up)
        return self.ledger

    def commit(self, work: Callable[..., T], *arguments: Any) -> T:
        """Record all that `work(draft, *arguments)` asks of the latest ledger, or none of it, and give its answer.

        If the connection is lost, the work is done again.
        """
        if self.closed:
            raise ValueError(_CLOSED)
        try:
            self._committing = True
            if self.journal is None:
                if self.torn:
                    self._mend()
                draft = Draft(self)
                self.earlier = self.ledger.arrivals
                answer = work(draft, *arguments)
                self.torn = True
                self.ledger.apply(draft.events)
                self._tape += draft.settled + draft.events
                self.torn = False
            else:
                answer = self.journal.patiently(partial(self._write, lambda draft: work(draft, *arguments)))
            self._committing = False
        except BaseException:
            self._committing = False
            if self.journal is None:
                self._mend()  # at once, as the user may look at a trial without another call
            raise
        return answer

    def rehearse(self, work: Callable[[Draft], T]) -> T:
        """The answer that `commit` would give, for work that does not `settle`. Nothing is recorded."""
        self.refresh()
        return work(Draft(self))

    def _write(self, work: Callable[[Draft], T]) -> T:
        assert self.journal is not None
        self._mend()
        draft = Draft(self)
        answers: list[T] = []
        stored: list[Stored] = []

        def decide_after(news: list[Stored]) -> list[Stored]:
            self._take(news)
            self.earlier = self.ledger.arrivals
            answers.append(work(draft))
            stored.extend(self._encoded(draft.settled + draft.events))
            if stored and self.is_format_1:
                stored.insert(0, format2.UPGRADE)
            return stored

        self.journal.write(self.taken, decide_after)
        self.torn = True
        self.ledger.apply(draft.events)  # only now, so that a tell which was not stored changes no trial
        self.taken += len(stored)
        self.torn = False
        if stored and self.is_format_1:
            self.is_format_1 = False
            notice(f"{self.journal.location} was upgraded to format 2, which earlier releases cannot open.")
        return answers[0]

    def _catch_up(self) -> None:
        assert self.journal is not None
        self._mend()
        self._take(self.journal.read(self.taken))

    def _take(self, news: list[Stored]) -> None:
        self.torn = True
        self._fold(self.ledger, news)
        self.taken += len(news)
        self.torn = False

    def _fold(self, ledger: Ledger, events: list[Stored]) -> None:
        assert self.journal is not None
        try:
            ledger.apply(self._decoded(events))
        except (LookupError, TypeError, ValueError, AssertionError) as error:
            raise _unreadable(self.journal, error) from None

    def _encoded(self, events: list[Event]) -> Iterator[Stored]:
        return (format2.encode(event, self.ledger.goal.named) for event in events)

    def _decoded(self, events: list[Stored]) -> Iterator[Event]:
        for stored in events:
            if event := format2.decode(stored, self.ledger.goal.named):
                yield event
            elif stored == format2.UPGRADE:
                self.is_format_1 = False
            else:
                yield format1.decode(stored, self._first)

    def _mend(self) -> None:
        if not self.torn:
            return
        ledger = self._blank()
        if self.journal is None:
            ledger.apply(self._tape)
        else:
            events = self.journal.read(0)
            self._fold(ledger, events)
            self.taken = len(events)
        ledger.succeed(self.ledger)
        self.ledger = ledger
        self.torn = False

    def save(self, location: Location) -> None:
        """Write the study as of now to a new location."""
        if self.journal is None:
            Journal.create(_checked(location), to_header(self._first), self._encoded(self._tape)).close()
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
        return {**vars(self), "lock": None, "ledger": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())
        self.ledger = self._blank()
        self.ledger.apply(self._tape)


def _checked(storage: Any) -> Location:
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(f"storage must be a file's path or a database URL, got a {shown.repr(type(storage).__name__)}")
    return storage


def _unreadable(journal: Journal, error: Exception) -> Exception:
    return ValueError(f"{journal.location} is damaged or comes from a newer kernelbandits: cannot read {error!r}")
