"""Rows of numbers, each of which is held once, and numbered in the order in which they first came."""

from typing import Any

import numpy as np

from kernelbandits._columns import Columns
from kernelbandits._numeric import Floats, Ints, row_keys

Row = tuple[float, ...]


class DistinctRows(Columns):
    """Gives each row its number. A subclass may have further columns, with a cell for each row.

    Rows that came one by one are found through a dict. Those that came many at once are found by bisection, which takes
    longer, but needs far less memory. It compares bytes, so the rows that are added must hold no −0.
    """

    cells: "memoryview[float]"

    def __init__(self, width: int, **blanks: Any) -> None:
        super().__init__(cells=[0.0] * width, **blanks)
        self.width = width
        self._sorted = np.empty(0, dtype=np.int64)  # the numbers as of the last `numbers_of`, by their rows' bytes
        self._later: dict[Row, int] = {}  # the numbers of the rows that have come since

    @property
    def matrix(self) -> Floats:
        return np.asarray(self.cells).reshape(-1, self.width)[: self.size]

    def row(self, number: int) -> Row:
        return tuple(self.cells[number * self.width : (number + 1) * self.width])

    def find(self, row: Row) -> int | None:
        number = self._later.get(row)
        if number is None and len(self._sorted):
            keys = row_keys(self.matrix[: len(self._sorted)])
            place = keys.searchsorted(row_keys(np.array([row]) + 0.0), sorter=self._sorted).item()
            if place < len(keys) and self.row(self._sorted.item(place)) == row:
                return self._sorted.item(place)
        return number

    def number_of(self, row: Row) -> int:
        """The row is added if it is new."""
        number = self.find(row)
        if number is None:
            number = self._later[row] = self.size
            if number == self.room:
                self.grow()
            np.asarray(self.cells)[number * self.width : (number + 1) * self.width] = row
            self.size = number + 1
        return number

    def numbers_of(self, rows: Floats) -> Ints:
        """`number_of` each row in turn."""
        known = self.size
        rows = np.concatenate([self.matrix, rows])
        _, firsts, places = np.unique(row_keys(rows), return_index=True, return_inverse=True)
        is_first = np.zeros(len(rows), dtype=bool)
        is_first[firsts] = True
        numbers: Ints = (np.cumsum(is_first) - 1)[firsts]
        self.reserve(len(firsts))
        np.asarray(self.cells)[known * self.width : len(firsts) * self.width] = rows[known:][is_first[known:]].ravel()
        self.size, self._sorted, self._later = len(firsts), numbers, {}
        return numbers[places[known:]]
