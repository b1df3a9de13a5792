"""How far points lie from the centre of the feasible set, near which the default starts."""

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, row_keys
from kernelbandits._randomness import Stream, generator
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.feasible.interior import interior_of
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.used import UsedPoints

JITTER = 0.1  # on a list, so that the seed decides between arms that are otherwise alike


class Centre:
    """That of one goal."""

    def __init__(self, goal: Goal, seed: int) -> None:
        self._goal = goal
        self._seed = seed
        self.has_branches = bool(goal.space.selectors)

    def squared_distances(self, points: Points) -> Floats:
        """They are 1 in a corner."""
        return self._of_codes(points.codes) if self._goal.space.rows is None else self._of_arms[points.arms]

    def trials_in_branch(self, points: Points, used: UsedPoints) -> Floats:
        """For each point, the count of the trials so far in which the same parameters were active."""
        tried = used.actions.matrix
        branches = np.unique(row_keys(1.0 * (np.vstack([tried, points.codes]) == MISSING)), return_inverse=True)[1]
        trials = np.bincount(branches[: len(tried)], used.actions.trials[: len(tried)], len(branches))
        return trials[branches[len(tried) :]].astype(float)

    @cached_property
    def _of_arms(self) -> Floats:
        rows = self._goal.space.rows
        assert rows is not None
        return self._of_codes(rows) + JITTER * generator(self._seed, Stream.LUCK).random(len(rows))

    def _of_codes(self, codes: Floats) -> Floats:
        space = self._goal.space
        if self._goal.parameter_constraints and (interior := interior_of(self._goal)):
            return interior.off_centre(space.unit(codes)[:, ~space.is_category])
        return space.off_centre(codes)
