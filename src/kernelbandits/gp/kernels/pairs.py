"""How the points of one set differ from each other, for a fit that tries many parameters of a `Mixed` kernel on it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from kernelbandits._numeric import CATEGORY_SQUARE, Bools, Floats, Ints

INPUTS_AT_ONCE = 32  # bounds the memory of differences that are not kept


class Pairs:
    """The unordered pairs of some points, each point with itself among them.

    In each input, a pair has a squared difference, and an *unlikeness*: one less the correlation of the main effect.
    That is 2|x − x′| within a number's range, and 1 for different categories.

    Attributes:
        places: The pair that each entry of the kernel's matrix is for.
    """

    def __init__(self, X: Floats, is_category: Bools, room: int) -> None:
        """The differences are kept if there is `room` for so many, and otherwise worked out again each time."""
        self._columns = X.T[: len(is_category)].copy()
        self._is_category = is_category
        self._first, self._second, self.places = _pairs_among(len(X))
        self._kept = list(self._differences()) if len(is_category) * len(self._first) <= room else None

    def over_inputs(self, of_squares: Floats, of_unlikeness: Floats) -> tuple[Floats, Floats]:
        """Each pair's sum of squares and of unlikeness, given a weight for each input in either sum."""
        sums = np.zeros(len(self._first)), np.zeros(len(self._first))
        for some, squares, unlikeness in self._parts():
            sums = sums[0] + of_squares[some] @ squares, sums[1] + of_unlikeness[some] @ unlikeness
        return sums

    def over_pairs(self, of_squares: Floats, of_unlikeness: Floats) -> tuple[Floats, Floats]:
        """Each input's sum of squares and of unlikeness, given a weight for each pair in either sum."""
        sums = np.empty(len(self._columns)), np.empty(len(self._columns))
        for some, squares, unlikeness in self._parts():
            sums[0][some], sums[1][some] = squares @ of_squares, unlikeness @ of_unlikeness
        return sums

    def _parts(self) -> Iterable[tuple[slice, Floats, Floats]]:
        return self._kept or self._differences()

    def _differences(self) -> Iterator[tuple[slice, Floats, Floats]]:
        for start in range(0, len(self._columns), INPUTS_AT_ONCE):
            some = slice(start, start + INPUTS_AT_ONCE)
            squares = self._apart(self._columns[some]) ** 2
            unlikeness = np.abs(self._apart(2 * self._columns[some].clip(0.0, 1.0)))
            if (is_category := self._is_category[some]).any():
                unlikeness[is_category] = squares[is_category] > 0
                squares[is_category] = CATEGORY_SQUARE * unlikeness[is_category]
            yield some, squares, unlikeness

    def _apart(self, columns: Floats) -> Floats:
        return columns.take(self._first, axis=1) - columns.take(self._second, axis=1)


@lru_cache(4)  # the pieces of one fit have two or three sizes
def _pairs_among(count: int) -> tuple[Ints, Ints, Ints]:
    """The first point of each pair, the second, and `Pairs.places`."""
    first, second = np.nonzero(np.tri(count, dtype=bool))
    places = np.empty((count, count), dtype=np.int64)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places
