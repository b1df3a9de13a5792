"""Locks on a study's file that hold whatever else the process does with it.

SQLite uses POSIX locks, and a process loses those when it closes any descriptor of the file, as a thread that copies it
does. Another process could then undo a commit that is under way. Linux has locks that belong to one descriptor, and
these double SQLite's. Windows' locks already belong to one handle. Elsewhere nothing is added.
"""

import io
import os
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

from .database import LOCK_POLL_SECONDS, LOCK_TIMEOUT_SECONDS
from .errors import StorageError

# The bytes that are locked. SQLite's own lie at 2**30.
_WRITER = 0  # one writer at a time
_GATE = 1  # shut by a writer that waits for the readers, so that new ones cannot keep it waiting
_PAGES = 2  # shared by readers, and a writer's alone while it commits


class FileLocks:
    """Each lock is held until `release` or `close`, or until the process dies."""

    def __init__(self, path: Path, location: str) -> None:
        self._path = path
        self._location = location
        self._file: io.FileIO | None = None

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
        if self._file is not None:
            self.release()  # a child forked by C code may share the descriptor
        self.abandon()

    def abandon(self) -> None:
        """Close the descriptor, leaving its locks to any other process that shares it."""
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _set(self, byte: int, kind: str, length: int = 1) -> None:
        if sys.platform != "linux":
            return
        import fcntl

        request = struct.pack("hhqqq", getattr(fcntl, kind), os.SEEK_SET, byte, length, 0)  # a struct flock
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        with suppress(OSError):  # no such locks here, or a file that SQLite will refuse with a better message
            if self._file is None:
                self._file = io.FileIO(self._path, "r+" if os.access(self._path, os.W_OK) else "r")
            while time.monotonic() < deadline:
                try:
                    fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, request)
                    return
                except BlockingIOError:
                    time.sleep(LOCK_POLL_SECONDS)
            raise StorageError(f"Cannot use the study at {self._location}: it stayed locked for too long.")
