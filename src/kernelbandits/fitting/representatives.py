"""Keeps the cost of a fit bounded: which points stand for a long history."""

import numpy as np

from kernelbandits._numeric import Floats, Ints

MAX_CONSIDERED = 4096  # points among which the far ones are sought; more are thinned evenly


def representatives(X: Floats, weights: Floats, most: int) -> Ints:
    """At most `most` rows of X: half the heaviest (the latest among equals), half spread as far apart as possible."""
    if len(X) <= most:
        return np.arange(len(X))
    by_weight = np.argsort(weights, kind="stable")
    heaviest = by_weight[-(most // 2) :]
    others = by_weight[: -(most // 2)]
    others = others[:: len(others) // MAX_CONSIDERED + 1]
    ranges = np.ptp(X, axis=0)
    far = _far_apart(X[others] / np.where(ranges > 0, ranges, 1.0), most - len(heaviest))
    return np.sort(np.concatenate([heaviest, others[far]]))


def _far_apart(X: Floats, count: int) -> list[int]:
    """The first row, then each time the row farthest from those chosen."""
    chosen = [0]
    distances = np.full(len(X), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, ((X - X[chosen[-1]]) ** 2).sum(axis=1))
        distances[chosen[-1]] = -1.0
        chosen.append(int(distances.argmax()))
    return chosen
