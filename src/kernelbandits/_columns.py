"""A table that grows by one row at a time, and is read as arrays."""

from typing import Any

import numpy as np

FIRST_ROOM = 16  # rows; the room doubles when it is full


class Columns:
    """Each column is an attribute. Rows beyond `size` hold the column's blank, so a new row needs only its other cells.

    A blank of None makes a list. Any other makes a memoryview of a NumPy array, since Python reads and writes one cell
    of that several times as fast. A blank that is a list gives each row several cells, one after the other.
    Growing leaves the old arrays as they were, so another thread may go on reading the rows that it knows of.
    """

    def __init__(self, **blanks: Any) -> None:
        self._blanks = blanks
        self.size = 0
        self.room = 0
        for name, blank in blanks.items():
            setattr(self, name, [] if blank is None else np.tile(blank, 0).data)

    def grow(self, least: int = 0) -> None:
        """Call this before adding a row if `size` has reached `room`, or before adding at `least` so many."""
        added = max(self.room, FIRST_ROOM, least)
        for name, blank in self._blanks.items():
            old = getattr(self, name)
            setattr(self, name, old + [None] * added if blank is None else np.append(old, np.tile(blank, added)).data)
        self.room += added

    def put(self, **columns: Any) -> None:
        """Set the first `size` cells of some numeric columns."""
        for name, cells in columns.items():
            np.asarray(getattr(self, name))[: self.size] = cells
