"""A study in a SQLite file, which holds every committed event itself.

A write-ahead log commits faster, but it keeps the latest events in a second file and relies on a lock that the process
loses when it so much as copies the study. So a rollback journal is used, and no lock is held between calls. A study
that still has a write-ahead log gives it up at its next write.
"""

import os
import sqlite3
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path, PurePath
from typing import Any

from . import errors, schema
from .database import Database, EventRow, T
from .errors import RefusedError, StorageError
from .locks import FileLocks

APPLICATION_ID = int.from_bytes(b"KBnd")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
# EXTRA also flushes the journal's removal, which is the commit. Without spilling, pages change only then.
_SETTINGS = "PRAGMA synchronous=EXTRA; PRAGMA fullfsync=ON; PRAGMA cache_spill=OFF"
_BUSY_SECONDS = 0.1  # short waits, repeated by `execute`, let Ctrl-C through and keep old waiters as eager as new ones


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


def file_uri(path: PurePath) -> str:
    """SQLite refuses a host in the URI, so the server of a Windows share goes into the path."""
    rest = path.as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"


class _Connection(sqlite3.Connection):
    """Frees its locks when it is closed, even if a traceback still refers to a cursor that was interrupted."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()

    def cursor(self, *arguments: Any) -> Any:
        cursor = super().cursor(*arguments)
        self._cursors.add(cursor)
        return cursor

    def close(self) -> None:
        with suppress(sqlite3.Error):
            for cursor in list(self._cursors):
                cursor.close()
            self.rollback()
        super().close()


class SQLite(Database):
    """A study in a file of its own."""

    get_range = schema.get_range("CAST(group_concat(body, ',') AS BLOB)")  # in key order; the checksum confirms it

    def __init__(self, path: Path, location: str) -> None:
        super().__init__("sqlite", location, "default")
        self._path = path
        self._mode = "rw"
        self._inode: int | None = None
        self._locks = FileLocks(path, location)

    def _connect(self) -> sqlite3.Connection:
        # Reading could otherwise make a write-ahead log, which a reader without write access cannot do or undo.
        immutable = self._mode == "ro" and not self._has("-wal") and not self._has("-journal")
        connection = sqlite3.connect(
            f"{file_uri(self._path)}?mode={self._mode}&immutable={immutable:d}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )
        try:
            connection.executescript(_SETTINGS)
            self._inode = self._stat_inode()
        except BaseException:
            connection.close()
            raise
        return connection

    def _driver(self) -> sqlite3.Connection:
        self.execute("SELECT 1")  # connects
        return self._connection.connection.driver_connection  # type: ignore[union-attr, return-value]

    def _is_busy(self, error: BaseException) -> bool:
        return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)

    def _explain(self, error: BaseException) -> StorageError:
        if _code(error) in _DAMAGE:
            return errors.damaged(self.location, str(error))
        hint = " Is the disk full?" if _code(error) == sqlite3.SQLITE_IOERR else ""
        return StorageError(f"Cannot use the study at {self.location}: {error}.{hint}")

    def _has(self, suffix: str) -> bool:
        return os.path.exists(f"{self._path}{suffix}")

    def _stat_inode(self) -> int | None:
        with suppress(OSError):
            return self._path.stat().st_ino
        return None

    def _is_vacant(self) -> bool:
        with suppress(OSError):
            return self._path.stat().st_size == 0 and self._path.is_file()
        return True

    def _is_ours(self) -> bool:
        """Look at the file's first page without locking, recovering or creating anything."""
        if not self._path.is_file():
            return False
        if not os.access(self._path, os.R_OK):
            raise StorageError(f"Cannot read {self.location}: permission denied.")
        try:
            with closing(sqlite3.connect(f"{file_uri(self._path)}?mode=ro&immutable=1", uri=True)) as connection:
                connection.execute("PRAGMA writable_schema=ON")  # tolerates a file that is short, or still growing
                return bool(connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
        except sqlite3.Error:
            return False

    def _reading(self, work: Callable[[], T]) -> T:
        self._follow_path()
        self._locks.read()
        answer = work()
        self._let_go()
        return answer

    def _writing(self, work: Callable[[], T]) -> T:
        self._follow_path()
        self._locks.write()
        self._give_up_log()
        self.execute("BEGIN IMMEDIATE")
        answer = work()
        self._locks.commit()
        self.execute("COMMIT")
        self._let_go()
        return answer

    def _follow_path(self) -> None:
        """Use the file that is at the path now. The log checks that it is still the same study."""
        inode = self._stat_inode()
        if inode is None:
            raise StorageError(f"The study at {self.location} was moved or deleted while it was open.")
        if inode != self._inode:
            self.disconnect()

    def _give_up_log(self) -> None:
        if self._connection is None or self._has("-wal"):
            with suppress(sqlite3.Error):  # as when another program has it open; a later write tries again
                self._driver().execute("PRAGMA journal_mode=DELETE").fetchall()

    def _let_go(self) -> None:
        """An immutable connection would miss what others append, and one with a write-ahead log must keep its lock."""
        if self._mode == "ro" or self._has("-wal"):
            self.disconnect()
        else:
            self._locks.release()

    def create(self, work: Callable[[], T]) -> T:
        def fill() -> T:
            self._claim()
            self.execute(f"PRAGMA application_id={APPLICATION_ID}")
            self.create_tables()
            answer = work()
            self.execute("COMMIT")
            return answer

        return self._alone(fill)

    def _claim(self) -> None:
        """Begin a transaction on a file that is new or empty."""
        # A creator that was killed leaves a rollback journal, from which SQLite restores the empty file.
        if not self._is_vacant() and not (self._has("-journal") and self._is_ours()):
            raise errors.exists(self.location)
        if not os.path.isdir(self._path.parent):
            raise errors.StudyNotFoundError(f"Cannot create {self.location}: its folder does not exist.")
        self._mode = "rwc"
        self.execute("BEGIN EXCLUSIVE")
        self._mode = "rw"
        if self.execute("SELECT 1 FROM sqlite_master"):
            raise errors.exists(self.location)

    def copy_to(self, target: "SQLite") -> None:
        """Copy the file as of one moment into a new one, by SQLite's backup API. Call it within `read`."""

        def fill() -> None:
            target._claim()
            target.execute("PRAGMA locking_mode=EXCLUSIVE")  # the API wants no transaction, but the claim must hold
            target.execute("ROLLBACK")
            try:
                self._driver().backup(target._driver())
            except sqlite3.Error as error:
                raise target._explain(error) from None

        with closing(target):
            target._alone(fill)

    def open(self, work: Callable[[], T]) -> T:
        def check() -> T:
            self.execute("BEGIN")
            if not self.execute("SELECT 1 FROM sqlite_master") and self._is_vacant():
                raise errors.missing(self.location)
            if not self.execute(f"SELECT 1 FROM {schema.studies.name} WHERE name = ?", (self.study,)):
                raise errors.damaged(self.location, "its header is missing")
            answer = work()
            if self.execute("PRAGMA quick_check(1)")[0][0] != "ok":
                raise errors.damaged(self.location, "its pages are inconsistent")
            self.execute("COMMIT")
            return answer

        if self._is_vacant():
            raise errors.missing(self.location)
        if not self._is_ours():
            raise RefusedError(f"{self.location} is not a kernelbandits study, or its first bytes are damaged.")
        writable = os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)
        # A writable connection would fold a leftover log into the file even if the study is then refused.
        self._mode = "rw" if writable and not self._has("-wal") else "ro"
        answer = self.read(check)
        self._mode = "rw" if writable else "ro"
        return answer

    def insert(self, rows: list[EventRow]) -> None:
        self.execute(f"INSERT INTO {schema.events.name} VALUES (?, ?, ?, ?)", rows)

    def disconnect(self) -> None:
        super().disconnect()
        self._locks.close()

    def _abandon(self) -> None:
        super()._abandon()
        self._locks.abandon()
