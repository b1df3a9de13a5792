"""How far apart points are, whatever the units of their inputs."""

import numpy as np
from scipy.spatial.distance import cdist

from kernelbandits._numeric import CATEGORY_SQUARE, Floats
from kernelbandits.spaces.space import Space

MAX_TRIED = 4096  # points; among more, the nearest takes longer to find than a round should
ROWS_AT_ONCE = 1024  # bounds the memory of the distances
DIGITS = 9  # of a distance, so that rounding does not break ties


def distances(space: Space, codes: Floats, others: Floats) -> Floats:
    """Between each row of `codes` and each of `others`, with every number running from 0 to 1."""
    is_category = space.is_category
    left, right = space.unit_or_code(codes), space.unit_or_code(others)
    squares = cdist(left[:, ~is_category], right[:, ~is_category], "sqeuclidean")
    for i in is_category.nonzero()[0]:
        squares += CATEGORY_SQUARE * (left[:, i, None] != right[:, i])
    return np.sqrt(squares)  # type: ignore[no-any-return]


def nearest_distances(space: Space, codes: Floats, others: Floats) -> Floats:
    """From each row of `codes` to the nearest of `others`; infinite if there are none."""
    parts = (codes[start : start + ROWS_AT_ONCE] for start in range(0, len(codes), ROWS_AT_ONCE))
    nearest = [distances(space, part, others).min(axis=1, initial=np.inf) for part in parts]
    return np.concatenate(nearest).round(DIGITS)


class ArmGaps:
    """Each arm's distance from the nearest point tried, kept from one call to the next."""

    def __init__(self, space: Space) -> None:
        assert space.rows is not None
        self.space = space
        self._rows = space.rows
        self._tried = space.rows[:0]
        self._gaps = np.full(len(space.rows), np.inf)

    def given(self, tried: Floats) -> Floats:
        """If `tried` starts with the rows of the last call, only the rest are compared with the arms."""
        known = len(self._tried)
        if not np.array_equal(tried[:known], self._tried):
            self._gaps = nearest_distances(self.space, self._rows, tried)
        elif len(tried) > known:
            self._gaps = np.minimum(self._gaps, nearest_distances(self.space, self._rows, tried[known:]))
        self._tried = tried
        return self._gaps
