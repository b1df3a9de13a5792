"""A study in memory: its settings, its events, and the ledger that they add up to."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from kernelbandits._checks import shown
from kernelbandits.storage import Journal, StorageError
from kernelbandits.storage.checkpoints import Checkpoint
from kernelbandits.study import checkpoint, format2
from kernelbandits.study.header import encode_settings, is_own, require_own_parts, to_header
from kernelbandits.study.ledger.events import Event, ObserveAll, Update
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.setup import Setup
from kernelbandits.study.transaction import Transaction

Location: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")
Stored: TypeAlias = list[Any]  # an event as JSON

CLOSED = "this bandit is closed; reopen a stored one with Bandit.load"


class Study:
    """The events are the truth, and the ledger follows them. Hold `lock` around every call.

    A request is checked against the ledger and turned into events, which are then recorded and applied. Only a
    transaction that is flushed half way, as for a batch, changes the ledger sooner. While the ledger differs from the
    events it is `dirty`. If an error or an interrupt leaves it so, it is rebuilt from the events.

    Attributes:
        is_hindsight: Whether it was opened with another model when it already had results.
    """

    def __init__(self, setup: Setup, blank: Callable[[], Ledger] | None = None) -> None:
        """`blank` makes the ledger as it was before any event, if the setup has been updated since."""
        self._first = self._setup = setup
        self._blank = blank or setup.new_ledger
        self._given: dict[str, Any] = {}  # a model or a policy that this process uses whatever is stored
        self.ledger = self._blank()
        self._settings = self.ledger.settings  # those that `_setup` has taken in
        self.is_hindsight = False
        self.lock = threading.RLock()
        self.closed = False
        self.dirty = False
        self._events: list[Event] = []
        self._committing = False

    @property
    def setup(self) -> Setup:
        """With every update in the ledger."""
        if self._settings is not self.ledger.settings:
            settings = self.ledger.settings | self._given
            require_own_parts(settings)
            self._setup = replace(self._first, **settings) if settings else self._first
            self._settings = self.ledger.settings
        return self._setup

    @property
    def location(self) -> str | None:
        """Where it is stored."""
        return None

    @property
    def version(self) -> int:
        """The count of events recorded. Unless the ledger is `dirty`, it changes only with this."""
        return len(self._events)

    @property
    def takes_findings(self) -> bool:
        """Whether the bandit may record by itself what it has found, such as a fit or a refutation."""
        return not self.closed

    def commit(self, work: Callable[..., T], *arguments: Any) -> T:
        """Record all that `work(transaction, *arguments)` asks for, or none of it, and give its answer."""
        if self.closed:
            raise ValueError(CLOSED)
        try:
            self._committing = True
            if self.dirty:
                self._rebuild_if_dirty()
            transaction = Transaction(self)
            answer = work(transaction, *arguments)
            self.dirty = True
            self.ledger.apply(transaction.events)
            self._events += [*transaction.flushed, *transaction.events] if transaction.flushed else transaction.events
            self.dirty = self._committing = False
        except BaseException:
            self._committing = False
            self._rebuild_if_dirty()  # at once, as the user may look at a trial without another call
            raise
        return answer

    def rehearse(self, work: Callable[[Transaction], T]) -> T:
        """The answer that `commit` would give. Nothing is recorded, and work that does a `flush` costs a replay."""
        self.refresh()
        try:
            self._committing = True
            return work(Transaction(self))
        finally:
            self._committing = False
            self._rebuild_if_dirty()

    def update(self, changes: dict[str, Any]) -> None:
        """Commit a change of settings. A model or a policy takes the place of one that was given on opening."""
        settings = self.commit(Transaction.update, changes)
        for name, stored in encode_settings(settings).items():
            self._given.pop(name, None)
            if is_own(name, stored):
                self._given[name] = settings[name]
        self._settings = {}

    def refresh(self) -> Ledger:
        """The ledger, with what other workers have written since."""
        if not self._committing:  # or a user's policy is reading the bandit
            self._catch_up()
        return self.ledger

    def save(self, location: Location) -> None:
        """Write the study as of now to a new location."""
        self._rebuild_if_dirty()
        events = list(self._encoded(self._events))
        with closing(Journal.create(checked_location(location), to_header(self._first), events)) as journal:
            if checkpoint.is_due(len(events), 0):
                with suppress(StorageError):
                    journal.write_checkpoint(self._checkpoint(len(events)))

    def copy_of_ledger(self) -> Ledger:
        """One to which events may be applied that the study never has."""
        copy = self._blank()
        checkpoint.Decoded(self._checkpoint(0).body).restore(copy)
        return copy

    def close(self) -> None:
        self.closed = True

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "lock": None, "ledger": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())
        self.ledger = self._folded()

    def _catch_up(self) -> None:
        self._rebuild_if_dirty()

    def _rebuild_if_dirty(self) -> None:
        if self.dirty:
            ledger = self._folded()
            ledger.take_over_from(self.ledger)
            self.ledger = ledger
            self.dirty = False

    def _folded(self) -> Ledger:
        """A new ledger from all the events."""
        ledger = self._blank()
        ledger.apply(self._events)
        ledger.first_extreme = None
        return ledger

    def _encoded(self, events: list[Event]) -> Iterator[Stored]:
        goal = self.ledger.goal
        for event in events:
            for each in event.each(goal.space, goal.context) if type(event) is ObserveAll else (event,):
                yield format2.encode(each, goal.named)

    def _encoded_updates(self, events: list[Event]) -> list[Stored]:
        return [format2.encode(event, self.ledger.goal.named) for event in events if type(event) is Update]

    def _stored_updates(self) -> list[Stored]:
        """Among the events that the ledger has taken."""
        return self._encoded_updates(self._events)

    def _checkpoint(self, length: int) -> Checkpoint:
        """Of the ledger, which has taken so many stored events."""
        body = checkpoint.encode(self.ledger, self._first.space, self._stored_updates())
        return Checkpoint(length, checkpoint.VERSION, body)


def checked_location(storage: Any) -> Location:
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(f"storage must be a file's path or a database URL, got a {shown.repr(type(storage).__name__)}")
    return storage
