"""The events of a study that has no storage."""

import json
from collections.abc import Iterator

from kernelbandits.study.history import Event

BLOCK = 1024  # events that are packed together; as text they take a sixth of the memory


class Tape:
    """Every change is one operation on a list, so an interrupt cannot leave half of it."""

    def __init__(self) -> None:
        self._blocks: list[str | list[Event]] = [[]]  # all but the last are packed

    def extend(self, events: list[Event]) -> None:
        recent: list[Event] = self._blocks[-1]  # type: ignore[assignment]
        recent += events
        if len(recent) >= BLOCK:
            self._blocks[-1:] = [json.dumps(recent, ensure_ascii=False, separators=(",", ":")), []]

    def __iter__(self) -> Iterator[Event]:
        for block in self._blocks:
            yield from json.loads(block) if isinstance(block, str) else block
