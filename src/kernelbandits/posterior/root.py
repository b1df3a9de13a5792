"""The exact posterior on N arms as a square root, Σ = SᵀS with S of shape (r, N), for a kernel of rank r.

A round costs O(rN), however many came before. Pulling the same arm again only rescales its covariance column, so
the update of S is held back until another arm is pulled, and such a round costs O(N).
"""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, add_scaled, aligned, compilable
from kernelbandits._randomness import Normals
from kernelbandits.kernels import Kernel
from kernelbandits.posterior.prior import Groups, Prior
from kernelbandits.posterior.update import information, potter, solve

HELD, VARIANCE, KEPT, GAIN = range(4)


class Root(NamedTuple):
    """Arrays only, so that Numba takes it as it is. `direction`, `column` and `squares` are the held arm's."""

    root: Floats
    mean: Floats
    variance: Floats
    direction: Floats
    column: Floats
    squares: Floats
    scalars: Floats
    regularizer: float

    @property
    def gain(self) -> float:
        return float(self.scalars[GAIN])

    def copy(self) -> "Root":
        return Root(*(array.copy() for array in self[:-1]), self.regularizer)  # type: ignore[arg-type, call-arg]

    def covariance(self, index: int) -> Floats:
        return covariance(self, index)

    def draw(self, normals: Normals, trial: int) -> Floats:
        return combine(self, normals.rows(trial, len(self.root))[0])


@compilable
def observe(state: Root, arm: int, reward: float) -> None:
    """Condition on one pull, in place."""
    root, mean, variance, direction, column, squares, scalars, regularizer = state
    if arm != float(scalars[HELD]):
        potter(root, direction, column, scalars[VARIANCE], scalars[KEPT])
        np.multiply(root[:, arm], 1.0, direction)  # a copy; slice assignment takes Numba seconds to compile
        np.dot(direction, root, column)
        np.multiply(column, column, squares)
        scalars[HELD], scalars[VARIANCE], scalars[KEPT] = arm, column[arm], 1.0
    kept = float(scalars[KEPT])
    before = kept * float(scalars[VARIANCE])
    total = before + regularizer
    add_scaled(mean, kept * (reward - float(mean[arm])) / total, column)
    add_scaled(variance, -kept * kept / total, squares)
    variance[arm] = before * regularizer / total
    scalars[KEPT] = kept * regularizer / total
    scalars[GAIN] = float(scalars[GAIN]) + information(before, regularizer)


@compilable
def _held_back(state: Root, vector: Floats) -> Floats:
    """The held update, applied to a vector of length r in place of S."""
    kept = state.scalars[KEPT]
    if kept == 1.0:
        return vector
    share = (np.sqrt(kept) - 1.0) / state.scalars[VARIANCE] * np.dot(state.direction, vector)
    return vector + share * state.direction  # type: ignore[no-any-return]


@compilable
def combine(state: Root, normals: Floats) -> Floats:
    """Sᵀz: for r standard normals, an exact joint draw of f − mean."""
    return np.dot(_held_back(state, normals), state.root)  # type: ignore[no-any-return]


@compilable
def covariance(state: Root, arm: int) -> Floats:
    return combine(state, _held_back(state, state.root[:, arm].copy()))


def factorise(kernel: Kernel, points: Floats, most: int) -> Floats | None:
    """S with SᵀS = K to rounding, by pivoted Cholesky, one column of K at a time; None if it needs over `most` rows."""
    diagonal = kernel.diagonal(points)
    left, scale = diagonal.copy(), np.where(diagonal > 0, diagonal, 1.0)
    rows = np.empty((min(most, len(points)), len(points)))
    for rank in range(len(rows) + 1):
        share = left / scale
        if left.min() < -1e-5 * scale.max():
            raise ValueError("the kernel is not positive semi-definite on these arms")
        pivot = int(share.argmax())
        if share[pivot] <= 2e-14:
            return rows[:rank].copy() if rank else np.zeros((1, len(points)))
        if rank < len(rows):
            row = kernel.matrix(points[pivot : pivot + 1], points)[0] - rows[:rank, pivot] @ rows[:rank]
            row /= np.sqrt(left[pivot])
            if share[pivot] < 1e-5:  # so near the rank, rounding in K could otherwise be blown up
                reach = np.sqrt(np.maximum(left, 0) + 1e-15 * scale)
                row = np.clip(row, -reach, reach)
            rows[rank] = row
            left -= row * row
            left[pivot] = 0.0
    return None


def build(prior: Prior, points: Floats, factor: Floats, groups: Groups | None = None) -> Root:
    """The posterior from the prior's `factor` and from results pooled by arm (`groups.site` holds arm numbers)."""
    mean, gain = prior.mean(points), 0.0
    if groups is None or not len(groups.site):
        root, variance = factor, prior.kernel.diagonal(points).copy()
    else:
        noise = prior.regularizer / groups.pulls
        weights, root, gain = solve(factor[:, groups.site], groups.mean - mean[groups.site], noise)
        mean, root = mean + weights @ factor, root @ factor
        variance = np.einsum("ij,ij->j", root, root)
    held = np.zeros(len(root)), np.zeros(len(points)), np.zeros(len(points))
    return Root(aligned(root), mean, variance, *held, np.array([-1.0, 0.0, 1.0, gain]), prior.regularizer)
