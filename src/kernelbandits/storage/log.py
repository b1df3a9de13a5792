"""The checksummed sequence of one study's events.

Events never change and are committed together with the head that counts them, so reading the head and then the
events below it gives a consistent snapshot without a transaction.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self
from zlib import crc32

from . import codec, errors, schema
from .checkpoints import Checkpoints
from .codec import Event
from .database import Database

_CHUNK = 50_000  # events per statement, which bounds memory and the size of a joined value


class Head(NamedTuple):
    """The count of events, the running checksum after the last, and the sum of the checksums after each."""

    length: int
    crc: int
    crc_sum: int


class Log:
    """`known` is the latest head that this process has seen, which a later one must continue; `format` likewise."""

    def __init__(self, database: Database, study_id: int, header: bytes, format: int) -> None:
        self.database = database
        self.format = format
        self._id = study_id
        self._seed = crc32(header)
        self.known = Head(0, self._seed, 0)
        self.header: dict[str, Any] = codec.decode(header)
        if not isinstance(self.header, dict):
            raise self._damaged("its header is not a JSON object")

    @classmethod
    def create(cls, database: Database, header: bytes, events: list[Event], format: int = schema.FORMAT) -> Self:
        study_id = secrets.randbits(63)
        log = cls(database, study_id, header, format)

        def fill() -> Head:
            if database.execute(schema.GET_FORMAT, (database.study,)):
                raise errors.exists(database.location)
            database.execute(schema.ADD_STUDY, (database.study, format, study_id, log._seed, header))
            database.execute(schema.ADD_HEAD, (*log.known, study_id))
            database.note_change(study_id, 0)
            return log.append(events, log.known)

        log.known = database.create(fill)
        return log

    @classmethod
    def open(cls, database: Database, trusted_version: str | None) -> "Log":
        def check() -> Log:
            format = read_format(database)
            rows = database.execute(schema.GET_STUDY, (database.study,))
            study_id, crc, header = rows[0] if rows else (None, None, None)
            if not isinstance(study_id, int) or not isinstance(header, bytes) or crc32(header) != crc:
                raise errors.damaged(database.location, "its header fails its checksum")
            log = cls(database, study_id, header, format)
            if not (trusted_version and log.checkpoints.length(trusted_version)):
                log.audit()
            return log

        return database.open(check)

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.database, self._id, self._crc_before)

    @property
    def identity(self) -> str:
        return f"{self._id} {self.database.name}"

    def head(self, *, lock: bool = False) -> Head:
        rows = self.database.execute(self.database.lock_head if lock else schema.GET_HEAD, (self._id,))
        if not rows:
            raise errors.replaced(self.database.location)
        head, known = self._as_head(rows[0]), self.known
        if head != known and (head.length <= known.length or self._crc_before(known.length) != known.crc):
            raise errors.replaced(self.database.location)
        self.known = head
        return head

    def read(self, start: int, head: Head) -> list[Event]:
        events: list[Event] = []
        if start < head.length:
            for count, bodies in self._chunks(start, head):
                chunk = codec.decode(b"[%b]" % bodies)
                if chunk is None or len(chunk) != count or set(map(type, chunk)) != {list}:
                    raise self._damaged("an event is not a JSON array")
                events += chunk
        return events

    def append(self, events: Iterable[Event], head: Head) -> Head:
        """Return the new head."""
        length, crc, crc_sum = head
        bodies = (codec.encode(event, list) for event in events)
        while chunk := list(islice(bodies, _CHUNK)):
            rows = []
            for body in chunk:
                crc = crc32(body + b",", crc)
                rows.append((self._id, length, crc, body))
                length += 1
                crc_sum += crc
            self.database.insert(rows)
        if length > head.length:
            self.database.execute(schema.SET_HEAD, (length, crc, crc_sum, self._id))
            self.database.note_change(self._id, length)
        return Head(length, crc, crc_sum)

    def upgrade(self) -> None:
        """Mark the study as being of this release's format, so that earlier ones refuse to open it."""
        self.database.execute(schema.SET_FORMAT, (schema.FORMAT, self._id))

    def _crc_before(self, seq: int) -> int:
        if not seq:
            return self._seed
        rows = self.database.execute(schema.GET_CRC, (self._id, seq - 1))
        if not rows or not isinstance(crc := rows[0][0], int):
            raise self._damaged(f"event {seq - 1} is missing")
        return crc

    def _chunks(self, start: int, head: Head) -> Iterator[tuple[int, bytes]]:
        """Yield counts and comma-joined bodies. The checksum is compared once all have been taken."""
        crc = self._crc_before(start)
        for first in range(start, head.length, _CHUNK):
            stop = min(first + _CHUNK, head.length)
            [(count, bodies)] = self.database.execute(self.database.get_range, (self._id, first, stop))
            if count != stop - first or not bodies:
                raise self._damaged(f"some of events {first} to {stop - 1} are missing")
            crc = crc32(b",", crc32(bodies, crc))
            yield count, bodies
        if crc != head.crc:
            raise self._damaged("its events fail their checksum")

    def audit(self) -> None:
        rows = self.database.execute(schema.AUDIT, (self._id,) * 3)
        if not rows:
            raise self._damaged("its count of events is missing")
        *values, count, crc_sum = rows[0]
        head = self._as_head(values)
        if count != head.length:
            raise self._damaged(f"it holds {count} events instead of {head.length}")
        if crc_sum != head.crc_sum:
            raise self._damaged("its checksums have changed")
        for _ in self._chunks(0, head):
            pass
        self.database.check_pages()

    def _as_head(self, values: Sequence[Any]) -> Head:
        if not all(isinstance(value, int) and value >= 0 for value in values):
            raise self._damaged("its count of events is unreadable")
        return Head(*values)

    def _damaged(self, detail: str) -> errors.RefusedError:
        return errors.damaged(self.database.location, detail)


def read_format(database: Database) -> int:
    rows = database.execute(schema.GET_FORMAT, (database.study,))
    if not rows:
        raise errors.missing(database.location)
    version = rows[0][0]
    if not isinstance(version, int) or version < 1:
        raise errors.damaged(database.location, "its format version is unreadable")
    if version > schema.FORMAT:
        raise errors.RefusedError(
            f"The study at {database.location} has format {version}, newer than format {schema.FORMAT} "
            "that this release reads. Upgrade kernelbandits."
        )
    return version
