"""A study's journal, whichever database holds it."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import codec, errors
from .checkpoints import Checkpoint
from .codec import Event
from .database import Database
from .location import redact, resolve
from .log import Head, Log, read_format
from .postgres import Postgres
from .schema import FORMAT
from .sqlite import SQLite

T = TypeVar("T")


class Journal:
    """A study's header and its append-only sequence of events, which are JSON arrays.

    Get one from `create` or `open`. It keeps no cursor. Threads may share it if they take turns.

    Attributes:
        header: The JSON object given to `create`.
        location: Where the study is, without any password.
        format: The version of the format that it had when it was opened.
    """

    def __init__(self, log: Log) -> None:
        self.header: dict[str, Any] = log.header
        self.location: str = log.database.location
        self.format: int = log.format
        self._log: Log | None = log

    @classmethod
    def create(cls, location: str | os.PathLike[str], header: dict[str, Any], events: Iterable[Event] = ()) -> Journal:
        """Start a study atomically. An existing study or non-empty file is refused."""
        encoded = codec.encode(header, dict)
        return cls(Log.create(_database(location), encoded, list(events)))

    @classmethod
    def open(cls, location: str | os.PathLike[str], *, trusted_version: str | None = None) -> Journal:
        """Open a study and verify all of it. What is newer, foreign or damaged is refused and left untouched.

        If it has a checkpoint of the `trusted_version`, events are verified only as they are read.
        """
        return cls(Log.open(_database(location), trusted_version))

    def checkpoint(self, version: str) -> Checkpoint | None:
        """The latest, unless it is damaged or of another version."""
        log = self._open_log()
        return log.database.read(lambda: log.checkpoints.read(version))

    def checkpoint_length(self, version: str) -> int:
        """The count of events that the latest stands for; 0 unless it is of this version."""
        log = self._open_log()
        return log.database.read(lambda: log.checkpoints.length(version))

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        log = self._open_log()

        def replace() -> None:
            log.head(lock=True)
            log.checkpoints.write(checkpoint)

        log.database.write(replace)

    def read(self, start: int) -> list[Event]:
        """Return the events numbered `start` and later, counting from 0, as of one moment."""
        log, start = self._open_log(), _position(start)
        return log.database.read(lambda: log.read(start, log.head()))

    def write(self, start: int, decide: Callable[[list[Event]], Iterable[Event]]) -> int:
        """Under the study's lock, pass `read(start)` to `decide` and durably append all that it returns, or nothing.

        Gives the count of events appended.
        An exception from `decide` propagates unchanged. After ConnectionLostError nothing was stored. After another
        StorageError or an interrupt during the commit itself, the next `read` or `write` shows whether it was.
        A study of an older format is marked as being of this one, in the same commit as the first events appended.
        """
        log, start = self._open_log(), _position(start)

        def append() -> tuple[Head, Head]:
            head = log.head(lock=True)
            if start > head.length:
                raise errors.damaged(self.location, f"it holds {head.length} events, but {start} were read earlier")
            new_head = log.append(decide(log.read(start, head)), head)
            if new_head != head and log.format < FORMAT:
                log.upgrade()
            return head, new_head

        before, log.known = log.database.write(append)
        if log.known != before:
            log.format = FORMAT
        return log.known.length - before.length

    def check_writable(self) -> None:
        """Raise StorageError if the study is read-only or its disk is full. The study is not changed."""
        self._open_log().database.check_writable()

    def abort(self) -> None:
        """Make every write that has not begun its commit fail, now and later. Any thread may call it."""
        self._open_log().database.aborted.set()

    @property
    def identity(self) -> str:
        """A text that is the same however the location is spelt, and differs for a copy or a new study in its place."""
        return self._open_log().identity

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt`, which reads or writes this journal, while the server cannot be reached."""
        return self._open_log().database.patiently(attempt)

    def copy(self, location: str | os.PathLike[str]) -> None:
        """Make a new study of this one as of one moment, while others go on writing.

        The copy of a file has that file's permissions. The copy of a PostgreSQL study is for its owner alone.
        """
        log = self._open_log()
        source, target = log.database, _database(location, private=True)
        if isinstance(source, SQLite) and isinstance(target, SQLite):
            source.read(log.head)  # refuses a file that has become another study
            source.read(log.audit)
            source.read(lambda: source.copy_to(target))
        else:
            events = self.patiently(lambda: self.read(0))
            format = self.patiently(lambda: source.read(lambda: read_format(source)))  # afterwards, so it covers them
            Log.create(target, codec.encode(self.header, dict), events, format).database.close()

    def close(self) -> None:
        """Release the connection. Closing again does nothing."""
        log, self._log = self._log, None
        if log is not None:
            log.database.close()

    def __repr__(self) -> str:
        return f"<Journal {self.location!r}>"

    def _open_log(self) -> Log:
        if self._log is None:
            raise errors.RefusedError(f"The study at {self.location} is closed.")
        return self._log


def _position(start: int) -> int:
    if start < 0:
        raise ValueError(f"Events are numbered from 0, not from {start}.")
    return operator.index(start)


def _database(location: str | os.PathLike[str], *, private: bool = False) -> Database:
    target = resolve(location)
    if isinstance(target, str):
        return Postgres(target, redact(location))
    return SQLite(target, redact(location), private=private)
