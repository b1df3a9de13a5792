"""A basis read at some points: means, variances, covariances and joint draws."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Floats, column_norms
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.kernels import Kernel
from kernelbandits.kernels.features import random_features
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.tracked import Tracked

EXACT_DRAWS = 768  # points; beyond, draws are pathwise
CHUNK = 2**20  # cells of features at a time


class BasisView:
    """Without `points`, the view is of the tracked arms."""

    def __init__(self, basis: Basis, points: Floats | None = None, sampler: "PriorSampler | None" = None) -> None:
        self.basis, self.sampler = basis, sampler
        if points is None:
            assert basis.tracked
            tracked = basis.tracked
            self.points, self.cross = tracked.points, tracked.cross
            self.mean, self.variance = tracked.mean, tracked.variance
        else:
            self.points, self.cross = points, basis.prior.kernel.matrix(basis.points, points)
            self.mean = basis.prior.mean(points) + basis.weights @ self.features
            remainder = np.maximum(basis.prior.kernel.diagonal(points) - column_norms(self.features), 0.0)
            self.variance = remainder + column_norms(basis.root @ self.features)

    @cached_property
    def features(self) -> Floats:
        return self.basis.whiten(self.cross)

    def covariance(self, index: int) -> Floats:
        basis = self.basis
        own, prior = basis.whiten(self.cross[:, index]), basis.prior.kernel.matrix(self.points[[index]], self.points)[0]
        return prior + basis.duals((basis.root @ own) @ basis.root - own) @ self.cross  # type: ignore[no-any-return]

    def draw(self, normals: Normals, trial: int) -> Floats:
        """The weights' part is always exact. The remainder's is exact on few points, and pathwise on many."""
        basis, rng = self.basis, generator(normals.seed, Stream.DRAWS, 2**40 + trial)
        weights = rng.standard_normal(len(basis.root)) @ basis.root
        if len(self.points) <= EXACT_DRAWS:
            gram = self.sampler.gram if self.sampler else basis.prior.kernel.matrix(self.points, self.points)
            floor = 1e-13 * gram.max()
            factor, order, rank, _ = lapack.dpstrf((gram - self.features.T @ self.features).T, tol=floor)
            remainder = np.empty(len(order))
            remainder[order - 1] = rng.standard_normal(rank) @ np.triu(factor[:rank])
            return weights @ self.features + remainder
        sampler = self.sampler or PriorSampler(basis.prior.kernel, self.points, None)
        on_points, on_basis = sampler.draw(basis.points, rng)
        weights -= basis.whiten(on_basis)  # Matheron's rule: g less its interpolant
        return basis.duals(weights) @ self.cross + on_points


class PriorSampler:
    """Approximate draws from the prior. With a seed, and where they fit in memory, 1,024 features are kept."""

    def __init__(self, kernel: Kernel, points: Floats, seed: int | None) -> None:
        self.kernel, self.points, self.seed = kernel, points, seed
        self._on_basis: tuple[Floats | None, Floats] = None, np.empty((0, 0))

    @cached_property
    def gram(self) -> Floats:
        """The prior's matrix, for exact draws on few points."""
        return self.kernel.matrix(self.points, self.points)

    @cached_property
    def _kept(self) -> tuple[Any, Any]:
        assert self.seed is not None
        features = random_features(self.kernel, self.points, 1024, generator(self.seed, Stream.DRAWS, 2**41))
        return features, features(self.points, np.float32)

    def draw(self, basis: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """One draw on the points and on the basis. The basis needs double precision, as L⁻¹ magnifies errors."""
        if self.seed is None or len(self.points) > 2**16:
            features, weights = random_features(self.kernel, self.points, 256, rng), rng.standard_normal(256) / 16
            parts = np.array_split(self.points, len(self.points) * 256 // CHUNK + 1)
            single = weights.astype(np.float32)
            drawn = np.concatenate([features(part, np.float32) @ single for part in parts])
            return drawn, features(basis, np.float64) @ weights
        features, matrix = self._kept
        known, rows = self._on_basis
        if known is not basis:
            shared = 0 if known is None or not np.array_equal(known, basis[: len(known)]) else len(known)
            new = [features(row[None], np.float64) for row in basis[shared:]]  # singly: the same bits every time
            rows = np.vstack([rows[:shared].reshape(shared, 1024), *new])
            self._on_basis = basis, rows
        weights = rng.standard_normal(1024) / 32
        return matrix @ weights.astype(np.float32), rows @ weights


def in_chunks(basis: Basis, points: Floats) -> list[slice]:
    step = max(256, CHUNK // max(len(basis.points), 1))
    return [slice(start, start + step) for start in range(0, len(points), step)]


class Moments:
    """A view of any number of points, in memory that does not grow with the basis."""

    def __init__(self, basis: Basis, points: Floats) -> None:
        self.basis, self.points = basis, points
        self.mean, self.variance = np.empty(len(points)), np.empty(len(points))
        for part in in_chunks(basis, points):
            view = BasisView(basis, points[part])
            self.mean[part], self.variance[part] = view.mean, view.variance

    def covariance(self, index: int) -> Floats:
        own = self.points[index : index + 1]
        parts = (np.vstack([own, self.points[part]]) for part in in_chunks(self.basis, self.points))
        return np.concatenate([BasisView(self.basis, part).covariance(0)[1:] for part in parts])

    def draw(self, normals: Normals, trial: int) -> Floats:
        return BasisView(self.basis, self.points).draw(normals, trial)


def track(basis: Basis, points: Floats) -> None:
    """Have the basis keep these arms up to date, if they fit in memory."""
    tracked = Tracked(basis.prior, points, basis.capacity)
    if len(basis.points) <= len(tracked.buffer):
        for part in in_chunks(basis, points) if len(basis.points) else ():
            view = BasisView(basis, points[part])
            tracked.buffer[: len(basis.points), part] = view.cross
            tracked.mean[part], tracked.variance[part] = view.mean, view.variance
        basis.tracked, tracked.size = tracked, len(basis.points)
