"""`max_step`: the points that lie within a share of each range of an *anchor*. Categories have none, and are free."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces import Arms, Box, Parameter
from kernelbandits.spaces.columns import Column, Numbers
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.proposals import Proposer

ROUNDING = 1e-12  # as a share, so that a step of just the length allowed is taken


@dataclass(frozen=True)
class StepLimit:
    """There is at least one anchor. `by_levels` lets an input with few values move to the next, however far that is."""

    space: Arms | Box
    anchors: Points
    step: float
    by_levels: bool = False

    def holds(self, points: Points) -> Bools:
        return self.covers(self.distances(points))

    def covers(self, distances: Floats) -> Bools:
        return distances <= self.step * (1 + ROUNDING)

    def distances(self, points: Points) -> Floats:
        """From the nearest anchor, in the input that differs most."""
        return self._tree.query(self._places(points.codes), p=np.inf)[0]  # type: ignore[no-any-return]

    def steer(self, proposals: Proposer) -> Proposer:
        return _Stepping(proposals, self)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._places(self.anchors.codes), balanced_tree=False)

    def _places(self, codes: Floats) -> Floats:
        """As shares of the ranges themselves; `unit` would add margins, and go by rank."""
        places, codes = np.zeros(codes.shape), self.space.filled(codes)
        for index, column in enumerate(self.space.columns.values()):
            if column.categories:
                continue
            levels = _levels_of(column, most=round(1 / self.step))
            if self.by_levels and levels is not None:
                places[:, index] = np.interp(codes[:, index], levels, self.step * np.arange(len(levels)))
            else:
                low, high = column.features(np.array(column.ends if isinstance(column, Numbers) else column.ends()))  # type: ignore[attr-defined]
                places[:, index] = (column.features(codes[:, index]) - low) / (high - low or 1.0)
        return places


def _levels_of(column: Column, most: int) -> Floats | None:
    """A number's values, if there are no more than so many."""
    if isinstance(column, Parameter):
        return column.grid() if column.size <= most else None
    assert isinstance(column, Numbers)
    return column.levels if len(column.levels) <= most else None


@dataclass(frozen=True)
class _Stepping:
    """Proposals on a box that mostly lie within reach."""

    inner: Proposer
    reach: StepLimit

    def sample(self, count: int, rng: np.random.Generator, open_arms: Bools | None = None) -> Points:
        space, anchors = self.reach.space, self.reach.anchors
        assert isinstance(space, Box)
        anywhere = rng.random((count, len(space.columns)))
        origins = space.unit(anchors.codes)[rng.integers(len(anchors), size=count)]
        places = np.where(space.is_category, anywhere, origins + self.reach.step * (2 * anywhere - 1))
        return Points.unlisted(space.from_unit(places.clip(0.0, 1.0)))

    def near(self, centres: Points, count: int, radius: float, rng: np.random.Generator) -> Points:
        return self.inner.near(centres, count, min(radius, self.reach.step / 2), rng)
