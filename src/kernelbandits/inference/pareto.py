"""`front()`: the points that no other beats in every objective."""

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.inference.recommendation import FEASIBLE, described
from kernelbandits.inference.records import Best
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.points import Points

ROWS_AT_ONCE = 512  # bounds the memory of the comparisons
TIED = 0.1  # of the standard deviation of an estimate; another that lies so near says the same


def front(snapshot: Snapshot, tried: Points, delta: float) -> list[Best]:
    """By posterior means, among the points `tried` that are probably feasible. The first objective orders them."""
    goal = snapshot.goal
    points = tried.take(snapshot.feasible.allowed(tried))
    for probability in FEASIBLE if len(points) else ():
        if (is_feasible := snapshot.is_feasible(points, probability, delta)).any():
            points = points.take(is_feasible)
            objectives = (snapshot.at(points, each) for each in goal.objectives)
            values = np.column_stack([with_ties(goal.sign * at.mean, at.std) for at in objectives])
            best_first = np.argsort(-values[:, 0], kind="stable")
            return described(snapshot, points.take(best_first[~is_dominated(values)[best_first]]), delta)
    return []


def with_ties(means: Floats, stds: Floats) -> Floats:
    """The means, with those that cannot be told apart made equal. Equal results seldom give exactly equal estimates."""
    tied = means.copy()
    order = np.argsort(-means, kind="stable").tolist()
    top = order[0]
    for index in order[1:]:
        if means[index] >= means[top] - TIED * min(stds[top], stds[index]):
            tied[index] = means[top]
        else:
            top = index
    return tied


def is_dominated(values: Floats) -> Bools:
    """For each row, whether another is as high in every column, and higher in one."""
    return np.concatenate(
        [_is_beaten(values[start : start + ROWS_AT_ONCE], values) for start in range(0, len(values), ROWS_AT_ONCE)]
    )


def _is_beaten(rows: Floats, others: Floats) -> Bools:
    is_as_high = np.ones((len(rows), len(others)), dtype=bool)
    is_higher = ~is_as_high
    for own, theirs in zip(rows.T, others.T, strict=True):
        is_as_high &= theirs >= own[:, None]
        is_higher |= theirs > own[:, None]
    return np.any(is_as_high & is_higher, axis=1)  # type: ignore[no-any-return]
