"""How the points of one set differ from each other, for a fit that tries many parameters of a `Mixed` kernel on it."""

from collections.abc import Iterable, Iterator

import numpy as np

from kernelbandits._numeric import CATEGORY_SQUARE, Bools, Floats

INPUTS_AT_ONCE = 32  # the differences in more would take too much memory, so they are worked out again each time


class Pairs:
    """The unordered pairs of some points, each point with itself among them.

    In each input, a pair has a squared difference, and an *unlikeness*: one less the correlation of the main effect.

    Attributes:
        places: The pair that each entry of the kernel's matrix is for.
    """

    def __init__(self, X: Floats, is_category: Bools) -> None:
        self._columns = X.T[: len(is_category)].copy()
        self._is_category = is_category
        self._first, self._second = np.nonzero(np.tri(len(X), dtype=bool))
        self.places = np.empty((len(X), len(X)), dtype=np.int64)
        self.places[self._first, self._second] = self.places[self._second, self._first] = np.arange(len(self._first))
        self._kept = list(self._differences()) if len(is_category) <= INPUTS_AT_ONCE else None

    def over_inputs(self, of_squares: Floats, of_unlikeness: Floats) -> tuple[Floats, Floats]:
        """For each pair, both as weighted sums, given the weights of the inputs."""
        sums = np.zeros(len(self._first)), np.zeros(len(self._first))
        for some, squares, unlikeness in self._parts():
            sums = sums[0] + of_squares[some] @ squares, sums[1] + of_unlikeness[some] @ unlikeness
        return sums

    def over_pairs(self, of_squares: Floats, of_unlikeness: Floats) -> tuple[Floats, Floats]:
        """For each input, both as weighted sums, given the weights of the pairs."""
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
