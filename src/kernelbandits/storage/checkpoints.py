"""A study's checkpoint: bytes that stand for its first events, so that those need not be read. It is only a cache.

Its checksum goes on from that of the last of those events, so one that is damaged or of another history is ignored. So
is one that other code wrote, since that may have drawn other conclusions from the events.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from zlib import crc32

from kernelbandits._sources import package_digest

from . import schema
from .database import Database
from .errors import RefusedError

PART_BYTES = 2**24  # in one row; both databases limit a value to a gigabyte


class Checkpoint(NamedTuple):
    """The `body` stands for the first `length` events."""

    length: int
    body: bytes


@cache
def _version() -> str:
    return package_digest()


class Checkpoints:
    """Of one study, which has one at most. `crc_before` gives the checksum after so many events."""

    def __init__(self, database: Database, study_id: int, crc_before: Callable[[int], int]) -> None:
        self._database = database
        self._id = study_id
        self._crc_before = crc_before

    def length(self) -> int:
        """That of the one which this code could use; 0 if there is none."""
        has_table = self._database.can_read(schema.CHECKPOINTS)
        rows = self._database.execute(schema.GET_CHECKPOINT_LENGTH, (self._id,)) if has_table else []
        return rows[0][0] if rows and isinstance(rows[0][0], int) and rows[0][1] == _version() else 0

    def read(self) -> Checkpoint | None:
        rows = self._database.execute(schema.GET_CHECKPOINT, (self._id, _version())) if self.length() else []
        if not rows or not all(isinstance(part, bytes) for *_, part in rows):
            return None
        length, crc, _ = rows[0]
        body = b"".join(part for *_, part in rows)
        with suppress(RefusedError):  # as there is no such event
            if crc32(body, self._crc_before(length)) == crc:
                return Checkpoint(length, body)
        return None

    def write(self, checkpoint: Checkpoint) -> None:
        """In place of the last."""
        database, (length, body) = self._database, checkpoint
        database.add_checkpoints_table()
        database.execute(schema.DROP_CHECKPOINT, (self._id,))
        crc = crc32(body, self._crc_before(length))
        for start in range(0, len(body), PART_BYTES):
            row = self._id, start, length, _version(), crc, body[start : start + PART_BYTES]
            database.execute(schema.ADD_CHECKPOINT, row)
