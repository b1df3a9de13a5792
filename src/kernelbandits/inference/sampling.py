"""Monte Carlo: joint draws from a Gaussian process, and stratified normals for draws at each point by itself."""

from functools import cache, lru_cache

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats, Ints
from kernelbandits._randomness import Stream, generator
from kernelbandits.gp.posterior.base import View, deviation, deviation_from

MAX_CHALLENGERS = 1024  # points in a joint draw, besides the one that they challenge
MAX_RANK = 64  # of the Cholesky factor; the residuals count as independent, which overstates a maximum
HOPELESS = 12.0  # standard deviations of a difference; a point that lies further behind wins in no draw
OPTIMISM = 3.0  # standard deviations above the mean, by which points are ranked for their chance to be the best
ROUNDING = 1e-9  # of a point's variance; a smaller residual is none
DRAWS_INDEX = 2**43  # in the stream of draws, beyond any that a posterior uses


def challengers(view: View, incumbent: int, scale: float = 1.0) -> Ints:
    """The other points that may beat the incumbent if errors are multiplied by `scale`, the likeliest first."""
    spread = scale * deviation_from(view, incumbent)
    ranked = np.argsort(-(view.mean + OPTIMISM * spread), kind="stable")
    may_win = view.mean + HOPELESS * spread > view.mean[incumbent]
    may_win[incumbent] = False
    return np.compress(may_win[ranked], ranked)


def joint_errors(
    view: View,
    count: int,
    seed: int,
    *,
    freedom: float | None = None,
    common_variance: float = 0.0,
    residual_scale: float = 1.0,
) -> Floats:
    """Draws of f − μ, with shape (count, points). One seed always gives the same normals.

    Args:
        view: The posterior at the points. Its covariances with the first point are always exact.
        count: The number of draws.
        seed: Of the normals.
        freedom: If given, the draws are multivariate Student's t with so many degrees of freedom.
        common_variance: That of a further error which all the points share.
        residual_scale: Multiplies the errors that the low-rank factor leaves out.
    """
    factor, residuals = _partial_cholesky(view)
    shared, own, common, ranks = _normals(seed, count, len(residuals))
    errors = shared[:, : len(factor)] @ factor
    if len(factor) < len(residuals):
        errors += residual_scale * residuals * own
    if common_variance:
        errors += np.sqrt(common_variance) * common
    return errors * np.sqrt(freedom / special.chdtri(freedom, ranks)) if freedom else errors


@cache
def stratified_normals(count: int, width: int) -> Floats:
    """An antithetic Latin hypercube of standard normals, shape (count, width), with exactly the identity covariance."""
    rng = np.random.default_rng(0)
    strata = special.ndtri(0.5 + (np.arange(count // 2) + 0.5) / count)
    half = np.column_stack([rng.permutation(strata) * rng.choice([-1, 1], len(strata)) for _ in range(width)])
    normals = np.vstack([half, -half])
    sizes, axes = np.linalg.eigh(normals.T @ normals / count)
    return normals @ (axes / np.sqrt(sizes)) @ axes.T  # type: ignore[no-any-return]


def _partial_cholesky(view: View) -> tuple[Floats, Floats]:
    """Rows of a pivoted factor, and the standard deviations that they leave unexplained.

    The pivots are the first point, and then those with the highest upper bounds.
    """
    rest = np.abs(view.variance)
    negligible = ROUNDING * rest
    factor = np.empty((0, len(rest)))
    while len(factor) < MAX_RANK and (rest > negligible).any():
        bounds = np.where(rest > negligible, view.mean + OPTIMISM * deviation(rest), -np.inf)
        pivot = 0 if rest[0] > negligible[0] else int(bounds.argmax())
        row = (view.covariance(pivot) - factor[:, pivot] @ factor) / np.sqrt(rest[pivot])
        row = np.clip(row, -deviation(rest), deviation(rest))  # as it must be, but for rounding
        factor = np.vstack([factor, row])
        rest = np.maximum(rest - row**2, 0.0)
        rest[pivot] = 0.0
    return factor, deviation(rest)


@lru_cache(maxsize=4)
def _normals(seed: int, count: int, width: int) -> tuple[Floats, Floats, Floats, Floats]:
    """For the factor, for the residuals and for a common error; and a column of stratified uniform numbers."""
    rng = generator(seed, Stream.DRAWS, DRAWS_INDEX)
    shared, own, common = (rng.standard_normal((count, columns)) for columns in (min(width, MAX_RANK), width, 1))
    return shared, own, common, (rng.permutation(count)[:, None] + 0.5) / count
