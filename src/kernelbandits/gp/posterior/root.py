"""The exact posterior on N arms as a square root, Σ = SᵀS with S of shape (r, N), in code that Numba can compile.

A round costs O(rN), however many came before. Pulling the same arm again only rescales its covariance column, so
the update of S is held back until another arm is pulled, and such a round costs O(N).
"""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits._blas import add_outer_and_read, axpy
from kernelbandits._numeric import Floats, aligned, column_norms, compilable
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.posterior.cholesky import TILT, pivoted_cholesky
from kernelbandits.gp.posterior.pooling import Groups
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.update import information, potter, solve

# The entries of `Root.scalars`: the held arm, its variance under S, the share of that which is left, and the gain.
HELD, VARIANCE, KEPT, GAIN = range(4)

# Shares of k(x,x) that the factor has yet to explain.
EXPLAINED = 2e-14  # rounding, and no more
NEAR_THE_RANK = 1e-5  # below this, dividing by a pivot could blow up the rounding in K; below minus this, K is invalid
ROUNDING = 1e-15


class Root(NamedTuple):
    """Arrays only, so that Numba takes it as it is.

    Attributes:
        root: S, less the held update.
        mean: μ at every arm.
        variance: σ² at every arm.
        direction: The held arm's column of S.
        column: Its covariance with every arm, under S.
        squares: The squares of those, over its variance.
        scalars: See HELD, VARIANCE, KEPT and GAIN. A memoryview, as Python reads one several times as fast as an array.
    """

    root: Floats
    mean: Floats
    variance: Floats
    direction: Floats
    column: Floats
    squares: Floats
    scalars: Any

    def copy(self) -> "Root":
        return Root._make([*(array.copy() for array in self[:-1]), np.array(self.scalars).data])


@compilable
def observe(state: Root, arm: int, target: float, precision: float) -> None:
    """Condition on one result, in place."""
    root, mean, variance, direction, column, squares, scalars = state
    kept = scalars[KEPT]
    if arm != scalars[HELD]:
        add_outer_and_read(root, potter(scalars[VARIANCE], kept), direction, column, arm)
        np.divide(column, column[arm] or 1.0, squares)  # first, so that no square overflows
        squares *= column
        scalars[HELD] = arm
        scalars[VARIANCE] = column[arm]
        kept = 1.0
    noise = 1.0 / precision
    before = kept * scalars[VARIANCE]
    total = before + noise
    axpy(column, mean, len(mean), kept * (target - float(mean[arm])) / total)
    axpy(squares, variance, len(variance), -kept * before / total)
    variance[arm] = before * (noise / total)
    scalars[KEPT] = kept * noise / total
    scalars[GAIN] += information(before, noise)


@compilable
def _held_back(state: Root, vector: Floats) -> Floats:
    """The held update, applied to a vector of length r in place of S."""
    kept = state.scalars[KEPT]
    if kept == 1.0:
        return vector
    share = potter(state.scalars[VARIANCE], kept) * np.dot(state.direction, vector)
    return vector + share * state.direction  # type: ignore[no-any-return]


@compilable
def combine(state: Root, normals: Floats) -> Floats:
    """Sᵀz: for r standard normals, an exact joint draw of f − mean."""
    return np.dot(_held_back(state, normals), state.root)  # type: ignore[no-any-return]


@compilable
def covariance(state: Root, arm: int) -> Floats:
    return combine(state, _held_back(state, state.root[:, arm].copy()))


def factorise(kernel: Kernel, X: Floats, most: int) -> Floats | None:
    """S with SᵀS = K to rounding, by pivoted Cholesky, one column of K at a time; None if it needs over `most` rows."""
    diagonal = kernel.diagonal(X)
    scale = np.where(diagonal > 0, diagonal, 1.0)
    left = diagonal.copy()
    rows = np.empty((min(most, len(X)), len(X)))
    for rank in range(len(rows) + 1):
        _check_is_valid(left, scale.max())
        share = left / scale
        pivot = int(share.argmax())
        if share[pivot] <= EXPLAINED:
            return rows[:rank].copy() if rank else np.zeros((1, len(X)))
        if rank < len(rows):
            row = kernel.matrix(X[pivot : pivot + 1], X)[0] - rows[:rank, pivot] @ rows[:rank]
            row /= np.sqrt(left[pivot])
            if share[pivot] < NEAR_THE_RANK:
                reach = np.sqrt(np.maximum(left, 0) + ROUNDING * scale)
                row = np.clip(row, -reach, reach)
            rows[rank] = row
            left -= row * row
            left[pivot] = 0.0
    return None


def factorise_whole(kernel: Kernel, X: Floats) -> Floats:
    """The same by LAPACK from all of K, which on few arms is much quicker. Ties between pivots fall one way."""
    gram = kernel.matrix(X, X)
    scale = np.sqrt(np.where(np.diagonal(gram) > 0, np.diagonal(gram), 1.0))
    upper, order = pivoted_cholesky(gram / scale / scale[:, None], EXPLAINED * len(X), TILT)
    factor = np.zeros((max(len(upper), 1), len(X)))
    factor[: len(upper), order] = upper * scale[order]
    _check_is_valid(np.diagonal(gram) - column_norms(factor), scale.max() ** 2)
    return factor


def _check_is_valid(unexplained: Floats, greatest: float) -> None:
    if unexplained.min() < -NEAR_THE_RANK * greatest:
        raise ValueError("the kernel is not positive semi-definite on these arms")


def build(prior: Prior, X: Floats, factor: Floats, groups: Groups | None = None) -> Root:
    """The posterior from the prior's `factor`, and from targets and precisions pooled by arm."""
    mean = prior.mean(X)
    if groups is None or not len(groups.point_ids):
        root = factor
        variance = prior.kernel.diagonal(X).copy()
        gain = 0.0
    else:
        arms = groups.point_ids
        weights, shrinkage, gain = solve(len(factor), [(factor[:, arms], groups.mean - mean[arms], 1 / groups.weight)])
        mean = mean + weights @ factor
        root = shrinkage @ factor
        variance = column_norms(root)
    nothing_held = np.zeros(len(root)), np.zeros(len(X)), np.zeros(len(X))
    return Root(aligned(root), mean, variance, *nothing_held, scalars=np.array([-1.0, 0.0, 1.0, gain]).data)


def of_prior(prior: Prior, X: Floats) -> Root:
    """The posterior before any result, whatever the kernel's rank."""
    factor = factorise(prior.kernel, X, len(X))
    assert factor is not None
    return build(prior, X, factor)
