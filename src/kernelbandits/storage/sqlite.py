"""A study in a SQLite file, which holds every committed event itself.

A write-ahead log commits faster, but it keeps the latest events in a second file and relies on a lock that the process
loses when it so much as copies the study. So a rollback journal is used, and no lock is held between calls. A study
that still has a write-ahead log gives it up at its next write.
"""

import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from kernelbandits import _files

from . import errors, schema
from .database import Database, EventRow, Rows, T
from .errors import RefusedError, StorageError
from .locks import FileLocks

APPLICATION_ID = int.from_bytes(b"KBnd")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
# EXTRA also flushes the journal's removal, which is the commit. Without spilling, pages change only then.
_SETTINGS = "PRAGMA synchronous=EXTRA; PRAGMA fullfsync=ON; PRAGMA cache_spill=OFF"
_BUSY_SECONDS = 0.1  # short waits, which `_run` repeats, let Ctrl-C through and keep old waiters as eager as new ones
_USUAL_MODE = 0o644  # as SQLite makes a file, before the umask
_PROBE_BYTES = 2**16  # 16 pages: more than the journal and the new pages of an ordinary commit


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


def _is_busy(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def file_uri(path: PurePath) -> str:
    """SQLite refuses a host in the URI, so the server of a Windows share goes into the path."""
    rest = path.as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"


def probe(folder: Path, size: int = 0) -> None:
    """Raise OSError unless a file of some size in this folder could take a commit."""
    with tempfile.TemporaryFile(dir=folder) as file:
        if sys.platform == "linux":  # where skipping costs no space, a limit on a file's size is found too
            file.seek(size)
        file.write(os.urandom(_PROBE_BYTES))


class _Connection(sqlite3.Connection):
    """It has one cursor, which it closes with itself. So its locks are freed even if a traceback refers to that."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.only_cursor = self.cursor()

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.only_cursor.close()
            self.rollback()
        super().close()


class SQLite(Database):
    """A study in a file of its own. If it is `private`, `create` makes the file for its owner alone."""

    get_range = schema.get_range("CAST(group_concat(body, ',') AS BLOB)")  # in key order; the checksum confirms it
    lock_head = schema.GET_HEAD  # a writer has locked the whole file

    def __init__(self, path: Path, location: str, *, private: bool = False) -> None:
        super().__init__(location, "default", sqlite3.Error)
        self._path = path
        self._name, self._folder = str(path), str(path.parent)  # for the checks of every call; a Path is slow
        self._is_private = private
        self._mode = "rw"
        self._is_verified = False
        self._inode: int | None = None
        self._unlocked_at: tuple[int, int] | None = None  # the file's `_stamp`, if the connection takes no locks
        self._locks = FileLocks(path, location)

    @property
    def name(self) -> str:
        return self._name

    def _connect(self) -> sqlite3.Connection:
        stamp = self._stamp()
        unlocked = self._unlocked_options() if self._mode == "ro" else ""
        self._unlocked_at = stamp if unlocked else None
        connection = sqlite3.connect(
            f"{file_uri(self._path)}?mode={self._mode}{unlocked}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )
        try:
            # In exclusive mode, the index of a write-ahead log is kept in memory and needs no file.
            connection.executescript("PRAGMA locking_mode=EXCLUSIVE" if unlocked else _SETTINGS)
            self._inode = self._stat_inode()
        except BaseException:
            connection.close()
            raise
        return connection

    def _unlocked_options(self) -> str:
        """URI options for the only studies that are read without locks: those in WAL mode that nobody has open.

        SQLite locks these in a second file, which a reader without write access either cannot make or cannot remove.
        """
        if not self._has("-wal"):
            return "&immutable=1" if not self._has("-journal") and self._is_in_wal_mode() else ""
        return "" if self._has("-shm") or os.access(self._path.parent, os.W_OK) else "&vfs=unix-none"

    def _is_in_wal_mode(self) -> bool:
        """SQLite refuses such a file under `nolock`. Reading its header here would cost the process its POSIX locks."""
        with closing(sqlite3.connect(f"{file_uri(self._path)}?mode=ro&nolock=1", uri=True)) as connection:
            try:
                connection.execute("PRAGMA application_id")
            except sqlite3.Error as error:
                return _code(error) == sqlite3.SQLITE_CANTOPEN
        return False

    def _stamp(self) -> tuple[int, int]:
        """Changes when the file is written to."""
        with suppress(OSError):
            status = self._path.stat()
            return status.st_mtime_ns, status.st_size
        return 0, 0

    def _driver(self) -> sqlite3.Connection:
        self.execute("SELECT 1")  # connects
        return self._connection  # type: ignore[no-any-return]

    def _run(self, statement: str, parameters: Sequence[Any]) -> Rows:
        return self.when_unlocked(  # type: ignore[no-any-return]
            lambda: self._connected().only_cursor.execute(statement, parameters).fetchall(), _is_busy
        )

    def _explain(self, error: BaseException) -> StorageError:
        if _code(error) in _DAMAGE:
            return errors.damaged(self.location, str(error))
        hint = " Is the disk full?" if _code(error) == sqlite3.SQLITE_IOERR else ""
        return StorageError(f"Cannot use the study at {self.location}: {error}.{hint}")

    def _has(self, suffix: str) -> bool:
        return os.access(self._name + suffix, os.F_OK)

    def _stat_inode(self) -> int | None:
        try:
            return os.stat(self._name).st_ino
        except OSError:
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
        """A read that could take no lock is repeated if the file changed meanwhile."""
        while True:
            self._follow_path()
            self._lock(self._locks.read)
            try:
                answer = work()
            except StorageError:
                if self._unlocked_at in (None, self._stamp()):
                    raise
            else:
                if self._unlocked_at in (None, self._stamp()):
                    self._let_go()
                    return answer
            self.disconnect()

    def _writing(self, work: Callable[[], T]) -> T:
        self._follow_path()
        self._lock(self._locks.write)
        self._give_up_log()
        self.execute("BEGIN IMMEDIATE")
        answer = work()
        self._lock(self._locks.commit)
        self.execute("COMMIT")
        self._let_go()
        return answer

    def _lock(self, take: Callable[[], None]) -> None:
        self.when_unlocked(take, lambda error: isinstance(error, BlockingIOError))

    def _follow_path(self) -> None:
        """Use the file that is at the path now, with the access that it allows. The log checks which study it is."""
        inode = self._stat_inode()
        if inode is None:
            raise StorageError(f"The study at {self.location} was moved or deleted while it was open.")
        # A writable connection would fold a leftover log into the file even if the study is then refused.
        mode = "rw" if self._is_writable() and (self._is_verified or not self._has("-wal")) else "ro"
        if (inode, mode) != (self._inode, self._mode):
            self.disconnect()
            self._mode = mode

    def _is_writable(self) -> bool:
        return os.access(self._name, os.W_OK) and os.access(self._folder, os.W_OK)

    def check_writable(self) -> None:
        if not self._is_writable():
            raise StorageError(f"Cannot write to the study at {self.location}: it or its folder is read-only.")
        with self._file_errors():
            probe(self._path.parent, self._path.stat().st_size)

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Cannot write to {self.location}: {error.strerror}.") from None

    def _give_up_log(self) -> None:
        if self._connection is None or self._has("-wal"):
            with suppress(sqlite3.Error):  # as when another program has it open; a later write tries again
                self._driver().execute("PRAGMA journal_mode=DELETE").fetchall()

    def _let_go(self) -> None:
        """A connection without locks would miss what others add, and one with a write-ahead log keeps its lock."""
        if self._unlocked_at or self._has("-wal"):
            self.disconnect()
        else:
            self._locks.release()

    def create(self, work: Callable[[], T]) -> T:
        def fill() -> T:
            self._claim()
            self.execute(f"PRAGMA application_id={APPLICATION_ID}")
            for statement in schema.create_tables("BLOB", "WITHOUT ROWID"):
                self.execute(statement)
            answer = work()
            self.execute("COMMIT")
            self._locks.release()
            return answer

        self._is_verified = True
        return self._alone(fill)

    def _claim(self) -> None:
        """Begin a transaction on a file that is new or empty, and keep all others out until the locks are released."""
        # A creator that was killed leaves a rollback journal, from which SQLite restores the empty file.
        if not self._is_vacant() and not (self._has("-journal") and self._is_ours()):
            raise errors.exists(self.location)
        if not os.path.isdir(self._path.parent):
            raise errors.StudyNotFoundError(f"Cannot create {self.location}: its folder does not exist.")
        with self._file_errors():
            takes_over = self._is_private and not _files.create_private(self._path)
            if not self._path.exists():
                self._path.touch(_USUAL_MODE)
        self._lock(self._locks.write)
        self._lock(self._locks.commit)
        self.execute("BEGIN EXCLUSIVE")
        if self.execute("SELECT 1 FROM sqlite_master"):
            raise errors.exists(self.location)
        if takes_over:
            if not _files.is_own(self._path.stat()):
                raise errors.exists(self.location)
            with self._file_errors():
                self._path.chmod(_files.PRIVATE)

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

        original = self._path.stat()
        with closing(target):
            target._alone(fill)
        _files.set_permissions(target._path, original.st_mode & 0o777, original.st_gid)

    def open(self, work: Callable[[], T]) -> T:
        def check() -> T:
            self.execute("BEGIN")
            if not self.execute("SELECT 1 FROM sqlite_master") and self._is_vacant():
                raise errors.missing(self.location)
            if not self.execute(schema.GET_FORMAT, (self.study,)):
                raise errors.damaged(self.location, "its header is missing")
            answer = work()
            self.execute("COMMIT")
            return answer

        if self._is_vacant():
            raise errors.missing(self.location)
        if not self._is_ours():
            raise RefusedError(f"{self.location} is not a kernelbandits study, or its first bytes are damaged.")
        answer = self.read(check)
        self._is_verified = True
        return answer

    def check_pages(self) -> None:
        if self.execute("PRAGMA quick_check(1)")[0][0] != "ok":
            raise errors.damaged(self.location, "its pages are inconsistent")

    def can_read(self, table: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)))

    def add_checkpoints_table(self) -> None:
        self.execute(schema.create_checkpoints("BLOB"))

    def insert(self, rows: list[EventRow]) -> None:
        self._explained(lambda: self._connected().only_cursor.executemany(schema.ADD_EVENT, rows))

    def disconnect(self) -> None:
        super().disconnect()
        self._unlocked_at = None
        self._locks.close()

    def _abandon(self) -> None:
        super()._abandon()
        self._locks.abandon()
