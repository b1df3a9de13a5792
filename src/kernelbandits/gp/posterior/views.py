"""An inducing set read at some points: means, variances, covariances and joint draws."""

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, column_norms
from kernelbandits._parts import in_parts
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.gp.posterior.admission import NUGGET
from kernelbandits.gp.posterior.base import View
from kernelbandits.gp.posterior.cholesky import pivoted_cholesky
from kernelbandits.gp.posterior.inducing import InducingSet
from kernelbandits.gp.posterior.sampler import CHUNK, PriorSampler
from kernelbandits.gp.posterior.tracked import MAX_CELLS, Tracked

EXACT_DRAWS = 768  # points; an exact draw costs their cube, so on more it is pathwise
MAX_WHOLE_CELLS = 4 * CHUNK  # of the kernel between an inducing set and the points of a view: 32 MB
LEAST_CHUNK = 256  # points; fewer would spend the time in Python
FIRST_DRAW_INDEX = 2**40  # in the stream of draws, beyond the blocks of `Normals`


class InducingView:
    """The posterior at the rows of X. `left` is the share of each remainder that its cells leave unknown, or None."""

    def __init__(self, inducing: InducingSet, X: Floats) -> None:
        self.inducing = inducing
        self.X = X
        self.sampler = PriorSampler(inducing.prior.kernel, X)
        remainder = np.maximum(inducing.prior.kernel.diagonal(X) - column_norms(self.features), 0.0)
        self.mean = inducing.prior.mean(X) + inducing.weights @ self.features
        self.left = None
        if inducing.cells.touch(X):
            offsets, self.left = inducing.cells.at(X, remainder)
            self.mean += offsets
            remainder *= self.left
        self.variance = remainder + column_norms(inducing.root @ self.features)

    @cached_property
    def cross(self) -> Floats:
        """The kernel between the inducing set and the points."""
        return self.inducing.cross(self.X)

    @cached_property
    def features(self) -> Floats:
        """φ at each point, as columns."""
        features = self.inducing.features_of_members(self.X)
        return self.inducing.whiten(self.cross) if features is None else features

    def covariance(self, index: int) -> Floats:
        inducing = self.inducing
        own = inducing.whiten(self.cross[:, index])
        prior = inducing.prior.kernel.matrix(self.X[[index]], self.X)[0]
        left = None if self.left is None else self.left * self.left[index]
        return self._joined((inducing.root @ own) @ inducing.root, prior, own, left)

    def draw(self, normals: Normals, trial: int) -> Floats:
        """The weights' part is always exact. The remainder's is exact on few points, and pathwise on many."""
        inducing = self.inducing
        rng = generator(normals.seed, Stream.DRAWS, FIRST_DRAW_INDEX + trial)
        weights = rng.standard_normal(len(inducing.root)) @ inducing.root
        if len(self.X) <= EXACT_DRAWS:
            remainder = self._exact_remainder(rng)
            return weights @ self.features + (remainder if self.left is None else np.sqrt(self.left) * remainder)
        on_points, on_inducing = self.sampler.draw(inducing.points, rng)
        return self._joined(weights, on_points, inducing.whiten(on_inducing), self.left)  # Matheron's rule

    def _joined(self, weights: Floats, function: Floats, interpolant: Floats, left: Floats | None) -> Floats:
        """φᵀ weights, plus √left times the remainder of a function: its values less φᵀ interpolant."""
        duals = self.inducing.duals
        if left is None:
            return function + duals(weights - interpolant) @ self.cross
        return duals(weights) @ self.cross + np.sqrt(left) * (function - duals(interpolant) @ self.cross)

    def _exact_remainder(self, rng: np.random.Generator) -> Floats:
        gram = self.sampler.gram
        covariance = gram - self.features.T @ self.features
        factor, order = pivoted_cholesky(covariance, NUGGET * gram.max(), self.inducing.admission.tilt)
        remainder = np.empty(len(order))
        remainder[order] = rng.standard_normal(len(factor)) @ factor
        return remainder


class TrackedView(InducingView):
    """The posterior at the tracked arms, whose moments need no work."""

    def __init__(self, inducing: InducingSet, tracked: Tracked, sampler: PriorSampler) -> None:
        tracked.catch_up()
        self.inducing = inducing
        self.X = tracked.points
        self.cross = tracked.cross
        self.sampler = sampler
        self.mean = tracked.mean
        self.variance = tracked.variance
        self.left = tracked.left


class ChunkedView:
    """The posterior at any number of points, in memory that does not grow with the inducing set."""

    def __init__(self, inducing: InducingSet, X: Floats) -> None:
        self.inducing = inducing
        self.X = X
        self.mean = np.empty(len(X))
        self.variance = np.empty(len(X))
        inducing.apply_deferred()
        in_parts(self._read, len(X), _step(inducing), len(X))

    def _read(self, part: slice) -> None:
        view = InducingView(self.inducing, self.X[part])
        self.mean[part] = view.mean
        self.variance[part] = view.variance

    def covariance(self, index: int) -> Floats:
        step = _step(self.inducing)
        parts = (np.vstack([self.X[index], self.X[start : start + step]]) for start in range(0, len(self.X), step))
        return np.concatenate([InducingView(self.inducing, part).covariance(0)[1:] for part in parts])

    def draw(self, normals: Normals, trial: int) -> Floats:
        return InducingView(self.inducing, self.X).draw(normals, trial)


def view_at(inducing: InducingSet, X: Floats) -> View:
    return InducingView(inducing, X) if len(X) * len(inducing.points) <= MAX_WHOLE_CELLS else ChunkedView(inducing, X)


def _step(inducing: InducingSet) -> int:
    return max(LEAST_CHUNK, CHUNK // max(len(inducing.points), 1))


def track(inducing: InducingSet, arms: Floats, kind: type[Tracked] = Tracked) -> None:
    """Have the inducing set keep these arms up to date, if they fit in memory."""
    room = min(inducing.admission.room, MAX_CELLS // len(arms))
    if len(inducing.points) > room:
        return
    tracked = kind(inducing.prior, arms, inducing.points, room)
    if not inducing.exact:
        tracked.left = np.ones(len(arms))

    def fill(part: slice) -> None:
        view = InducingView(inducing, arms[part])
        tracked.cross[:, part] = view.cross
        tracked.put(part, view.mean, view.variance, view.left)

    inducing.apply_deferred()
    in_parts(fill, len(arms) if tracked.size else 0, _step(inducing), len(arms))
    inducing.tracked = tracked


def track_cells(inducing: InducingSet, x: Floats) -> None:
    """Bring up to date the tracked arms that are in a cell of x."""
    if inducing.tracked:
        arms = np.flatnonzero(inducing.cells.shared_with(x, inducing.tracked.points))
        view = InducingView(inducing, inducing.tracked.points[arms])
        inducing.tracked.put(arms, view.mean, view.variance, view.left)
