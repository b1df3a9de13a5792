"""The posterior on rows of features, in the span of the m distinct points played so far.

With LLᵀ the kernel's matrix on those points, φ(x) = L⁻¹k(x) and f(x) = φ(x)ᵀw + a *remainder* that no result has
touched, of variance k(x,x) − ‖φ(x)‖². The weights' posterior is N(θ, SᵀS). A round costs O(m²).

Once the basis is full, a new point's remainder counts as noise, and the posterior is no longer `exact`.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats, column_norms, solve_lower
from kernelbandits.posterior.cholesky import pivoted_cholesky, upper_root
from kernelbandits.posterior.pooling import Groups
from kernelbandits.posterior.prior import Prior
from kernelbandits.posterior.tracked import Tracked
from kernelbandits.posterior.update import ROWS_AT_ONCE, information, potter, solve

# Shares of k(x,x).
NUGGET = 1e-13  # added to the pivots; at 1e-10 errors are a hundred times larger
NEGLIGIBLE = 1e-10  # a remainder so small is rounding
DRIFT_JITTER = 1e-9  # pooling over time is approximate, and its matrix must still have a Cholesky factor

SHORTLIST = 2048  # points among which a basis is chosen; their matrix takes 32 MB
SHORTLIST_PER_MEMBER = 4  # among more points than that, a small basis needs no longer a list
GROW_SINGLY = 256  # points; copying larger matrices for each new point would cost more than the update
GROWTH = 64  # so they grow by this many rows at a time


@dataclass(frozen=True)
class Admission:
    """Which points make up a basis.

    Attributes:
        capacity: The most that it holds.
        tolerance: A point joins only if its remainder is at least this share of k(x,x).
        tilt: See `pivoted_cholesky`.
    """

    capacity: int
    tolerance: float
    tilt: float


class Basis:
    """The state, and its updates. `views.py` reads it.

    Attributes:
        points: The features of the basis, (m, d).
        weights: θ.
        tracked: Arms whose mean and variance are kept up to date, if any.
    """

    def __init__(self, prior: Prior, width: int, admission: Admission) -> None:
        self.prior = prior
        self.admission = admission
        self.points = np.empty((0, width))
        self.weights = np.empty(0)
        self.gain = 0.0
        self.exact = True
        self.tracked: Tracked | None = None
        self._members: dict[bytes, int] = {}  # each point's position
        self._lower = np.empty((0, 0))  # L, perhaps bordered by an identity to grow into
        self._root = np.empty((0, 0))  # S, likewise

    def copy(self) -> "Basis":
        twin = copy.copy(self)  # points and members are replaced when they change, and so is L unless it has a border
        twin.weights = self.weights.copy()
        twin._root = self._root.copy()
        if len(self._lower) > len(self.points):
            twin._lower = self._lower.copy()
        if self.tracked:
            twin.tracked = self.tracked.copy()
        return twin

    @property
    def root(self) -> Floats:
        """S."""
        return self._root[: len(self.points), : len(self.points)]

    def whiten(self, right: Floats, transposed: bool = False) -> Floats:
        """L⁻¹ right, or L⁻ᵀ right."""
        return solve_lower(self._lower, _padded(right, len(self._lower)), transposed)[: len(right)]

    def duals(self, weights: Floats) -> Floats:
        """The c for which φ(x)ᵀ weights = cᵀk(x)."""
        return self.whiten(weights, transposed=True)

    def observe(self, x: Floats, target: float | None, precision: float) -> None:
        """Condition on a result at x. With no target, the mean stays."""
        features, remainder = self._admit(x)
        noise = 1.0 / precision + remainder
        direction = self.root @ features
        column = direction @ self.root
        variance = float(direction @ direction)
        total = variance + noise
        surprise = 0.0 if target is None else target - float(self.prior.mean(x)[0] + features @ self.weights)
        self.weights += column * (surprise / total)
        potter(self._root[: len(column)], direction, _padded(column, len(self._root)), variance, noise / total)
        self.gain += information(variance, noise)
        if self.tracked:
            self.tracked.observe(x.tobytes(), lambda: self.duals(column), surprise, total, noise)

    def _admit(self, x: Floats) -> tuple[Floats, float]:
        """φ(x) and the remainder's variance, once x has joined the basis if it may."""
        member = self._members.get(x.tobytes())
        if member is not None:
            return self._lower[member, : len(self.points)], 0.0
        features = self.whiten(self.prior.kernel.matrix(x, self.points)[0])
        whole = float(self.prior.kernel.diagonal(x)[0])
        remainder = max(whole - float(features @ features), 0.0)
        has_room = len(self.points) < self.admission.capacity
        if has_room and whole > 0 and remainder >= self.admission.tolerance * whole:
            return self._grow(x, features, pivot=math.sqrt(remainder + NUGGET * whole)), 0.0
        self.exact &= remainder <= NEGLIGIBLE * whole
        return features, remainder

    def _grow(self, x: Floats, features: Floats, pivot: float) -> Floats:
        size = len(self.points)
        wider = size + (1 if size < GROW_SINGLY else GROWTH)
        if len(self._lower) == size:
            self._lower = _bordered(self._lower, wider)
        if len(self._root) == size:
            self._root = _bordered(self._root, wider)
        self._lower[size, :size] = features
        self._lower[size, size] = pivot
        self.points = np.vstack([self.points, x])
        self.weights = np.append(self.weights, 0.0)
        self._members = {**self._members, x.tobytes(): size}
        if self.tracked and not self.tracked.grow(x):
            self.tracked = None
        return self._lower[size, : size + 1]

    def forget(self, kept: float) -> None:
        """Drift: μ ← √kept μ and Σ ← kept Σ + (1 − kept) K, about the prior mean. This step costs O(m³)."""
        covariance = kept * (self.root.T @ self.root)
        covariance.flat[:: len(covariance) + 1] += 1 - kept
        self._root = upper_root(covariance)
        self.weights = self.weights * math.sqrt(kept)
        if self.tracked:
            self.tracked.forget(kept)

    def load(self, X: Floats, groups: Groups) -> None:
        """Start from targets and precisions, pooled at the rows of X."""
        features, remainder = self._span(X)
        self.exact = not remainder.any()
        residuals = groups.mean - self.prior.mean(X)
        self.weights, self._root, self.gain = solve(features, residuals, 1 / groups.weight + remainder)

    def load_aged(self, X: Floats, groups: Groups, with_each_other: Floats, with_now: Floats) -> None:
        """As `load`, for groups of an f that drifts, given their correlations in time."""
        features, remainder = self._span(X)
        self.exact = False
        noise = 1 / groups.weight + remainder + DRIFT_JITTER * self.prior.kernel.diagonal(X).max()
        lower = np.linalg.cholesky((features.T @ features) * with_each_other + np.diag(noise)).astype(float)
        residuals = groups.mean - self.prior.mean(X)
        solved = solve_lower(lower, np.column_stack([features.T * with_now[:, None], residuals]))
        explained = solved[:, :-1]
        self.weights = solved[:, -1] @ explained
        self._root = upper_root(np.eye(len(features)) - explained.T @ explained)
        self.gain = float(np.log(np.diagonal(lower) / np.sqrt(noise)).sum())

    def _span(self, X: Floats) -> tuple[Floats, Floats]:
        """Choose the basis among the rows of X. Gives their φ, as columns, and their remainders' variances."""
        self._choose_among(X)
        parts = (X[start : start + ROWS_AT_ONCE] for start in range(0, len(X), ROWS_AT_ONCE))
        features = np.hstack([self.whiten(self.prior.kernel.matrix(self.points, part)) for part in parts])
        whole = self.prior.kernel.diagonal(X)
        remainder = whole - column_norms(features)
        remainder[remainder <= NEGLIGIBLE * whole] = 0.0
        return features, remainder

    def _choose_among(self, X: Floats) -> None:
        capacity = self.admission.capacity
        if len(X) > SHORTLIST:
            X = X[np.linspace(0, len(X) - 1, min(SHORTLIST, SHORTLIST_PER_MEMBER * capacity)).astype(int)]
        distinct = {row.tobytes(): index for index, row in enumerate(X)}
        X = X[sorted(distinct.values())]
        X = X[self.prior.kernel.diagonal(X) > 0]
        if not len(X):
            return
        scale = np.sqrt(self.prior.kernel.diagonal(X))
        correlations = self.prior.kernel.matrix(X, X) / scale / scale[:, None]
        correlations.flat[:: len(X) + 1] += NUGGET
        tolerance = max(self.admission.tolerance, NUGGET / 4)
        factor, order = pivoted_cholesky(correlations, tolerance, self.admission.tilt)
        size = min(len(factor), capacity)
        self.points = X[order[:size]]
        self._lower = np.ascontiguousarray(factor[:size, :size].T * scale[order[:size], None])
        self._members = {row.tobytes(): index for index, row in enumerate(self.points)}


def _bordered(matrix: Floats, size: int) -> Floats:
    grown = np.eye(size)
    grown[: len(matrix), : len(matrix)] = matrix
    return grown


def _padded(array: Floats, size: int) -> Floats:
    if len(array) == size:
        return array
    return np.concatenate([array, np.zeros((size - len(array), *array.shape[1:]))])
