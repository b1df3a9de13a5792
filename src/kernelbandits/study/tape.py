"""The events of a study that has no storage."""

import pickle
from collections.abc import Iterator

from kernelbandits.study.history import Event

BLOCK = 128  # events that are packed together, to a fifth of their size, before the garbage collector meets them


class Tape:
    """Every change is one operation on a list, so an interrupt cannot leave half of it.

    Blocks are packed by pickle, which is several times as fast as JSON. They never come from a file.
    """

    def __init__(self) -> None:
        self._blocks: list[bytes | list[Event]] = [[]]  # all but the last are packed

    def extend(self, events: list[Event]) -> None:
        recent: list[Event] = self._blocks[-1]  # type: ignore[assignment]
        recent += events
        if len(recent) >= BLOCK:
            self._blocks[-1:] = [pickle.dumps(recent), []]

    def __iter__(self) -> Iterator[Event]:
        for block in self._blocks:
            yield from pickle.loads(block) if isinstance(block, bytes) else block
