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
        self.points, self.lower = np.empty((0, width)), np.empty((0, 0))
        self.weights, self.root = np.empty(0), np.empty((0, 0))
        self.members: dict[bytes, int] = {}
        self.gain, self.exact = 0.0, True
        self.tracked: Tracked | None = None

    def copy(self) -> "Basis":
        twin = copy.copy(self)  # points, lower and members are replaced when they change, never edited
        twin.weights, twin.root = self.weights.copy(), self.root.copy()
        twin.tracked = self.tracked.copy() if self.tracked else None
        return twin

    def features(self, X: Floats) -> Floats:
        """φ for each row of X, as the columns of an (m, n) matrix."""
        return solve_lower(self.lower, self.prior.kernel.matrix(self.points, X))

    def observe(self, x: Floats, reward: float | None, times: float = 1.0, noise: float = 0.0) -> None:
        """Condition on `times` pulls at the (1, d) point x, adding `noise` to λ. With no reward, the mean stays."""
        noise += self.prior.regularizer / times
        key = x.tobytes()
        if (member := self.members.get(key)) is not None:
            features = self.lower[member]
        else:
            features, whole = self.features(x)[:, 0], float(self.prior.kernel.diagonal(x)[0])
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
        potter(self.root, direction, column, variance, noise / total)
        self.gain += information(variance, noise)
        if self.tracked:
            self.tracked.observe(key, column, surprise, total, noise)

    def _grow(self, x: Floats, features: Floats, pivot: float) -> Floats:
        size = len(features)
        self.lower, self.root = _bordered(self.lower, pivot), _bordered(self.root, 1.0)
        self.lower[size, :size] = features
        self.points, self.weights = np.vstack([self.points, x]), np.append(self.weights, 0.0)
        self.members = {**self.members, x.tobytes(): size}
        if self.tracked and not self.tracked.grow(x, features, pivot):
            self.tracked = None
        return self.lower[size]  # type: ignore[no-any-return]

    def forget(self, kept: float) -> None:
        """Drift: μ ← √kept μ and Σ ← kept Σ + (1 − kept) K, about the prior mean. This step costs O(m³)."""
        covariance = kept * (self.root.T @ self.root)
        covariance.flat[:: len(covariance) + 1] += 1 - kept
        self.root = _upper_root(covariance)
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
            self.weights, self.root, self.gain = solve(features, residuals, noise)
            return
        noise += 1e-9 * whole.max()
        lower: Any = np.linalg.cholesky((features.T @ features) * ageing[0] + np.diag(noise))
        solved = solve_lower(lower, np.column_stack([features.T * ageing[1][:, None], residuals]))
        self.weights = solved[:, -1] @ solved[:, :-1]
        self.root = _upper_root(np.eye(len(features)) - solved[:, :-1].T @ solved[:, :-1])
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
        self.lower = np.ascontiguousarray(np.triu(factor[: len(order), : len(order)]).T * scale[order, None])
        self.members = {row.tobytes(): i for i, row in enumerate(self.points)}


def _bordered(matrix: Floats, corner: float) -> Floats:
    grown = np.zeros((len(matrix) + 1,) * 2)
    grown[:-1, :-1], grown[-1, -1] = matrix, corner
    return grown


def _upper_root(covariance: Floats) -> Floats:
    """S with SᵀS = covariance, whose eigenvalues lie between 0 and 1 up to rounding."""
    if not covariance.size:
        return covariance
    lower, failed = lapack.dpotrf(covariance.T, lower=True, clean=True)
    if not failed:
        return lower.T  # type: ignore[no-any-return]
    values, vectors = np.linalg.eigh(covariance)
    return np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0.0))).T)
