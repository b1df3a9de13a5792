"""Many joint draws at the points that may be the best, from a factor of low rank."""

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.posterior.base import View, deviation

HOPELESS = 12.0  # standard deviations below the leader, from where a point wins in no draw
MAX_CONTENDERS = 1024  # points in a draw
MAX_FACTORS = 64  # that the points share; what is left of each counts as independent, which errs on the safe side
PROMISE = 3.0  # standard deviations above its mean, by which a point's chance to be the best is ranked
LEAST_SHARE = 1e-9  # of a point's variance; a rest so small is rounding


def rivals_of(mean: Floats, leader: int, spread: Floats) -> Ints:
    """The other points that may beat the leader, the most promising first. `spread` is that of each difference."""
    ranked = np.argsort(-(mean + PROMISE * spread), kind="stable")
    may_win = mean + HOPELESS * spread > mean[leader]
    may_win[leader] = False
    return np.compress(may_win[ranked], ranked)


def factorised(view: View) -> tuple[Floats, Floats]:
    """Rows of a Cholesky factor, for the first point and then the most promising; and the deviation that they leave."""
    rest = np.abs(view.variance)
    negligible = LEAST_SHARE * rest
    factors = np.empty((0, len(rest)))
    while len(factors) < MAX_FACTORS and (rest > negligible).any():
        promise = np.where(rest > negligible, view.mean + PROMISE * deviation(rest), -np.inf)
        pivot = 0 if rest[0] > negligible[0] else int(promise.argmax())
        row = (view.covariance(pivot) - factors[:, pivot] @ factors) / np.sqrt(rest[pivot])
        row = np.clip(row, -deviation(rest), deviation(rest))  # as it must be, but for rounding
        factors = np.vstack([factors, row])
        rest = np.maximum(rest - row**2, 0.0)
        rest[pivot] = 0.0
    return factors, deviation(rest)
