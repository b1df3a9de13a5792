"""Tames the huge penalties that users report for a bad setting, which would flatten everything else.

A point is judged by its mean reward, so the order of the means is kept, and nothing good is ever changed.
"""

import math

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.posterior.prior import pool


def find_floor(sites: Ints, rewards: Floats) -> float:
    """A value just under the ordinary points' means, if some points lie far below those; otherwise −∞."""
    groups = pool(sites, sites, rewards)
    order = np.argsort(groups.mean)
    means = groups.mean[order]
    with np.errstate(over="ignore", invalid="ignore"):
        wobble = np.nan_to_num(np.sqrt(groups.scatter / groups.pulls)[order], nan=np.inf)
        spans = means[-1] - means + 2 * np.maximum.accumulate(wobble[::-1])[::-1]  # of the points from each one up
        rank = np.cumsum(np.diff(means, prepend=means[:1]) > 0)
        first, floor = 0, -math.inf
        while len(means) - first > 2:
            lowest = np.arange(first + 1, len(means))  # the lowest ordinary point, for each possible cut
            gaps, values = np.diff(means[first:]), rank[-1] - rank[lowest] + 1
            most = (len(means) - lowest >= lowest - first) & (values >= 3) & (gaps > 15 * spans[lowest])
            far = (values >= np.where(rank[lowest] - rank[first] <= 3, 2, 3)) & (gaps > 1000 * spans[lowest])
            cuts = np.flatnonzero((most | far) & (gaps >= 0.1 * (means[lowest - 1] - means[first])))
            if not len(cuts):
                break
            first = int(lowest[cuts[0]])
            floor = float(means[first] - 0.25 * spans[first])
    return floor


def tame(sites: Ints, rewards: Floats, floor: float) -> Floats:
    """The rewards, with those of any point whose mean is below `floor` set to it."""
    if floor == -math.inf or not len(sites):
        return rewards
    groups = pool(sites, sites, rewards)
    return np.where(np.isin(sites, groups.site[groups.mean < floor]), floor, rewards)
