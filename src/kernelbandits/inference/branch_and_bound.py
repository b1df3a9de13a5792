"""The certificate on a whole box, by branch and bound.

Within a cell, f − f(x̂) is at most the highest bound at its corners, plus B times the cell's slack; and it is at most
the bound of the cell that this one was cut from. The cells with the highest bounds are halved until that can gain
little more, or the work is spent.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.gp.kernels.smoothness import Smoothness
from kernelbandits.inference.bounds import ConfidenceBounds
from kernelbandits.spaces import Box
from kernelbandits.spaces.box import product
from kernelbandits.spaces.points import Point, Points

PRECISION = 1.05  # of the gap to its floor; halving the excess doubles the work in two dimensions
MAX_CORNERS = 2**19  # of all cells together, which take a few seconds under a full posterior
CORNERS_AT_ONCE = 2**14  # enough to hide Python's time, and few enough that the work goes to the highest cells


class _Cells(NamedTuple):
    """The codes of each one's lowest and highest corner. A cell has one value of each category."""

    low: Floats
    high: Floats

    def take(self, chosen: Ints | Bools) -> "_Cells":
        return _Cells(self.low[chosen], self.high[chosen])

    def joined(self, other: "_Cells") -> "_Cells":
        return _Cells(np.vstack([self.low, other.low]), np.vstack([self.high, other.high]))


class BoxGap:
    """Bounds max f − f(incumbent) over a box, under a kernel that has this smoothness."""

    def __init__(self, theorem: ConfidenceBounds, smoothness: Smoothness, incumbent: Point) -> None:
        box = theorem.fitted.encoding.space
        assert isinstance(box, Box)
        self._theorem = theorem
        self._smoothness = smoothness
        self._incumbent = incumbent
        self._parameters = list(box.columns.values())
        self._numbers = np.flatnonzero(~box.is_category)
        self._corners_each = 2 ** len(self._numbers)
        self._known: dict[bytes, float] = {}  # the bound at each corner so far, as cells share most of theirs
        self._floor = 0.0  # below which no halving can bring the gap

    def bound(self, of_interest: float = math.inf) -> float:
        """It is left loose as soon as it is sure to lie above `of_interest`."""
        ceiling = self._by_norm_alone()
        choices = math.prod(parameter.categories or 1 for parameter in self._parameters)
        cells_left = MAX_CORNERS // self._corners_each - choices
        if cells_left < 0:
            return ceiling
        cells = self._first_cells()
        bounds = self._bounds(cells, ceiling)
        while cells_left >= 2 and self._floor <= of_interest:
            loose = np.flatnonzero(bounds > PRECISION * self._floor)
            if not len(loose):
                break
            count = min(max(CORNERS_AT_ONCE // self._corners_each, 2), cells_left) // 2
            highest = loose[np.argsort(-bounds[loose], kind="stable")[:count]]
            halves = self._halved(cells.take(highest))
            cells_left -= len(halves.low)
            stays = bounds > self._floor
            stays[highest] = False
            cells = cells.take(stays).joined(halves)
            bounds = np.r_[bounds[stays], self._bounds(halves, np.tile(bounds[highest], 2))]
        return float(bounds.max(initial=self._floor))

    def _by_norm_alone(self) -> float:
        """B times the kernel's distance to the corner of the box that is farthest from the incumbent."""
        incumbent = np.array([self._incumbent.codes])
        low, high = np.array([parameter.ends() for parameter in self._parameters]).T[:, None]
        steps = [np.abs(self._features(end) - self._features(incumbent))[0] for end in (low, high)]
        starts = self._theorem.fitted.encoding.inputs.starts[: len(self._parameters)]
        to_low, to_high = (np.add.reduceat(step, starts) for step in steps)
        farthest = np.where(to_low > to_high, low, high)
        change = self._smoothness.change(self._features(farthest) - self._features(incumbent))
        return self._theorem.fitted.norm_bound * float(change[0])

    def _first_cells(self) -> _Cells:
        """The whole range of the numbers, under each choice of the categories."""
        low, high = (
            product([each.grid() if each.categories else each.ends()[[end]] for each in self._parameters])
            for end in (0, 1)
        )
        return _Cells(low, high)

    def _bounds(self, cells: _Cells, ceiling: Floats | float) -> Floats:
        is_high = np.zeros((self._corners_each, len(self._parameters)), dtype=bool)
        is_high[:, self._numbers] = product([np.arange(2.0)] * len(self._numbers))
        corners = np.where(is_high, cells.high[:, None], cells.low[:, None])
        highest = self._at(corners.reshape(-1, len(self._parameters))).reshape(len(corners), -1).max(axis=1)
        self._floor = max(self._floor, float(np.minimum(highest, ceiling).max()))
        slack = self._theorem.fitted.norm_bound * self._smoothness.slack(self._sides(cells))
        return np.minimum(highest + slack, ceiling)  # type: ignore[no-any-return]

    def _at(self, codes: Floats) -> Floats:
        keys = codes.view(f"V{codes.itemsize * codes.shape[1]}").ravel().tolist()
        new = {key: row for row, key in enumerate(keys) if key not in self._known}
        if new:
            found = self._theorem.excess_at(Points.unlisted(codes[list(new.values())]), self._incumbent)
            self._known.update(zip(new, found.tolist(), strict=True))
        return np.array([self._known[key] for key in keys])

    def _halved(self, cells: _Cells) -> _Cells:
        """All the lower halves, then all the upper. Two values with none between them become a half each."""
        starts = self._theorem.fitted.encoding.inputs.starts
        roughness = self._smoothness.roughest(self._sides(cells), [starts[i] for i in self._numbers])
        along = self._numbers[roughness.argmax(axis=1)]
        lower = _Cells(cells.low, cells.high.copy())
        upper = _Cells(cells.low.copy(), cells.high)
        for i in np.unique(along):
            rows = along == i
            low = cells.low[rows, i]
            high = cells.high[rows, i]
            middle = self._parameters[i].middle(low, high)
            is_between = (low < middle) & (middle < high)
            lower.high[rows, i] = np.where(is_between, middle, low)
            upper.low[rows, i] = np.where(is_between, middle, high)
        return lower.joined(upper)

    def _sides(self, cells: _Cells) -> Floats:
        return self._features(cells.high) - self._features(cells.low)

    def _features(self, codes: Floats) -> Floats:
        return self._theorem.features(Points.unlisted(codes))
