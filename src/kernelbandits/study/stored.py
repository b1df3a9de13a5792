"""A study whose events are in a journal, to which other workers may write too."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

from kernelbandits._phrases import notice
from kernelbandits.spaces.goal import Goal
from kernelbandits.storage import Journal, StorageError
from kernelbandits.study import checkpoint, format1, format2
from kernelbandits.study.header import changes_assumptions, decode_settings, require_own_parts, to_header
from kernelbandits.study.ledger.events import Event
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.measurement import check_results_suit
from kernelbandits.study.metrics import with_models
from kernelbandits.study.setup import Setup
from kernelbandits.study.study import CLOSED, Location, Stored, Study, checked_location
from kernelbandits.study.transaction import Transaction

T = TypeVar("T")


class StoredStudy(Study):
    """Each commit first takes in what others have written.

    Attributes:
        is_format_1: Whether the next write will upgrade the journal.
        taken: The count of the journal's events that the ledger has taken.
        is_held: Whether `refresh` leaves aside what others have written.
    """

    def __init__(self, setup: Setup, journal: Journal, blank: Callable[[], Ledger] | None = None) -> None:
        super().__init__(setup, blank)
        self.journal = journal
        self.is_format_1 = journal.format == 1
        self.taken = 0
        self.is_held = False
        self._updates: list[Stored] = []  # among the events taken
        self._checkpointed = 0  # the count of events when a checkpoint was last found, written or tried

    @classmethod
    def create(cls, setup: Setup, storage: Location) -> Self:
        return cls(setup, Journal.create(checked_location(storage), to_header(setup)))

    @classmethod
    def open(cls, storage: Location, **given: Any) -> Self:
        """`given` holds a model or a policy to use in place of the stored one."""
        journal = Journal.open(checked_location(storage), trusted_version=checkpoint.VERSION)
        try:
            return cls._from_journal(journal, given)
        except BaseException:
            journal.close()
            raise

    @classmethod
    def _from_journal(cls, journal: Journal, given: dict[str, Any]) -> Self:
        history = journal.patiently(partial(_History.of, journal))
        try:
            changed = format2.settings_changed(journal.header, history.updates)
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
        study._resume(study.ledger, history)
        if given.keys() & {"model", "metrics"}:
            check_results_suit(setup.models, study.ledger.trials)
        has_results = study.ledger.told > 0
        study.is_hindsight = has_results and changes_assumptions(journal.header | changed, setup, given)
        return study

    @property
    def location(self) -> str:
        return self.journal.location

    @property
    def version(self) -> int:
        return self.taken

    @property
    def takes_findings(self) -> bool:
        """Only what a user records upgrades a study."""
        return not self.closed and not self.is_format_1

    def commit(self, work: Callable[..., T], *arguments: Any) -> T:
        """If the connection is lost, the work is done again."""
        if self.closed:
            raise ValueError(CLOSED)
        try:
            self._committing = True
            answer = self.journal.patiently(partial(self._write, work, arguments))
            self._committing = False
        except BaseException:
            self._committing = False
            raise
        if checkpoint.is_due(self.taken, self._checkpointed) and not self.is_format_1:
            self._write_checkpoint()
        return answer

    def save(self, location: Location) -> None:
        if self.closed:
            raise ValueError(CLOSED)
        self.journal.copy(checked_location(location))

    def close(self) -> None:
        with suppress(StorageError):
            self._rebuild_if_dirty()  # a closed study is still read
        self.closed = True
        self.journal.close()

    def __getstate__(self) -> NoReturn:
        raise TypeError("a stored bandit cannot be copied or pickled; use save, or Bandit.load in the other process")

    def _write(self, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        self._rebuild_if_dirty()
        transaction = Transaction(self)
        answers: list[T] = []
        events: list[Event] = []

        def decide_after(news: list[Stored]) -> Iterator[Stored]:
            self._take(news)
            answers.append(work(transaction, *arguments))
            events.extend([*transaction.flushed, *transaction.events])
            return chain([format2.UPGRADE] if events and self.is_format_1 else [], self._encoded(events))

        written = self.journal.write(self.taken, decide_after)
        self.dirty = True
        self.ledger.apply(transaction.events)  # only now, so that a tell which was not stored changes no trial
        self.taken += written
        self._updates += self._encoded_updates(events)
        self.dirty = False
        if written and self.is_format_1:
            self.is_format_1 = False
            notice(f"{self.journal.location} was upgraded to format 2, which earlier releases cannot open.")
        return answers[0]

    def _write_checkpoint(self) -> None:
        """Unless another worker has just done so. If it fails, opening is slower until a later one succeeds.

        A worker that found none to open from writes its first in any case, since the one that is there may be damaged.
        """
        is_first, self._checkpointed = not self._checkpointed, self.taken
        with suppress(StorageError):
            latest = 0 if is_first else self.journal.checkpoint_length(checkpoint.VERSION)
            if checkpoint.is_due(self.taken, latest):
                self.journal.write_checkpoint(self._checkpoint(self.taken))
            else:
                self._checkpointed = latest

    def _stored_updates(self) -> list[Stored]:
        return self._updates

    def _catch_up(self) -> None:
        def read() -> None:
            self._rebuild_if_dirty()
            self._take(self.journal.read(self.taken))

        if not self.closed and not self.is_held:
            self.journal.patiently(read)

    def _take(self, news: list[Stored]) -> None:
        self.dirty = True
        self._fold(self.ledger, news)
        self.taken += len(news)
        self._updates += format2.updates_among(news)
        self.dirty = False

    def _folded(self) -> Ledger:
        ledger = self._blank()
        self._resume(ledger, _History.of(self.journal))
        return ledger

    def _resume(self, blank: Ledger, history: "_History") -> None:
        self._fold(blank, history.later, history.start)
        self._checkpointed = history.skipped
        self.taken = history.skipped + len(history.later)
        self._updates = history.updates

    def _fold(self, ledger: Ledger, events: list[Stored], start: checkpoint.Decoded | None = None) -> None:
        try:
            if start:
                start.restore(ledger)
            ledger.apply(self._decoded(events))
        except (LookupError, TypeError, ValueError, AssertionError) as error:
            raise _unreadable(self.journal, error) from None
        ledger.first_extreme = None  # whoever recorded those results has looked at them

    def _decoded(self, events: list[Stored]) -> Iterator[Event]:
        for stored in events:
            if event := format2.decode(stored, self.ledger.goal.named):
                yield event
            elif stored == format2.UPGRADE:
                self.is_format_1 = False
            else:
                yield format1.decode(stored, self._first)


class _History(NamedTuple):
    """A journal as it is read: any checkpoint to `start` from, the count of events `skipped`, and the `later` ones."""

    start: checkpoint.Decoded | None
    skipped: int
    later: list[Stored]

    @classmethod
    def of(cls, journal: Journal) -> Self:
        if latest := journal.checkpoint(checkpoint.VERSION):
            return cls(checkpoint.Decoded(latest.body), latest.length, journal.read(latest.length))
        return cls(None, 0, journal.read(0))

    @property
    def updates(self) -> list[Stored]:
        return [*(self.start.updates if self.start else ()), *format2.updates_among(self.later)]


def _unreadable(journal: Journal, error: Exception) -> Exception:
    return ValueError(f"{journal.location} is damaged or comes from a newer kernelbandits: cannot read {error!r}")
