"""One kept connection that reconnects on demand and reports failures as StorageError."""

import atexit
import os
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar

from sqlalchemy import Connection, Executable, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateTable

from . import schema
from .errors import StorageError

LOCK_TIMEOUT_SECONDS = 600
EventRow = tuple[int, int, int, bytes]


class Database(ABC):
    """What the journal needs from SQLite and PostgreSQL. Statements outside `transaction` commit by themselves."""

    begin: ClassVar[str]
    get_range: ClassVar[Executable]

    def __init__(self, dialect: str, location: str, study: str) -> None:
        self.location = location
        self.study = study
        self._engine = create_engine(
            f"{dialect}://",
            creator=self._connect,
            poolclass=NullPool,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
        )
        self._connection: Connection | None = None
        self._in_use = threading.RLock()
        self._calls = 0
        _databases.add(self)

    @abstractmethod
    def _connect(self) -> Any:
        """Return a new connection of the driver."""

    @abstractmethod
    def _explain(self, error: BaseException) -> StorageError:
        """Translate an error of the driver."""

    @abstractmethod
    def creating(self) -> AbstractContextManager[None]:
        """A transaction that excludes other creators, and in which the tables exist."""

    @abstractmethod
    def opening(self) -> AbstractContextManager[None]:
        """A context for checking a study, in which the tables exist and nothing is changed."""

    @abstractmethod
    def insert(self, rows: list[EventRow]) -> None:
        """Add rows to the table of events."""

    def _is_busy(self, error: BaseException) -> bool:
        return False

    def execute(self, statement: Executable | str, parameters: Any = None) -> Sequence[Sequence[Any]]:
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while True:
            try:
                if self._connection is None:
                    self._connection = self._engine.connect()
                if isinstance(statement, str):
                    result = self._connection.exec_driver_sql(statement, parameters)
                else:
                    result = self._connection.execute(statement, parameters)
                return result.all() if result.returns_rows else []
            except (DBAPIError, UnicodeError) as error:
                cause = getattr(error, "orig", error)
            # Raised out here so that the driver's error, which can hold a password, is not chained.
            if not self._is_busy(cause) or time.monotonic() > deadline:
                raise self._explain(cause)
            time.sleep(0.001)

    def create_tables(self) -> None:
        for table in schema.metadata.sorted_tables:
            self.execute(CreateTable(table))

    @contextmanager
    def session(self) -> Iterator[None]:
        """Surround each use. A failure drops the connection, and with it any transaction and lock."""
        with self._in_use:
            self._calls += 1
            try:
                yield
            except BaseException:
                if self._calls == 1:
                    self.disconnect()
                raise
            finally:
                self._calls -= 1

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.session():
            if self._calls > 1:
                raise RuntimeError("A write cannot start inside another write.")
            self.execute(self.begin)
            try:
                yield
            except BaseException:
                with suppress(Exception):
                    self.execute("ROLLBACK")  # frees the lock even if a forked child shares the socket
                raise
            self.execute("COMMIT")

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(DBAPIError):
                connection.close()

    def close(self) -> None:
        with self._in_use:
            self.disconnect()


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_inherited: list[Connection | None] = []


def _disconnect_idle() -> None:
    """No connection may cross a fork: a child would share the socket, or believe that it holds SQLite's locks."""
    for database in list(_databases):
        if database._in_use.acquire(blocking=False):
            try:
                if not database._calls:
                    database.disconnect()
            finally:
                database._in_use.release()


def _abandon_inherited() -> None:
    for database in _databases:
        _inherited.append(database._connection)  # kept, since closing it would disturb the parent
        database._connection, database._in_use, database._calls = None, threading.RLock(), 0


atexit.register(_disconnect_idle)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_disconnect_idle, after_in_child=_abandon_inherited)
