"""How far apart points are, whatever the units of their inputs."""

import numpy as np

from kernelbandits._distances import squared_distances
from kernelbandits._numeric import CATEGORY_SQUARE, Floats, Ints
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.space import Space
from kernelbandits.spaces.used import UsedPoints

MAX_TRIED = 4096  # points; among more, the nearest takes longer to find than a round should
ROWS_AT_ONCE = 1024  # bounds the memory of the distances
DIGITS = 9  # of a distance, so that rounding does not break ties


def distances(space: Space, codes: Floats, others: Floats) -> Floats:
    """Between each row of `codes` and each of `others`, with every number running from 0 to 1."""
    is_category = space.is_category
    left, right = space.unit_or_code(codes), space.unit_or_code(others)
    squares = squared_distances(left[:, ~is_category], right[:, ~is_category])
    for i in is_category.nonzero()[0]:
        squares += CATEGORY_SQUARE * (left[:, i, None] != right[:, i])
    return np.sqrt(squares)


def nearest_distances(space: Space, codes: Floats, others: Floats) -> Floats:
    """From each row of `codes` to the nearest of `others`; infinite if there are none."""
    parts = (codes[start : start + ROWS_AT_ONCE] for start in range(0, len(codes), ROWS_AT_ONCE))
    nearest = [distances(space, part, others).min(axis=1, initial=np.inf) for part in parts]
    return np.concatenate(nearest).round(DIGITS)


class Gaps:
    """Distances from the nearest point tried. Those of listed arms are kept from one call to the next."""

    def __init__(self, used: UsedPoints) -> None:
        self._used = used
        self._tried = np.empty((0, len(used.space.columns)))
        self._of_arms: Floats

    def of(self, points: Points) -> tuple[Floats, Ints]:
        """Each point's gap, and its count of trials. On a box that is not listed, that is 1 for any point tried."""
        space = self._used.space
        actions = self._used.actions.with_trials()[-MAX_TRIED:]
        tried = self._used.actions.points(actions)
        if space.rows is None:
            gaps = nearest_distances(space, points.codes, tried.codes)
            return gaps, (gaps == 0).astype(np.int64)
        trials = np.zeros(len(space.rows) + 1, dtype=np.int64)  # the last is for NO_ARM
        trials[tried.arms] = np.asarray(self._used.actions.trials)[actions]
        if len(points.among or points) < len(space.rows):
            return nearest_distances(space, points.codes, tried.codes), trials[points.arms]
        return self.of_arms(tried.codes)[points.arms], trials[points.arms]

    def of_arms(self, tried: Floats) -> Floats:
        """If `tried` starts with the rows of the last call, only the rest are compared with the arms."""
        space = self._used.space
        assert space.rows is not None
        known = len(self._tried)
        if not known or not np.array_equal(tried[:known], self._tried):
            self._of_arms = nearest_distances(space, space.rows, tried)
        elif len(tried) > known:
            self._of_arms = np.minimum(self._of_arms, nearest_distances(space, space.rows, tried[known:]))
        self._tried = tried
        return self._of_arms
