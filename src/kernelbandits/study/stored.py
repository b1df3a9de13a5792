"""A study whose events are in a journal, to which other workers may write too."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, Self, TypeVar

from kernelbandits._phrases import notice
from kernelbandits.spaces.goal import Goal
from kernelbandits.storage import Journal, StorageError
from kernelbandits.study import format1, format2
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

    @classmethod
    def create(cls, setup: Setup, storage: Location) -> Self:
        return cls(setup, Journal.create(checked_location(storage), to_header(setup)))

    @classmethod
    def open(cls, storage: Location, **given: Any) -> Self:
        """`given` holds a model or a policy to use in place of the stored one."""
        journal = Journal.open(checked_location(storage))
        try:
            return cls._from_journal(journal, given)
        except BaseException:
            journal.close()
            raise

    @classmethod
    def _from_journal(cls, journal: Journal, given: dict[str, Any]) -> Self:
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
    def location(self) -> str:
        return self.journal.location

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
        stored: list[Stored] = []

        def decide_after(news: list[Stored]) -> list[Stored]:
            self._take(news)
            answers.append(work(transaction, *arguments))
            stored.extend(self._encoded([*transaction.flushed, *transaction.events]))
            if stored and self.is_format_1:
                stored.insert(0, format2.UPGRADE)
            return stored

        self.journal.write(self.taken, decide_after)
        self.dirty = True
        self.ledger.apply(transaction.events)  # only now, so that a tell which was not stored changes no trial
        self.taken += len(stored)
        self.dirty = False
        if stored and self.is_format_1:
            self.is_format_1 = False
            notice(f"{self.journal.location} was upgraded to format 2, which earlier releases cannot open.")
        return answers[0]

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
        self.dirty = False

    def _folded(self) -> Ledger:
        ledger, events = self._blank(), self.journal.read(0)
        self._fold(ledger, events)
        self.taken = len(events)
        return ledger

    def _fold(self, ledger: Ledger, events: list[Stored]) -> None:
        try:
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


def _unreadable(journal: Journal, error: Exception) -> Exception:
    return ValueError(f"{journal.location} is damaged or comes from a newer kernelbandits: cannot read {error!r}")
