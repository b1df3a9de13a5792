"""Locks on a study's file that hold whatever else the process does with it.

SQLite uses POSIX locks, and a process loses those when it closes any descriptor of the file, as a thread that copies it
does. Another process could then undo a commit that is under way. Linux has locks that belong to one descriptor, and
these double SQLite's. Windows' locks already belong to one handle. Elsewhere nothing is added.
"""

import errno
import os
import struct
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .errors import StorageError

# The bytes that are locked. SQLite's own lie at 2**30.
_WRITER = 0  # one writer at a time
_GATE = 1  # shut by a writer that waits for the readers, so that new ones cannot keep it waiting
_PAGES = 2  # shared by readers, and a writer's alone while it commits

_READ_ONLY = "attempt to write a readonly database"  # as SQLite says of a read-only folder


class FileLocks:
    """Each lock is held until `release` or `close`, or until the process dies.

    A method raises BlockingIOError if another process holds a lock that it needs, and may then be called again.
    """

    def __init__(self, path: Path, location: str) -> None:
        self._path = path
        self._location = location
        self._descriptor: int | None = None
        self._close: Callable[[], None] = lambda: None

    def read(self) -> None:
        self._set(_GATE, "F_RDLCK", length=2)
        self._set(_GATE, "F_UNLCK")

    def write(self) -> None:
        self._set(_WRITER, "F_WRLCK")

    def commit(self) -> None:
        self._set(_GATE, "F_WRLCK")
        self._set(_PAGES, "F_WRLCK")

    def release(self) -> None:
        self._set(_WRITER, "F_UNLCK", length=3)

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(StorageError):
                self.release()  # a child forked by C code may share the descriptor
        self.abandon()

    def abandon(self) -> None:
        """Close the descriptor, leaving its locks to any other process that shares it."""
        self._descriptor = None
        self._close()

    def _open(self) -> int:
        descriptor = os.open(self._path, os.O_RDWR if os.access(self._path, os.W_OK) else os.O_RDONLY)
        self._close = weakref.finalize(self, os.close, descriptor)  # runs once, also for a study that is never closed
        self._close.atexit = False  # a handler at exit may still write
        self._descriptor = descriptor
        return descriptor

    def _set(self, byte: int, kind: str, length: int = 1) -> None:
        if sys.platform != "linux":
            return
        import fcntl

        request = struct.pack("hhqqq", getattr(fcntl, kind), os.SEEK_SET, byte, length, 0)  # a struct flock
        try:
            descriptor = self._open() if self._descriptor is None else self._descriptor
            with suppress(BlockingIOError, PermissionError):  # POSIX allows either for a lock that is held
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)
                return
        except OSError as error:
            is_read_only = error.errno == errno.EBADF  # a lock for writing needs a descriptor that can write
            cause = _READ_ONLY if is_read_only else f"it cannot be locked ({error.strerror})"
            raise StorageError(f"Cannot use the study at {self._location}: {cause}.") from None
        raise BlockingIOError
