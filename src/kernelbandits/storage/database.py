"""One kept connection that reconnects on demand and reports failures as StorageError.

Work is passed in as a function. A generator's context manager would not do: an interrupt between its `yield` and the
`with` block leaves the transaction open for as long as the traceback is kept.
"""

import atexit
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from kernelbandits._phrases import LOGGER

from . import errors
from .errors import ConnectionLostError, StorageError
from .retrying import retried

LOCK_TIMEOUT_SECONDS = 600  # a writer may be choosing a batch of thousands
LOCK_POLL_SECONDS = 0.001  # about one commit
RECONNECT_SECONDS = 60  # enough for a server's restart or failover
RECONNECT_POLL_SECONDS = 0.25  # soon enough for a person, and no flood for a server that is starting

Rows = Sequence[Sequence[Any]]
EventRow = tuple[int, int, int, bytes]
T = TypeVar("T")


class Database(ABC):
    """What the journal needs from SQLite and PostgreSQL. Call `execute` only in work given to `read` or `write`."""

    get_range: ClassVar[str]
    lock_head: ClassVar[str]
    _connection: Any = None  # the driver's

    def __init__(self, location: str, study: str, driver_error: type[Exception]) -> None:
        self.location = location
        self.study = study
        self.aborted = threading.Event()  # once it is set, from any thread, nothing waits and no commit starts
        self._driver_error = driver_error
        self._turn = threading.RLock()
        self._working = False
        _databases.add(self)

    @abstractmethod
    def _connect(self) -> Any:
        """Return a new connection of the driver."""

    @abstractmethod
    def _run(self, statement: str, parameters: Sequence[Any]) -> Rows:
        """Pass a statement to the driver, through `_connected`."""

    @abstractmethod
    def _explain(self, error: BaseException) -> StorageError:
        """Translate an error of the driver."""

    @abstractmethod
    def _reading(self, work: Callable[[], T]) -> T:
        """Do `work` outside a transaction."""

    @abstractmethod
    def _writing(self, work: Callable[[], T]) -> T:
        """Do `work` in a transaction and commit. After an error, `disconnect` follows and rolls it back."""

    @abstractmethod
    def create(self, work: Callable[[], T]) -> T:
        """Do `work` in a transaction that excludes other creators, and in which the tables exist."""

    @abstractmethod
    def open(self, work: Callable[[], T]) -> T:
        """Do `work`, which checks a study, once the tables are known to exist. Nothing is changed."""

    @abstractmethod
    def insert(self, rows: list[EventRow]) -> None:
        """Add rows to the table of events."""

    @abstractmethod
    def can_read(self, table: str) -> bool:
        """Whether a table exists, and may be read."""

    @abstractmethod
    def add_checkpoints_table(self) -> None:
        """Unless it exists."""

    def note_change(self, study: int, length: int) -> None:  # noqa: B027
        """Keep the time of the write that is under way, where no file's time does."""

    def check_pages(self) -> None:  # noqa: B027
        """Raise StorageError if the database's own structure is damaged, where no server looks after that."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise StorageError if a write would fail for want of permission or of space. The study is not changed."""

    @property
    def name(self) -> str:
        """What tells the study from a copy that has the same id."""
        return self.study

    def read(self, work: Callable[[], T]) -> T:
        with self._turn:
            return work() if self._working else self._alone(lambda: self._reading(work))

    def write(self, work: Callable[[], T]) -> T:
        """All of `work` is committed, or none. After ConnectionLostError it is known to be none."""

        def work_unless_aborted() -> T:
            answer = work()
            self._check_not_aborted()
            return answer

        return self._alone(lambda: self._writing(work_unless_aborted))

    def _check_not_aborted(self) -> None:
        if self.aborted.is_set():
            raise errors.aborted(self.location)

    def _alone(self, work: Callable[[], T]) -> T:
        """A failure drops the connection, and with it any transaction and lock."""
        with self._turn:
            if self._working:
                raise RuntimeError("A write cannot start inside another write.")
            try:
                self._working = True
                answer = work()
                self._working = False
            except BaseException:
                self._working = False
                self.disconnect()
                raise
            return answer

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt` while the connection is lost, for RECONNECT_SECONDS at most."""
        is_announced = False

        def is_lost(error: BaseException) -> bool:
            nonlocal is_announced
            if isinstance(error, ConnectionLostError) and not (is_announced or self.aborted.is_set()):
                LOGGER.warning("%s Trying again for %g s.", str(error), RECONNECT_SECONDS)
                is_announced = True
            return isinstance(error, ConnectionLostError)

        try:
            return retried(
                attempt, when=is_lost, every=RECONNECT_POLL_SECONDS, at_most=RECONNECT_SECONDS, abort=self.aborted
            )
        except ConnectionLostError as error:
            ending = "" if self.aborted.is_set() else f" Gave up after {RECONNECT_SECONDS:g} s."
            raise StorageError(f"{error}{ending}") from None

    def when_unlocked(self, attempt: Callable[[], T], is_busy: Callable[[BaseException], bool]) -> T:
        """Repeat `attempt` while another process holds a lock that it needs, for LOCK_TIMEOUT_SECONDS at most."""
        try:
            return retried(
                attempt, when=is_busy, every=LOCK_POLL_SECONDS, at_most=LOCK_TIMEOUT_SECONDS, abort=self.aborted
            )
        except Exception as error:
            if not is_busy(error):
                raise
        self._check_not_aborted()
        raise StorageError(f"Cannot use the study at {self.location}: it stayed locked for too long.")

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Rows:
        return self._explained(lambda: self._run(statement, parameters))

    def _explained(self, call: Callable[[], T]) -> T:
        try:
            return call()
        except (self._driver_error, UnicodeError) as error:
            explained = self._explain(error)
        raise explained  # out here, so that the driver's error, which can hold a password, is not chained

    def _connected(self) -> Any:
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def close(self) -> None:
        with self._turn:
            self.disconnect()

    def __del__(self) -> None:
        if self._connection is not None:
            self._connection.close()

    def _abandon(self) -> None:
        """In a forked child, let go of the parent's connection. It is kept open, as closing it would end both."""
        _inherited.append(self._connection)
        self._connection = None
        self._turn = threading.RLock()
        self._working = False


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_inherited: list[Any] = []


def _disconnect_idle() -> None:
    """No connection may cross a fork: a child would share the socket, or believe that it holds SQLite's locks."""
    for database in list(_databases):
        if database._turn.acquire(blocking=False):
            try:
                if not database._working:
                    database.disconnect()
            finally:
                database._turn.release()


def _abandon_inherited() -> None:
    for database in _databases:
        database._abandon()


atexit.register(_disconnect_idle)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_disconnect_idle, after_in_child=_abandon_inherited)
