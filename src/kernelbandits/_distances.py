"""Differences between points, on which fits, searches and updates spend much of their time if there are many inputs.

Each function has a loop that Numba compiles to give the same bits several times as fast; see `_jit.py`.
"""

from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from kernelbandits._jit import replaced_when_hot
from kernelbandits._numeric import Floats, Ints, compilable

FEW_ROWS = 16  # if Y has fewer, the inner loop runs over X instead, so that it fills the processor's vectors


@compilable
def _sums_of_powers(X: Floats, Y: Floats, power: int) -> Floats:
    """Σ|x − y|^power for each pair of rows, added up in the order of the columns, as SciPy does. `power` is 1 or 2."""
    if X.shape[1] != Y.shape[1]:
        raise ValueError("X and Y must have the same number of columns")
    is_swapped = len(Y) < min(len(X), FEW_ROWS)
    rows, columns = (Y, X.T.copy()) if is_swapped else (X, Y.T.copy())
    sums = np.zeros((len(rows), columns.shape[1]))
    for i in range(len(rows)):
        for k in range(len(columns)):
            row, x, column = sums[i], rows[i, k], columns[k]
            for j in range(len(row)):
                difference = x - column[j]
                row[j] += difference * difference if power == 2 else abs(difference)
    return sums.T.copy() if is_swapped else sums


def _subtract_in_pairs(rows: Floats) -> Floats:
    count = rows.shape[1]
    differences = np.empty((len(rows), count * (count + 1) // 2))
    for k in range(len(rows)):
        for i in range(count):
            row, with_earlier = rows[k], differences[k, i * (i + 1) // 2 :]
            for j in range(i + 1):
                with_earlier[j] = row[i] - row[j]
    return differences


@replaced_when_hot(lambda X, Y: _sums_of_powers(X, Y, 2))
def squared_distances(X: Floats, Y: Floats) -> Floats:
    """Euclidean, between each row of X and each of Y."""
    return cdist(X, Y, "sqeuclidean")  # type: ignore[no-any-return]


@replaced_when_hot(lambda X, Y: _sums_of_powers(X, Y, 1))
def manhattan_distances(X: Floats, Y: Floats) -> Floats:
    return cdist(X, Y, "cityblock")  # type: ignore[no-any-return]


@replaced_when_hot(_subtract_in_pairs)
def pair_differences(rows: Floats) -> Floats:
    """For each row, the difference of each pair of its entries, in the order of `pairs_among`."""
    first, second, _ = pairs_among(rows.shape[1])
    differences = rows.take(first, axis=1)
    differences -= rows.take(second, axis=1)
    return differences


@lru_cache(4)  # the pieces of one fit have two or three sizes
def pairs_among(count: int) -> tuple[Ints, Ints, Ints]:
    """The i and the j of each pair with j ≤ i, in order; and a symmetric matrix of each pair's place in that order."""
    first, second = np.nonzero(np.tri(count, dtype=bool))
    places = np.empty((count, count), dtype=np.int64)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places
