"""How the points of one set differ from each other, for a fit that tries many parameters of a `Mixed` kernel on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._distances import pair_differences, pairs_among
from kernelbandits._numeric import CATEGORY_SQUARE, Bools, Floats

INPUTS_AT_ONCE = 32  # bounds the memory of differences that are not kept


@dataclass
class Room:
    """How many more `differences` may be kept. The pieces of a fit share it, and the first to be evaluated get it."""

    differences: int


class Pairs:
    """The unordered pairs of some points, each point with itself among them.

    In each input, a pair has a squared difference, and an *unlikeness*: one less the correlation of the main effect.
    That is 2|x − x′| within a number's range, and 1 for different categories.

    Attributes:
        places: The pair that each entry of the kernel's matrix is for.
    """

    def __init__(self, X: Floats, is_category: Bools, room: Room) -> None:
        """The differences are kept if there is `room` when they are first used, or else worked out again each time."""
        self._columns = X.T[: len(is_category)].copy()
        self._is_category = is_category
        self._room = room
        first, _, self.places = pairs_among(len(X))
        self._count = len(first)

    def over_inputs(self, of_squares: Floats, of_unlikeness: Floats) -> tuple[Floats, Floats]:
        """Each pair's sum of squares and of unlikeness, given a weight for each input in either sum."""
        sums = np.zeros(self._count), np.zeros(self._count)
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

    @cached_property
    def _kept(self) -> list[tuple[slice, Floats, Floats]] | None:
        if (needed := len(self._columns) * self._count) > self._room.differences:
            return None
        self._room.differences -= needed
        return list(self._differences())

    def _differences(self) -> Iterator[tuple[slice, Floats, Floats]]:
        for start in range(0, len(self._columns), INPUTS_AT_ONCE):
            some = slice(start, start + INPUTS_AT_ONCE)
            squares = pair_differences(self._columns[some])
            squares *= squares
            unlikeness = pair_differences(2 * self._columns[some].clip(0.0, 1.0))
            np.abs(unlikeness, out=unlikeness)
            if (is_category := self._is_category[some]).any():
                unlikeness[is_category] = squares[is_category] > 0
                squares[is_category] = CATEGORY_SQUARE * unlikeness[is_category]
            yield some, squares, unlikeness
