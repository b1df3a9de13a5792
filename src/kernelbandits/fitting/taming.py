"""Tames the huge penalties that users report for a bad setting, which would flatten everything else.

A point is judged by its mean reward, so the order of the means is kept, and nothing good is ever changed.
A *cut* divides the points, in order of their means, into penalties below and ordinary points above.
"""

import math

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.posterior.pooling import Series, pool

# The gap at a cut, in spans of the ordinary points, that no ordinary spread of rewards leaves.
GAP_UNDER_MOST = 15  # where most points are ordinary
GAP_UNDER_ANY = 1000  # however few are
LEAST_VALUES = 3  # distinct ordinary means, for their span to mean something
FEW_PENALTIES = 3  # so few distinct values below a vast gap are codes for failure, and two ordinary means will do
LEAST_GAP_SHARE = 0.1  # of the penalties' own span; less is a heavy tail, not a gap
FLOOR_MARGIN = 0.25  # of the ordinary span, so that a tamed point is still clearly the worst
WOBBLES = 2  # standard deviations of a point's rewards that count towards a span


def find_floor(results: Series) -> float:
    """A value just under the ordinary points' means, if some points lie far below those; otherwise −∞."""
    if not len(results.values):
        return -math.inf
    groups = pool(results)
    order = np.argsort(groups.mean)
    means = groups.mean[order]
    floor = -math.inf
    with np.errstate(over="ignore", invalid="ignore"):
        wobbles = np.nan_to_num(np.sqrt(groups.scatter / groups.weight)[order], nan=np.inf)
        spans = means[-1] - means + WOBBLES * np.maximum.accumulate(wobbles[::-1])[::-1]  # from each point up
        while len(means) > 2 and len(cuts := _cuts(means, spans)):
            means = means[cuts[0] :]
            spans = spans[cuts[0] :]
            floor = float(means[0] - FLOOR_MARGIN * spans[0])
    return floor


def _cuts(means: Floats, spans: Floats) -> Ints:
    """Each place at which ascending means may be cut, as the count of those below it."""
    below = np.arange(1, len(means))
    gaps = np.diff(means)
    values_below = np.cumsum(gaps > 0)
    values_above = values_below[-1] - values_below + 1
    most_are_above = len(means) - below >= below
    under_most = most_are_above & (values_above >= LEAST_VALUES) & (gaps > GAP_UNDER_MOST * spans[1:])
    enough_above = values_above >= np.where(values_below <= FEW_PENALTIES, LEAST_VALUES - 1, LEAST_VALUES)
    under_any = enough_above & (gaps > GAP_UNDER_ANY * spans[1:])
    is_a_gap = gaps >= LEAST_GAP_SHARE * (means[:-1] - means[0])
    return below[(under_most | under_any) & is_a_gap]  # type: ignore[no-any-return]


def tame(results: Series, floor: float) -> Floats:
    """The rewards, with those of any point whose mean is below `floor` set to it."""
    if floor == -math.inf or not len(results.values):
        return results.values
    groups = pool(results)
    return np.where(np.isin(results.point_ids, groups.point_ids[groups.mean < floor]), floor, results.values)
