"""Any number of points, projected on an inducing set in memory that does not grow with their product."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, column_norms
from kernelbandits.gp.posterior.admission import NEGLIGIBLE

ROWS_AT_ONCE = 2048  # enough to keep BLAS busy, and few enough to stay in the processor's cache
MAX_KEPT_CELLS = 2**22  # 32 MB of φ; the rest is worked out again in each pass

Map = Callable[[Floats], Floats]


class Part(NamedTuple):
    """Some `rows`, their φ as columns, and their remainders' variances."""

    rows: slice
    features: Floats
    remainder: Floats


class Projection:
    """The rows of X, whose k(x,x) is `whole`, on an inducing set of some `size` whose φ is `whiten(cross(rows))`."""

    def __init__(self, cross: Map, whiten: Map, size: int, X: Floats, whole: Floats) -> None:
        self.size = size
        self._cross = cross
        self._whiten = whiten
        self._X = X
        self._whole = whole
        self._kept: dict[int, Floats] = {}  # by the first row
        self._remainder = np.empty(len(X))
        self._known = 0  # rows whose remainder has been worked out

    def parts(self) -> Iterator[Part]:
        for start in range(0, len(self._X), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            features = self._kept[start] if start in self._kept else self._whiten(self._cross(self._X[rows]))
            if start * self.size < MAX_KEPT_CELLS:
                self._kept[start] = features
            if start == self._known:
                left = self._whole[rows] - column_norms(features)
                self._remainder[rows] = np.where(left > NEGLIGIBLE * self._whole[rows], left, 0.0)
                self._known += len(left)
            yield Part(rows, features, self._remainder[rows])

    @property
    def remainder(self) -> Floats:
        """For every row; 0 where it is rounding."""
        if self._known < len(self._X):
            for _ in self.parts():
                pass
        return self._remainder

    @property
    def left_out(self) -> float:
        """The largest remainder, as a share of k(x,x)."""
        is_left_out = self.remainder > 0
        return float((self.remainder[is_left_out] / self._whole[is_left_out]).max(initial=0.0))

    def along(self, weights: Floats, duals: Floats) -> Floats:
        """φᵀ weights at every row. Where φ was not kept, that is found as the `duals` times the kernel."""
        values = np.empty(len(self._X))
        for start in range(0, len(self._X), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            values[rows] = weights @ self._kept[start] if start in self._kept else duals @ self._cross(self._X[rows])
        return values

    def sums(self, shares: Any, weights: Floats) -> Floats:
        """A weighted sum of the φ for each column of a sparse matrix of `shares`, as columns."""
        sums = np.zeros((shares.shape[1], self.size))
        for rows, features, _ in self.parts():
            sums += shares[rows].T @ (features * weights[rows]).T
        return sums.T
