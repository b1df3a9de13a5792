"""A basis read at some points: means, variances, covariances and joint draws."""

from functools import cached_property

import numpy as np

from kernelbandits._numeric import Floats, column_norms
from kernelbandits._parts import in_parts
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.posterior.admission import NUGGET
from kernelbandits.posterior.base import View
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.cholesky import pivoted_cholesky
from kernelbandits.posterior.sampler import CHUNK, PriorSampler
from kernelbandits.posterior.tracked import MAX_CELLS, Tracked

EXACT_DRAWS = 768  # points; an exact draw costs their cube, so on more it is pathwise
MAX_WHOLE_CELLS = 4 * CHUNK  # of the kernel between a basis and the points of a view: 32 MB
LEAST_CHUNK = 256  # points; fewer would spend the time in Python
FIRST_DRAW_INDEX = 2**40  # in the stream of draws, beyond the blocks of `Normals`


class BasisView:
    """The posterior at the rows of X. `left` is the share of each remainder that its cells leave unknown, or None."""

    def __init__(self, basis: Basis, X: Floats) -> None:
        self.basis = basis
        self.X = X
        self.cross = basis.cross(X)
        self.sampler = PriorSampler(basis.prior.kernel, X)
        remainder = np.maximum(basis.prior.kernel.diagonal(X) - column_norms(self.features), 0.0)
        self.mean = basis.prior.mean(X) + basis.weights @ self.features
        self.left = None
        if basis.cells.touch(X):
            offsets, self.left = basis.cells.at(X, remainder)
            self.mean += offsets
            remainder *= self.left
        self.variance = remainder + column_norms(basis.root @ self.features)

    @cached_property
    def features(self) -> Floats:
        """φ at each point, as columns."""
        return self.basis.whiten(self.cross)

    def covariance(self, index: int) -> Floats:
        basis = self.basis
        own = basis.whiten(self.cross[:, index])
        prior = basis.prior.kernel.matrix(self.X[[index]], self.X)[0]
        left = None if self.left is None else self.left * self.left[index]
        return self._joined((basis.root @ own) @ basis.root, prior, own, left)

    def draw(self, normals: Normals, trial: int) -> Floats:
        """The weights' part is always exact. The remainder's is exact on few points, and pathwise on many."""
        basis = self.basis
        rng = generator(normals.seed, Stream.DRAWS, FIRST_DRAW_INDEX + trial)
        weights = rng.standard_normal(len(basis.root)) @ basis.root
        if len(self.X) <= EXACT_DRAWS:
            remainder = self._exact_remainder(rng)
            return weights @ self.features + (remainder if self.left is None else np.sqrt(self.left) * remainder)
        on_points, on_basis = self.sampler.draw(basis.points, rng)
        return self._joined(weights, on_points, basis.whiten(on_basis), self.left)  # Matheron's rule

    def _joined(self, weights: Floats, function: Floats, interpolant: Floats, left: Floats | None) -> Floats:
        """φᵀ weights, plus √left times the remainder of a function: its values less φᵀ interpolant."""
        duals = self.basis.duals
        if left is None:
            return function + duals(weights - interpolant) @ self.cross
        return duals(weights) @ self.cross + np.sqrt(left) * (function - duals(interpolant) @ self.cross)

    def _exact_remainder(self, rng: np.random.Generator) -> Floats:
        gram = self.sampler.gram
        covariance = gram - self.features.T @ self.features
        factor, order = pivoted_cholesky(covariance, NUGGET * gram.max(), self.basis.admission.tilt)
        remainder = np.empty(len(order))
        remainder[order] = rng.standard_normal(len(factor)) @ factor
        return remainder


class TrackedView(BasisView):
    """The posterior at the tracked arms, whose moments need no work."""

    def __init__(self, basis: Basis, tracked: Tracked, sampler: PriorSampler) -> None:
        tracked.catch_up()
        self.basis = basis
        self.X = tracked.points
        self.cross = tracked.cross
        self.sampler = sampler
        self.mean = tracked.mean
        self.variance = tracked.variance
        self.left = tracked.left


class ChunkedView:
    """The posterior at any number of points, in memory that does not grow with the basis."""

    def __init__(self, basis: Basis, X: Floats) -> None:
        self.basis = basis
        self.X = X
        self.mean = np.empty(len(X))
        self.variance = np.empty(len(X))
        in_parts(self._read, len(X), _step(basis), len(X))

    def _read(self, part: slice) -> None:
        view = BasisView(self.basis, self.X[part])
        self.mean[part] = view.mean
        self.variance[part] = view.variance

    def covariance(self, index: int) -> Floats:
        step = _step(self.basis)
        parts = (np.vstack([self.X[index], self.X[start : start + step]]) for start in range(0, len(self.X), step))
        return np.concatenate([BasisView(self.basis, part).covariance(0)[1:] for part in parts])

    def draw(self, normals: Normals, trial: int) -> Floats:
        return BasisView(self.basis, self.X).draw(normals, trial)


def view_at(basis: Basis, X: Floats) -> View:
    return BasisView(basis, X) if len(X) * len(basis.points) <= MAX_WHOLE_CELLS else ChunkedView(basis, X)


def _step(basis: Basis) -> int:
    return max(LEAST_CHUNK, CHUNK // max(len(basis.points), 1))


def track(basis: Basis, arms: Floats, kind: type[Tracked] = Tracked) -> None:
    """Have the basis keep these arms up to date, if they fit in memory."""
    room = min(basis.admission.room, MAX_CELLS // len(arms))
    if len(basis.points) > room:
        return
    tracked = kind(basis.prior, arms, basis.points, room)
    if not basis.exact:
        tracked.left = np.ones(len(arms))

    def fill(part: slice) -> None:
        view = BasisView(basis, arms[part])
        tracked.cross[:, part] = view.cross
        tracked.put(part, view.mean, view.variance, view.left)

    in_parts(fill, len(arms) if tracked.size else 0, _step(basis), len(arms))
    basis.tracked = tracked


def track_cells(basis: Basis, x: Floats) -> None:
    """Bring up to date the tracked arms that are in a cell of x."""
    if basis.tracked:
        arms = np.flatnonzero(basis.cells.shared_with(x, basis.tracked.points))
        view = BasisView(basis, basis.tracked.points[arms])
        basis.tracked.put(arms, view.mean, view.variance, view.left)
