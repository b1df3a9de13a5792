"""A study's checkpoint: bytes that stand for its first events, so that those need not be read. It is only a cache.

Its checksum goes on from that of the last of those events, so one that is damaged or of another history is ignored. So
is one of another version than the reader asks for.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from . import schema
from .database import Database
from .errors import RefusedError

PART_BYTES = 2**24  # in one row; both databases limit a value to a gigabyte


class Checkpoint(NamedTuple):
    """The `body` stands for the first `length` events."""

    length: int
    version: str
    body: bytes


class Checkpoints:
    """Of one study, which has one at most. `crc_before` gives the checksum after so many events."""

    def __init__(self, database: Database, study_id: int, crc_before: Callable[[int], int]) -> None:
        self._database = database
        self._id = study_id
        self._crc_before = crc_before

    def length(self, version: str) -> int:
        """0 if there is none of this version."""
        has_table = self._database.can_read(schema.CHECKPOINTS)
        rows = self._database.execute(schema.GET_CHECKPOINT_LENGTH, (self._id,)) if has_table else []
        return rows[0][0] if rows and isinstance(rows[0][0], int) and rows[0][1] == version else 0

    def read(self, version: str) -> Checkpoint | None:
        rows = self._database.execute(schema.GET_CHECKPOINT, (self._id, version)) if self.length(version) else []
        if not rows or not all(isinstance(part, bytes) for *_, part in rows):
            return None
        length, crc, _ = rows[0]
        body = b"".join(part for *_, part in rows)
        with suppress(RefusedError):  # as there is no such event
            if crc32(body, self._crc_before(length)) == crc:
                return Checkpoint(length, version, body)
        return None

    def write(self, checkpoint: Checkpoint) -> None:
        """In place of the last."""
        database, (length, version, body) = self._database, checkpoint
        database.add_checkpoints_table()
        database.execute(schema.DROP_CHECKPOINT, (self._id,))
        crc = crc32(body, self._crc_before(length))
        for start in range(0, len(body), PART_BYTES):
            row = self._id, start, length, version, crc, body[start : start + PART_BYTES]
            database.execute(schema.ADD_CHECKPOINT, row)
