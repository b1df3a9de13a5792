"""A study in a SQLite file with a write-ahead log.

Only SQLite ever opens the file: closing any other descriptor of it would release this process's POSIX locks.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from . import errors, schema
from .database import Database, EventRow
from .errors import RefusedError, StorageError

APPLICATION_ID = int.from_bytes(b"KBnd")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


class SQLite(Database):
    begin = "BEGIN IMMEDIATE"
    get_range = schema.get_range("CAST(group_concat(body, ',') AS BLOB)")  # in key order; the checksum confirms it

    def __init__(self, path: Path, location: str) -> None:
        super().__init__("sqlite", location, "default")
        self._path = path
        self._mode = "rw"
        self._inode: int | None = None

    def _connect(self) -> sqlite3.Connection:
        # Reading without a log would make one, which a reader without write access cannot do or undo.
        immutable = self._mode == "ro" and not self._has("-wal")
        uri = f"{self._path.as_uri()}?mode={self._mode}&immutable={immutable:d}"
        # Short waits, repeated by `execute`, let Ctrl-C through and keep old waiters as eager as new ones.
        connection = sqlite3.connect(uri, uri=True, timeout=0.1, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA journal_size_limit=8388608")
            self._inode = self._stat_inode()
        except BaseException:
            connection.close()
            raise
        return connection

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
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
                connection.execute("PRAGMA writable_schema=ON")  # tolerates a file that is short, or still growing
                return bool(connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
        except sqlite3.Error:
            return False

    @contextmanager
    def creating(self) -> Iterator[None]:
        # A creator that was killed leaves a rollback journal, from which SQLite restores the empty file.
        if not self._is_vacant() and not (self._has("-journal") and self._is_ours()):
            raise errors.exists(self.location)
        if not os.path.isdir(self._path.parent):
            raise errors.StudyNotFoundError(f"Cannot create {self.location}: its folder does not exist.")
        self._mode = "rwc"
        with self.transaction():
            self._mode = "rw"
            if self.execute("SELECT 1 FROM sqlite_master"):
                raise errors.exists(self.location)
            self.execute(f"PRAGMA application_id={APPLICATION_ID}")
            self.create_tables()
            yield
        self._start_log()

    @contextmanager
    def opening(self) -> Iterator[None]:
        if self._is_vacant():
            raise errors.missing(self.location)
        if not self._is_ours():
            raise RefusedError(f"{self.location} is not a kernelbandits study, or its first bytes are damaged.")
        writable = os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)
        # A writable connection would fold a leftover log into the file even if the study is then refused.
        self._mode = "rw" if writable and not self._has("-wal") else "ro"
        with super().session():
            self.execute("BEGIN")
            if not self.execute("SELECT 1 FROM sqlite_master") and self._is_vacant():
                raise errors.missing(self.location)
            if not self.execute(f"SELECT 1 FROM {schema.studies.name} WHERE name = ?", (self.study,)):
                raise errors.damaged(self.location, "its header is missing")
            yield
            if self.execute("PRAGMA quick_check(1)")[0][0] != "ok":
                raise errors.damaged(self.location, "its pages are inconsistent")
            self.execute("COMMIT")
            if self._mode == "ro":
                self.disconnect()
        if writable:
            self._mode = "rw"
            self._start_log()

    def _start_log(self) -> None:
        with self.session():
            self.execute("PRAGMA journal_mode=WAL")

    @contextmanager
    def session(self) -> Iterator[None]:
        with super().session():
            if self._connection is not None and self._stat_inode() != self._inode:
                raise StorageError(f"The study at {self.location} was moved, deleted or replaced while it was open.")
            yield
            if self._mode == "ro":
                self.disconnect()  # an immutable connection would never see what others append

    def insert(self, rows: list[EventRow]) -> None:
        self.execute(f"INSERT INTO {schema.events.name} VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        if self._mode == "rw":
            with suppress(StorageError), self.session():
                self.execute("PRAGMA wal_checkpoint(FULL)")
        super().close()
