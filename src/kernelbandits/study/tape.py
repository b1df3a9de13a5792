"""The events of a study that has no storage."""

import pickle
from collections.abc import Iterator
from typing import Any

from kernelbandits.ledger.events import Event

BLOCK = 128  # events that are packed together, to a fifth of their size, before the garbage collector meets them


class Tape:
    """Every change is one operation on a list, so an interrupt cannot leave half of it.

    Blocks are packed by pickle, which is several times as fast as JSON. They never come from a file.
    """

    def __init__(self) -> None:
        self._blocks: list[Any] = [[]]  # all but the last are packed

    def extend(self, events: list[Event]) -> None:
        recent = self._blocks[-1]
        recent += events
        if len(recent) >= BLOCK:
            plain = list(map(type, recent)), list(map(tuple, recent))  # which pickle takes without calling Python
            self._blocks[-1:] = [pickle.dumps(plain), []]

    def __iter__(self) -> Iterator[Event]:
        for block in self._blocks[:-1]:
            for kind, fields in zip(*pickle.loads(block), strict=True):
                yield kind(*fields)
        yield from self._blocks[-1]
