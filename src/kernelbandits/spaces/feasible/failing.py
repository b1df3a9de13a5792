"""Where trials are given to failing: at some actions, and around clusters of points that have never had a result."""

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.distances import distances
from kernelbandits.spaces.points import NO_ARM, Points

FEW_ARMS = 64  # on so few, an arm is judged by its own failures only
ROWS_AT_ONCE = 4096  # bounds the memory of the distances

# Distances, with each input running from 0 to 1.
FARTHEST_REACH = 0.5  # of a cluster, where no sound point is nearer
MARGIN = 0.2  # within this of a cluster, a point must be …
MARGIN_RATIO = 4  # … so many times nearer to a sound point, or the search would creep along the edge of a failing area


class Failing:
    """Immutable.

    Args:
        space: The space.
        excluded: The actions whose own failures rule them out.
        doomed: Actions that have only failed. Those whose nearest neighbour is doomed too form the clusters.
        sound: Actions that have results.
    """

    def __init__(self, space: Arms | Box, excluded: Points, doomed: Points, sound: Points) -> None:
        self._space = space
        self._excluded = excluded
        self._clustered = self._sound = np.empty((0, 0))
        if len(doomed) > 1:
            apart = distances(space, doomed.codes, Points.join(doomed, sound).codes)
            np.fill_diagonal(apart, np.inf)
            self._clustered = doomed.codes[apart.argmin(axis=1) < len(doomed)]
            self._sound = sound.codes

    @cached_property
    def arms(self) -> Bools:
        """Which arms of a listed space to avoid."""
        rows = self._space.rows
        assert rows is not None
        avoided = self._near_a_cluster(rows) if len(rows) > FEW_ARMS else np.zeros(len(rows), dtype=bool)
        avoided[self._excluded.arms[self._excluded.arms != NO_ARM]] = True
        return avoided

    def covers(self, codes: Floats) -> Bools:
        """Which of these points of a box to avoid."""
        excluded = set(map(tuple, self._excluded.codes.tolist()))
        is_excluded = np.array([tuple(row) in excluded for row in codes.tolist()], dtype=bool)
        avoided = self._near_a_cluster(codes)
        avoided[is_excluded] = True
        return avoided

    def _near_a_cluster(self, codes: Floats) -> Bools:
        is_near = np.zeros(len(codes), dtype=bool)
        for start in range(0, len(codes), ROWS_AT_ONCE) if len(self._clustered) else ():
            part = slice(start, start + ROWS_AT_ONCE)
            to_failed = distances(self._space, codes[part], self._clustered).min(axis=1)
            to_sound = distances(self._space, codes[part], self._sound).min(axis=1, initial=FARTHEST_REACH)
            in_margin = (to_failed < MARGIN) & (to_failed < MARGIN_RATIO * to_sound)
            is_near[part] = (to_failed < to_sound) | in_margin
        return is_near
