"""Which points make up an inducing set: those chosen when it is built, and those that may join it later."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.posterior.cholesky import pivoted_cholesky
from kernelbandits.gp.posterior.pooling import Groups

# Shares of k(x,x).
NUGGET = 1e-13  # added to the pivots; at 1e-10 errors are a hundred times larger
NEGLIGIBLE = 1e-10  # a remainder so small is rounding

SHORTLIST = 2048  # points among which an inducing set is chosen; their matrix takes 32 MB
SHORTLIST_PER_MEMBER = 4  # among more points than that, a small inducing set needs no longer a list
NOTABLE_SHARE = 1 / 8  # of an inducing set, for each kind of notable point
NOTABLE_FAVOUR = 10.0  # on the size of a notable point's remainder, when not all points can join

# Beyond its capacity, an inducing set has a reserve for points unlike any so far.
RESERVE_SHARE = 1 / 8
LEAST_NOVELTY = 0.01  # of k(x,x), for such a point's remainder
NOVELTY_RATIO = 2.0  # of that to the largest one left out, so that a newcomer takes little from any cell


@dataclass(frozen=True)
class Admission:
    """The rules of one inducing set.

    Attributes:
        capacity: The most that it holds, but for its reserve.
        tolerance: A point joins only if its remainder is at least this share of k(x,x).
        tilt: See `pivoted_cholesky`.
    """

    capacity: int
    tolerance: float
    tilt: float

    @property
    def room(self) -> int:
        """The capacity with the reserve."""
        return self.capacity + int(RESERVE_SHARE * self.capacity)

    def lets_in(self, novelty: float, size: int, left_out: float) -> bool:
        """`size` is the inducing set's. The point's remainder, and the largest `left_out`, are shares of k(x,x)."""
        if size < self.capacity:
            return novelty >= self.tolerance
        return size < self.room and novelty >= max(LEAST_NOVELTY, NOVELTY_RATIO * left_out)

    def choose(self, kernel: Kernel, X: Floats, groups: Groups) -> tuple[Floats, Floats]:
        """Some rows of X, each the one least explained by those before it; and the L of their kernel's matrix."""
        notable = groups.notable(int(NOTABLE_SHARE * self.capacity))
        rows = self._shortlist(kernel, X, notable)
        X = X[rows]
        if not len(rows):
            return X, np.empty((0, 0))
        favour = np.where(np.isin(rows, notable) & (len(rows) > self.capacity), NOTABLE_FAVOUR, 1.0)
        scale = np.sqrt(kernel.diagonal(X)) / favour
        correlations = kernel.matrix(X, X)
        correlations /= scale
        correlations /= scale[:, None]
        correlations.flat[:: len(X) + 1] += NUGGET * favour**2
        factor, order = pivoted_cholesky(correlations, max(self.tolerance, NUGGET / 4), self.tilt)
        size = min(len(factor), self.capacity)
        return X[order[:size]], np.ascontiguousarray(factor[:size, :size].T * scale[order[:size], None])

    def _shortlist(self, kernel: Kernel, X: Floats, notable: Ints) -> Ints:
        """The rows that may join: distinct, with some variance, and not too many."""
        rows = np.arange(len(X))
        if len(X) > SHORTLIST:
            count = min(SHORTLIST, SHORTLIST_PER_MEMBER * self.capacity)
            rows = np.union1d(np.linspace(0, len(X) - 1, count).astype(int), notable)
        distinct = {X[row].tobytes(): row for row in rows.tolist()}
        rows = np.array(sorted(distinct.values()))
        return rows[kernel.diagonal(X[rows]) > 0]
