"""Moves points of a box onto its equalities and inside its inequalities, by Gauss–Newton steps of least length.

Random points never meet an equality, and seldom a narrow inequality. With n points, m comparisons and d numbers that
they name, `margins` has the shape (n, m) and `slopes` (n, m, d).
"""

import math
from collections.abc import Container

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces import Box, Integer, Real
from kernelbandits.spaces.expressions.evaluating import SURE
from kernelbandits.spaces.expressions.expression import margin_of
from kernelbandits.spaces.feasible.branches import Branches
from kernelbandits.spaces.goal import Goal

MAX_STEPS = 16  # a linear constraint takes one for each round of numbers that come up against their ranges
PROBE = 1e-6  # of a range, for a finite difference
INSIDE = 1e-9  # of the ranges: how far within an inequality a point is put, so that rounding leaves it there
SETTLED = 1e-15  # of the ranges; a miss so small is rounding
RIDGE = 1e-14  # lets constraints that say the same be solved together


def repaired(goal: Goal, codes: Floats, fixed: Container[str] = ()) -> Floats:
    """Valid codes, with any context, of which some may still break a constraint. The `fixed` parameters stay."""
    space, own = goal.space, slice(len(goal.space.columns))
    assert isinstance(space, Box)
    repair = _Repair(goal, np.hstack([space.filled(codes[:, own]), codes[:, own.stop :]]), fixed)
    if repair.columns:
        repair.run()
    moved = repair.snapped()
    if not space.conditions:
        return moved
    moved[:, own] = space.conditioned(moved[:, own])
    return np.where(goal.meets_constraints(codes)[:, None], codes, moved)  # as some constraints may not apply there


class _Repair:
    def __init__(self, goal: Goal, codes: Floats, fixed: Container[str]) -> None:
        assert isinstance(goal.space, Box)
        self._goal = goal
        self._ranges = {
            name: (index, column)
            for index, (name, column) in enumerate(goal.space.columns.items())
            if isinstance(column, Real | Integer) and name not in fixed
        }
        movable = [
            constraint
            for constraint in goal.parameter_constraints
            if any(name in self._ranges for name in constraint.names)
        ]
        self._branches = Branches(movable, self._ranges)
        comparisons = self._branches.comparisons
        self._margins = margins = [margin_of(each, self._ranges) for each in comparisons]
        self._is_equality = np.array([each.is_equality and each.has_margin(self._ranges) for each in comparisons])
        self.columns = [pair for name, pair in self._ranges.items() if any(name in each.names for each in margins)]
        self._indices = [index for index, _ in self.columns]
        self._codes = codes.copy()

    def run(self) -> None:
        """Numbers that move in steps are put on them one at a time, and the others make up for that."""
        self._low, self._high = np.array([column.ends() for _, column in self.columns]).T
        self._is_wanted = self._nearest_branches()
        is_fixed = np.zeros(len(self.columns), dtype=bool)
        self._descend(is_fixed)
        for place, (index, column) in enumerate(self.columns):
            if column.size < math.inf:
                self._codes[:, index] = column.from_unit(column.unit(self._codes[:, index]))
                is_fixed[place] = True
                self._descend(is_fixed)

    def snapped(self) -> Floats:
        for index, column in self._ranges.values():
            numbers = self._codes[:, index]
            if column.size < math.inf:
                self._codes[:, index] = column.from_unit(column.unit(numbers))
            else:  # no rounding is forgiven beside 0, so what has settled there is put exactly on it
                is_zero = np.abs(numbers) <= 2 * SETTLED * np.ptp(column.ends()) * (not column.log)
                self._codes[:, index] = np.where(is_zero, 0.0, numbers).clip(*column.ends())
        return self._codes + 0.0

    def _nearest_branches(self) -> Bools:
        """For each point, the comparisons to meet. Where there is a choice, they are those that it is nearest to."""
        if not self._branches.has_choice:
            return np.ones((len(self._codes), len(self._margins)), dtype=bool)
        margins, slopes = self._linearised(self._codes, self._widths(self._codes[:, self._indices]))
        misses = np.where(self._is_equality, np.abs(margins), np.maximum(-margins, 0.0))
        return self._branches.nearest(misses / np.maximum(np.linalg.norm(slopes, axis=2), 1 / SURE))

    def _descend(self, is_fixed: Bools) -> None:
        """A number that reaches an end stays there, and an inequality that was broken is held from then on."""
        rows = np.arange(len(self._codes))
        is_free = np.tile(~is_fixed, (len(rows), 1))
        is_held = self._is_equality & self._is_wanted
        for _ in range(MAX_STEPS):
            numbers = self._codes[rows][:, self._indices]
            widths = self._widths(numbers)
            margins, slopes = self._linearised(self._codes[rows], widths)
            is_held |= (margins < 0) & self._is_wanted[rows]
            slopes *= is_free[:, None] * is_held[..., None]
            lengths = np.linalg.norm(slopes, axis=2)
            lengths[lengths == 0] = np.inf  # such a constraint cannot be mended
            misses = margins / lengths
            is_unmet = np.where(self._is_equality, np.abs(misses) > SETTLED, misses < 0).any(axis=1)
            if not is_unmet.any():
                return
            moves = _shortest(slopes / lengths[..., None], np.where(self._is_equality, 0.0, INSIDE) - misses)
            moved = numbers + widths * moves
            is_free &= (self._low <= moved) & (moved <= self._high)
            rows, is_free, is_held = rows[is_unmet], is_free[is_unmet], is_held[is_unmet]
            self._codes[np.ix_(rows, self._indices)] = moved[is_unmet].clip(self._low, self._high)

    def _widths(self, numbers: Floats) -> Floats:
        """How far each number moves for a unit of its place."""
        widths = np.tile(self._high - self._low, (len(numbers), 1))
        for place, (_, column) in enumerate(self.columns):
            if column.log:
                widths[:, place] = numbers[:, place] * math.log(column.high / column.low)
        return widths

    def _linearised(self, codes: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """The margins, and their slopes in the places."""
        probes = np.tile(codes, (len(self._indices) + 1, 1, 1))
        for place, index in enumerate(self._indices):
            probes[place + 1, :, index] += PROBE * widths[:, place]
        values = np.stack([margin.value(self._goal.inputs(margin, probes)) for margin in self._margins], axis=-1)
        values = np.nan_to_num(values, nan=-SURE).clip(-SURE, SURE)
        return values[0], np.moveaxis(values[1:] - values[0], 0, -1).clip(-SURE * PROBE, SURE * PROBE) / PROBE


def _shortest(normals: Floats, wanted: Floats) -> Floats:
    """For each point, the shortest move whose products with these rows are as wanted. Rows of zeros are left out."""
    used = normals.any(axis=(0, 2))
    normals = normals[:, used]
    wanted = wanted[:, used] * normals.any(axis=2)
    gram = normals @ normals.transpose(0, 2, 1) + RIDGE * np.eye(used.sum())
    return (np.linalg.solve(gram, wanted[..., None]) * normals).sum(axis=1)  # type: ignore[no-any-return]
