"""A nearly uniform sample of the feasible set, which gives its middle and its extent.

The box's centre may be infeasible, and projecting random points onto the feasible set leaves them on its boundary.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces import Box
from kernelbandits.spaces.feasible.repair import repaired
from kernelbandits.spaces.goal import Goal

SAMPLES = 512  # points, which give each extent to a few percent
SWEEPS = 3  # of Gibbs sampling; after two the points have left the boundary, where the repair put them
SHRINKS = 5  # tries along each direction, each within the bracket that the last one left
LEAST_VARIANCE = 1e-6  # in the unit cube, for the directions in which an equality leaves no room

_known: WeakKeyDictionary[Goal, "Interior | None"] = WeakKeyDictionary()


class Interior(NamedTuple):
    """The sample's `codes`, the mean of its numbers in the unit cube, and a matrix that whitens offsets from that."""

    codes: Floats
    centre: Floats
    whitening: Floats

    def off_centre(self, places: Floats) -> Floats:
        """As `Space.off_centre`, which is a third of the mean squared z-score under the uniform distribution."""
        scores = (places - self.centre) @ self.whitening
        return (scores**2).mean(axis=1) / 3  # type: ignore[no-any-return]


def interior_of(goal: Goal) -> Interior | None:
    """Over all contexts. None without a constraint or a numeric parameter, or if too few feasible points were found."""
    if goal not in _known:
        _known[goal] = _estimated(goal) if goal.parameter_constraints and not goal.space.is_category.all() else None
    return _known[goal]


def _estimated(goal: Goal) -> Interior | None:
    space = goal.space
    width = len(space.columns)
    rng = np.random.default_rng(0)
    contexts = rng.choice(goal.probes[:, width:], SAMPLES)
    if isinstance(space, Box):
        codes = repaired(goal, np.hstack([space.sample(SAMPLES, rng), contexts]))
        codes = _mixed(goal, space, codes[goal.meets_constraints(codes)], rng)
    else:
        codes = np.hstack([space.rows, np.resize(contexts, (len(space.rows), contexts.shape[1]))])
        codes = codes[goal.meets_constraints(codes)]
    places = space.unit(codes[:, :width])[:, ~space.is_category]
    if len(places) <= places.shape[1]:
        return None
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(places.T)))
    return Interior(codes[:, :width], places.mean(axis=0), axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE)))


def _mixed(goal: Goal, box: Box, codes: Floats, rng: np.random.Generator) -> Floats:
    """Points that meet the constraints, spread more evenly by slice sampling (Neal 2003).

    It goes along each axis, which leaves a boundary, and along the difference of two other points, which keeps to a
    linear equality.
    """
    moves = goal.is_constrained & ~box.is_category
    for axis in np.tile(np.eye(len(moves))[moves], (SWEEPS, 1)):
        _slide(goal, box, codes, np.tile(axis, (len(codes), 1)), rng)
        places = box.unit(codes[:, : len(moves)])
        _slide(goal, box, codes, (rng.permutation(places) - rng.permutation(places)) * moves, rng)
    return codes


def _slide(goal: Goal, box: Box, codes: Floats, directions: Floats, rng: np.random.Generator) -> None:
    """Move each point, in place, by a random share of its direction among those that leave it feasible."""
    width = directions.shape[1]
    origins = box.unit(codes[:, :width])
    rows = np.arange(len(codes))
    low, high = np.full(len(rows), -1.0), np.ones(len(rows))
    for _ in range(SHRINKS):
        shares = rng.uniform(low, high)
        places = origins[rows] + shares[:, None] * directions[rows]
        moved = codes[rows]
        stepped = box.from_unit(places.clip(0.0, 1.0))
        moved[:, :width] = box.conditioned(np.where(directions[rows] == 0, moved[:, :width], stepped))
        meets = ((places >= 0) & (places <= 1)).all(axis=1) & goal.meets_constraints(moved)
        codes[rows[meets]] = moved[meets]
        low, high = np.where(shares > 0, low, shares)[~meets], np.where(shares > 0, shares, high)[~meets]
        rows = rows[~meets]
