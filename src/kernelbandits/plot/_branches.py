"""Where to hold the other parameters, when some that are drawn may be inactive."""

from collections.abc import Callable, Sequence

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, spaced
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.columns import MISSING

CANDIDATES = 500  # that are compared for one branch
SAMPLED = 4096  # points, among which a branch that has no result is sought


class Branches:
    """`centre` has the codes of the best point and `tried` those of the results. `worth` scores rows of codes."""

    def __init__(self, space: Arms | Box, centre: Floats, tried: Floats, worth: Callable[[Floats], Floats]) -> None:
        self._space, self._centre, self._tried, self._worth = space, centre, tried, worth
        self._anchors: dict[tuple[int, ...], Floats | None] = {}

    def anchor(self, columns: Sequence[int]) -> Floats | None:
        """A point at which all these columns are active, or None if none is found.

        It is the centre if that will do, and otherwise the best of those tried, or failing that of any.
        """
        if (key := tuple(columns)) not in self._anchors:
            self._anchors[key] = self._best_with(list(columns))
        return self._anchors[key]

    def moved(self, anchor: Floats, columns: Sequence[int], values: Floats) -> Floats:
        """An anchor with each row of these values. A parameter that becomes active has its value at its own anchor."""
        full = anchor.copy()
        for column in np.flatnonzero(anchor == MISSING).tolist():
            if (own := self.anchor([column])) is not None:
                full[column] = own[column]
        codes = np.tile(full, (len(values), 1))
        codes[:, list(columns)] = values
        return self._space.conditioned(codes)

    def _best_with(self, columns: list[int]) -> Floats | None:
        if MISSING not in self._centre[columns]:
            return self._centre
        for points in (self._tried, self._anywhere):
            if len(found := np.unique(points[(points[:, columns] != MISSING).all(axis=1)], axis=0)):
                found = found[spaced(len(found), CANDIDATES)]
                return found[self._worth(found).argmax()]  # type: ignore[no-any-return]
        return None

    @cached_property
    def _anywhere(self) -> Floats:
        space = self._space
        assert isinstance(space, Box)
        return space.sample(SAMPLED, np.random.default_rng(0)) if space.rows is None else space.rows
