"""The gap under a learned model: how far the best of all points lies above the leader, in all but δ of joint draws."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.fitting.likelihood import Gaussian
from kernelbandits.posterior.base import View, deviation, deviation_from
from kernelbandits.spaces.points import Points

DRAWS = 400  # which give a quantile to a few percent
LEAST_DELTA = 0.05  # that so few draws resolve; for a smaller one they are widened, which errs on the safe side
HOPELESS = 12.0  # standard deviations below the leader, from where a point wins in no draw
MAX_CONTENDERS = 1024  # points in a draw
MAX_FACTORS = 64  # that the points share; what is left of each counts as independent, which errs on the safe side
PROMISE = 3.0  # standard deviations above its mean, by which a point's chance to be the best is ranked
LEAST_SHARE = 1e-9  # of a point's variance; a rest so small is rounding


def likely_gap(
    view_at: Callable[[Points], View],
    points: Points,
    leader: int,
    likelihood: Gaussian,
    delta: float,
    freedom: float,
    rng: np.random.Generator,
) -> float:
    """In the units of the rewards. `leader` is a position among the points. The draws are Student's t."""
    widening = max(_quantile(delta) / _quantile(LEAST_DELTA), 1.0)
    whole = view_at(points)
    spread = widening * deviation_from(whole, leader)
    rivals = np.flatnonzero(whole.mean + HOPELESS * spread > whole.mean[leader])
    rivals = rivals[rivals != leader]
    if not len(rivals):
        return 0.0
    contenders = rivals[np.argsort(-(whole.mean + PROMISE * spread)[rivals], kind="stable")[:MAX_CONTENDERS]]

    view = view_at(points.take(np.r_[leader, contenders]))
    factors, rest = _factorised(view)
    rest *= _quantile(LEAST_DELTA / len(rivals)) / _quantile(LEAST_DELTA / len(contenders))  # for the rivals left out
    shared = rng.standard_normal((DRAWS, len(factors))) @ factors
    sizes = widening * np.sqrt(freedom / special.chdtri(freedom, (np.arange(DRAWS)[:, None] + 0.5) / DRAWS))
    draws = view.mean + sizes * (shared + rest * rng.standard_normal(shared.shape))
    gaps = likelihood.unwarped(draws.max(axis=1)) - likelihood.unwarped(draws[:, 0])
    return likelihood.scale * float(np.quantile(gaps, 1 - max(delta, LEAST_DELTA)))


def _factorised(view: View) -> tuple[Floats, Floats]:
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


def _quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)
