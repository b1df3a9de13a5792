"""The posterior anywhere, in the span of the m distinct points played so far.

With LLᵀ the kernel's matrix on those points, φ(x) = L⁻¹k(x) and f(x) = φ(x)ᵀw + a remainder that no result has
touched, of variance k(x,x) − ‖φ(x)‖². The weights' posterior is N(θ, SᵀS). A round costs O(m²).

Once the basis is full, a new point's remainder counts as noise, and the posterior is no longer `exact`.
"""

import copy
import math
from typing import Any

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Floats, column_norms, solve_lower
from kernelbandits.posterior.prior import Groups, Prior
from kernelbandits.posterior.tracked import Tracked
from kernelbandits.posterior.update import information, potter, solve

NUGGET = 1e-13  # on the pivots, relative to k(x,x); at 1e-10 errors are a hundred times larger
SHORTLIST = 2048


class Basis:
    """A point joins the basis if there is room and its remainder exceeds `tolerance` times k(x,x)."""

    def __init__(self, prior: Prior, width: int, capacity: int, tolerance: float) -> None:
        self.prior, self.capacity, self.tolerance = prior, capacity, tolerance
        self.points, self.weights = np.empty((0, width)), np.empty(0)
        self._lower, self._root = np.empty((0, 0)), np.empty((0, 0))  # L and S, perhaps bordered by an identity
        self.members: dict[bytes, int] = {}
        self.gain, self.exact = 0.0, True
        self.tracked: Tracked | None = None

    def copy(self) -> "Basis":
        twin = copy.copy(self)  # points and members are replaced when they change, and so is L unless it has a border
        twin.weights, twin._root = self.weights.copy(), self._root.copy()
        twin._lower = self._lower.copy() if len(self._lower) > len(self.points) else self._lower
        twin.tracked = self.tracked.copy() if self.tracked else None
        return twin

    @property
    def root(self) -> Floats:
        return self._root[: len(self.points), : len(self.points)]

    def whiten(self, right: Floats, transposed: bool = False) -> Floats:
        """L⁻¹ right, or L⁻ᵀ right."""
        return solve_lower(self._lower, _padded(right, len(self._lower)), transposed)[: len(right)]

    def duals(self, weights: Floats) -> Floats:
        """The c for which φ(x)ᵀ weights = cᵀk(x)."""
        return self.whiten(weights, transposed=True)

    def features(self, X: Floats) -> Floats:
        """φ for each row of X, as the columns of an (m, n) matrix."""
        return self.whiten(self.prior.kernel.matrix(self.points, X))

    def observe(self, x: Floats, reward: float | None, times: float = 1.0, noise: float = 0.0) -> None:
        """Condition on `times` pulls at the (1, d) point x, adding `noise` to λ. With no reward, the mean stays."""
        noise += self.prior.regularizer / times
        key = x.tobytes()
        if (member := self.members.get(key)) is not None:
            features = self._lower[member, : len(self.points)]
        else:
            features, whole = (
                self.whiten(self.prior.kernel.matrix(x, self.points)[0]),
                float(self.prior.kernel.diagonal(x)[0]),
            )
            remainder = max(whole - float(features @ features), 0.0)
            if len(features) < self.capacity and whole > 0 and remainder >= self.tolerance * whole:
                features = self._grow(x, features, math.sqrt(remainder + NUGGET * whole))
            else:
                noise += remainder
                self.exact &= bool(remainder <= 1e-10 * whole)
        direction = self.root @ features
        column, variance = direction @ self.root, float(direction @ direction)
        total = variance + noise
        surprise = 0.0 if reward is None else reward - float(self.prior.mean(x)[0] + features @ self.weights)
        self.weights += column * (surprise / total)
        potter(self._root[: len(column)], direction, _padded(column, len(self._root)), variance, noise / total)
        self.gain += information(variance, noise)
        if self.tracked:
            self.tracked.observe(key, lambda: self.duals(column), surprise, total, noise)

    def _grow(self, x: Floats, features: Floats, pivot: float) -> Floats:
        size = len(features)
        wider = size + (1 if size < 256 else 64)  # copying large matrices would cost more than the update
        self._lower, self._root = (_bordered(m, wider) if len(m) == size else m for m in (self._lower, self._root))
        self._lower[size, :size], self._lower[size, size] = features, pivot
        self.points, self.weights = np.vstack([self.points, x]), np.append(self.weights, 0.0)
        self.members = {**self.members, x.tobytes(): size}
        if self.tracked and not self.tracked.grow(x):
            self.tracked = None
        return self._lower[size, : size + 1]

    def forget(self, kept: float) -> None:
        """Drift: μ ← √kept μ and Σ ← kept Σ + (1 − kept) K, about the prior mean. This step costs O(m³)."""
        covariance = kept * (self.root.T @ self.root)
        covariance.flat[:: len(covariance) + 1] += 1 - kept
        self._root = _upper_root(covariance)
        self.weights = self.weights * math.sqrt(kept)
        if self.tracked:
            self.tracked.forget(kept)

    def load(self, X: Floats, groups: Groups, ageing: tuple[Floats, Floats] | None = None) -> None:
        """Start from pooled results at the rows of X.

        Under drift, `ageing` holds the groups' correlations in time: with each other, and with the present.
        """
        if not len(X):
            return
        self._span(X)
        features = np.hstack([self.features(X[i : i + 4096]) for i in range(0, len(X), 4096)])
        whole = self.prior.kernel.diagonal(X)
        remainder = np.maximum(whole - column_norms(features), 0.0)
        remainder[remainder <= 1e-10 * whole] = 0.0
        self.exact = not remainder.any() and ageing is None
        noise, residuals = self.prior.regularizer / groups.pulls + remainder, groups.mean - self.prior.mean(X)
        if ageing is None:
            self.weights, self._root, self.gain = solve(features, residuals, noise)
            return
        noise += 1e-9 * whole.max()
        lower: Any = np.linalg.cholesky((features.T @ features) * ageing[0] + np.diag(noise))
        solved = solve_lower(lower, np.column_stack([features.T * ageing[1][:, None], residuals]))
        self.weights = solved[:, -1] @ solved[:, :-1]
        self._root = _upper_root(np.eye(len(features)) - solved[:, :-1].T @ solved[:, :-1])
        self.gain = float(np.log(np.diagonal(lower) / np.sqrt(noise)).sum())

    def _span(self, X: Floats) -> None:
        """Choose the basis among the rows of X by pivoted Cholesky."""
        if len(X) > SHORTLIST:
            X = X[np.linspace(0, len(X) - 1, min(SHORTLIST, 4 * self.capacity)).astype(int)]
        X = X[sorted({row.tobytes(): i for i, row in enumerate(X)}.values())]
        scale = np.sqrt(self.prior.kernel.diagonal(X))
        X, scale = X[scale > 0], scale[scale > 0]
        if not len(X):
            return
        gram = self.prior.kernel.matrix(X, X) / scale / scale[:, None]
        gram.flat[:: len(X) + 1] += NUGGET
        factor, order, rank, _ = lapack.dpstrf(gram.T, tol=max(self.tolerance, NUGGET / 4), overwrite_a=True)
        order = order[: min(rank, self.capacity)] - 1
        self.points = X[order]
        self._lower = np.ascontiguousarray(np.triu(factor[: len(order), : len(order)]).T * scale[order, None])
        self.members = {row.tobytes(): i for i, row in enumerate(self.points)}


def _bordered(matrix: Floats, size: int) -> Floats:
    grown = np.eye(size)
    grown[: len(matrix), : len(matrix)] = matrix
    return grown


def _padded(array: Floats, size: int) -> Floats:
    return array if len(array) == size else np.concatenate([array, np.zeros((size - len(array), *array.shape[1:]))])


def _upper_root(covariance: Floats) -> Floats:
    """S with SᵀS = covariance, whose eigenvalues lie between 0 and 1 up to rounding."""
    if not covariance.size:
        return covariance
    lower, failed = lapack.dpotrf(covariance.T, lower=True, clean=True)
    if not failed:
        return lower.T  # type: ignore[no-any-return]
    values, vectors = np.linalg.eigh(covariance)
    return np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0.0))).T)
