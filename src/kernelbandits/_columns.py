"""A table that grows by one row at a time, and is read as arrays."""

from typing import Any

import numpy as np

FIRST_ROOM = 16  # rows; the room doubles when it is full


class Columns:
    """Each column is an attribute. Rows beyond `size` hold the column's blank, so a new row needs only its other cells.

    A blank of None makes a list. Any other makes a memoryview of a NumPy array, since Python reads and writes one cell
    of that several times as fast. A blank that is a list of zeros gives each row so many cells.
    Growing leaves the old arrays as they were, so another thread may go on reading the rows that it knows of.
    """

    def __init__(self, **blanks: Any) -> None:
        self._blanks = blanks
        self.size = 0
        self.room = 0
        for name, blank in blanks.items():
            setattr(self, name, [] if blank is None else np.tile(blank, 0).data)

    def grow(self, least: int = 0) -> None:
        """Call this before adding a row if `size` has reached `room`. It adds room for at `least` so many."""
        added = max(self.room, FIRST_ROOM, least)
        for name, blank in self._blanks.items():
            old = getattr(self, name)
            setattr(self, name, old + [None] * added if blank is None else _lengthened(old, blank, added))
        self.room += added

    def reserve(self, size: int) -> None:
        """Make room for so many rows in all. Where that is many more, an eighth is spare, and not as many again."""
        if size > self.room:
            self.grow(size + size // 8 - self.room)

    def written(self, size: int) -> dict[str, Any]:
        """The first so many rows of each numeric column, unless they are all blank."""
        columns = {}
        for name, blank in self._blanks.items():
            if blank is not None:
                cells = np.asarray(getattr(self, name)[: size * np.size(blank)])
                if not np.array_equal(cells, np.broadcast_to(np.ravel(blank)[0], len(cells)), equal_nan=True):
                    columns[name] = cells
        return columns

    def put(self, rows: slice, **columns: Any) -> None:
        """Set some rows of some numeric columns."""
        for name, cells in columns.items():
            np.asarray(getattr(self, name))[rows] = cells


def _lengthened(column: memoryview, blank: Any, added: int) -> memoryview:
    longer = np.zeros(len(column) + added * np.size(blank), np.asarray(blank).dtype)
    longer[: len(column)] = column
    if np.any(blank):  # zeros take no memory until they are written
        longer[len(column) :] = blank
    return longer.data
