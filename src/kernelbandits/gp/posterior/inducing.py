"""The posterior on rows of features, in the span of the m distinct points played so far.

With LLᵀ the kernel's matrix on those points, φ(x) = L⁻¹k(x) and f(x) = φ(x)ᵀw + a *remainder* that no result has
touched, of variance k(x,x) − ‖φ(x)‖². The weights' posterior is N(θ, SᵀS). A round costs O(m²).
Playing a member again only shrinks its Sφ and SᵀSφ, so they are not computed again.

Once the inducing set is full, a new point's remainder is left to `cells.py`, and the posterior is no longer `exact`.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._blas import add_outer, solve_lower
from kernelbandits._numeric import Floats, column_norms, row_keys
from kernelbandits.gp.posterior.admission import NEGLIGIBLE, NUGGET, Admission
from kernelbandits.gp.posterior.blocks import Blocks, Observation, shared_covariance
from kernelbandits.gp.posterior.cells import Cells
from kernelbandits.gp.posterior.cholesky import upper_root
from kernelbandits.gp.posterior.laplace import Linearised, linearised
from kernelbandits.gp.posterior.lazy import LazyTracked
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Groups
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.projection import Projection
from kernelbandits.gp.posterior.tracked import Tracked
from kernelbandits.gp.posterior.update import information, potter, solve

DRIFT_JITTER = 1e-9  # of k(x,x); pooling over time is approximate, and its matrix must still have a Cholesky factor

GROW_SINGLY = 256  # points; copying larger matrices for each new point would cost more than the update
GROWTH = 64  # so they grow by this many rows at a time


class _Look(NamedTuple):
    """One point, by its bytes: φ, Sφ, k(x,x), the variance of its remainder, and SᵀSφ if that is known."""

    key: bytes
    features: Floats
    direction: Floats
    whole: float
    remainder: float
    column: Floats | None = None


class _Deferred(NamedTuple):
    """A deferred rank-one update of S: a point's Sφ and SᵀSφ, and the share of its variance that is left."""

    direction: Floats
    column: Floats
    kept: float


class InducingSet:
    """The state, and its updates. `views.py` reads it.

    Attributes:
        points: The features of the inducing set, (m, d).
        cross: Gives the kernel between those and the rows of a matrix.
        weights: θ.
        cells: What is known of the remainders.
        blocks: What the results in each block have said.
        tracked: Arms whose mean and variance are kept up to date, if any.
    """

    def __init__(self, prior: Prior, width: int, admission: Admission, cells: Cells) -> None:
        self.prior = prior
        self.admission = admission
        self._rest_on(np.empty((0, width)))
        self.weights = np.empty(0)
        self.gain = 0.0
        self.cells = cells
        self.blocks = Blocks(prior.block_variance)
        self.tracked: Tracked | None = None
        self._left_out = 0.0  # the largest remainder of a point with a result, as a share of k(x,x)
        self._members: dict[bytes, int] = {}  # each point's position
        self._lower = np.empty((0, 0))  # L, perhaps bordered by an identity to grow into
        self._root = np.empty((0, 0))  # S, likewise
        self._last_look: _Look | None = None  # since S last changed
        self._last_observed: _Look | None = None  # the member that changed it, with its Sφ and SᵀSφ rescaled
        self._deferred: _Deferred | None = None

    def _rest_on(self, points: Floats) -> None:
        self.points = points
        self.cross = self.prior.kernel._against(points)

    def copy(self) -> "InducingSet":
        self.apply_deferred()
        other = copy.copy(self)  # points and members are replaced when they change, and so is L unless it has a border
        other.weights = self.weights.copy()
        other.cells = self.cells.copy()
        other._root = self._root.copy()
        if len(self._lower) > len(self.points):
            other._lower = self._lower.copy()
        if self.tracked:
            other.tracked = self.tracked.copy()
        return other

    @property
    def exact(self) -> bool:
        return not self._left_out

    @property
    def root(self) -> Floats:
        """S."""
        self.apply_deferred()
        return self._root[: len(self.points), : len(self.points)]

    def apply_deferred(self) -> None:
        """Reading `root` does this too, so call it before several threads read."""
        if self._deferred:
            direction, column, kept = self._deferred
            factor = potter(float(direction @ direction), kept)
            add_outer(self._root[: len(column)], factor, direction, _padded(column, len(self._root)))
            self._deferred = None

    def whiten(self, right: Floats, transposed: bool = False) -> Floats:
        """L⁻¹ right, or L⁻ᵀ right."""
        return solve_lower(self._lower, _padded(right, len(self._lower)), transposed)[: len(right)]

    def duals(self, weights: Floats) -> Floats:
        """The c for which φ(x)ᵀ weights = cᵀk(x)."""
        return self.whiten(weights, transposed=True)

    def mean_at(self, X: Floats) -> Floats:
        """Less what the cells say."""
        if (members := self._positions(X)) is None:
            return self.prior.mean(X) + self.duals(self.weights) @ self.cross(X)
        lower = self._lower[:, : len(self.points)]
        are_few = 2 * len(members) < len(lower)  # so that copying their rows is quicker than using all
        return self.prior.mean(X) + (lower[members] @ self.weights if are_few else (lower @ self.weights)[members])

    def features_of_members(self, X: Floats) -> Floats | None:
        """φ at each row, as columns; None unless all are members. A member's φ is its row of L."""
        members = self._positions(X)
        return None if members is None else self._lower[members, : len(self.points)].T

    def _positions(self, X: Floats) -> list[int] | None:
        if not len(X) or X[-1].tobytes() not in self._members:  # which settles it for most sets
            return None
        positions = list(map(self._members.get, row_keys(X).tolist()))
        return None if None in positions else positions  # type: ignore[return-value]

    def observe(self, x: Floats, target: float | None, precision: float, block: int = NO_BLOCK) -> bool:
        """Condition on a result at x. With no target, the mean stays. True if its cells have changed."""
        look = self._admit(x)
        key, features, direction, _, remainder, column = look
        level = float(self.prior.mean(x)[0])
        noise = 1.0 / precision
        if remainder and self.cells.touch(x):
            offset, left = self.cells.at(x, np.array([remainder]))
            level += offset.item()
            noise += remainder * left.item()
        else:
            noise += remainder
        if target is not None and block != NO_BLOCK:
            own = Observation(features.copy(), target - level, noise)
            features, residual, noise = self.blocks.contrast(block, own)
            self.blocks = self.blocks.including(block, own)
            key, direction, column = b"", self.root @ features, None
            target = level + residual
        surprise = 0.0 if target is None else target - (level + float(features @ self.weights))
        column = direction @ self.root if column is None else column
        total = self._update(direction, column, surprise, noise, key)
        if remainder:
            self.cells.observe(x, remainder, surprise, total)
        elif key in self._members:
            kept = noise / total
            self._last_observed = _Look(key, features, math.sqrt(kept) * direction, look.whole, 0.0, kept * column)
        return remainder > 0

    def expect(self, X: Floats, precisions: Floats) -> None:
        """Shrink the variance at many points at once. None of them joins, and no arm may be tracked."""
        projection = self._projection(X)
        parts = (
            (self.root @ features, np.zeros(len(remainder)), 1 / precisions[rows] + remainder)
            for rows, features, remainder in projection.parts()
        )
        _, shrinkage, gain = solve(projection.size, parts)
        self._root = shrinkage @ self.root
        self._left_out = max(self._left_out, projection.left_out)
        self._last_look = self._last_observed = None
        self.gain += gain
        self.cells.expect(X, projection.remainder, 1 / precisions + projection.remainder)

    def set_level_apart(self) -> float:
        """Shrink the variance as if the blocks' effects added up to nothing, and give that of the level."""
        features, residual, noise = self.blocks.level(len(self.points))
        surprise = residual - float(features @ self.weights) if self.prior.blocks_cancel else 0.0
        direction = self.root @ features
        variance = self._update(direction, direction @ self.root, surprise, noise, key=b"") - noise
        return max(variance, self.blocks.variance / len(self.blocks.means))

    def _update(self, direction: Floats, column: Floats, surprise: float, noise: float, key: bytes) -> float:
        """Condition on an observation of φᵀw, given Sφ, SᵀSφ and its excess over the mean. Gives its variance."""
        self._last_look = self._last_observed = None
        variance = float(direction @ direction)
        total = variance + noise
        self.weights += column * (surprise / total)
        if self._deferred:  # so S has not been read since, and this is the same point again
            self._deferred = self._deferred._replace(kept=self._deferred.kept * noise / total)
        else:
            self._deferred = _Deferred(direction, column, noise / total)
        # Deferring makes rounding depend on when S is read, and only `LazyTracked` breaks ties with a tolerance.
        if not isinstance(self.tracked, LazyTracked):
            self.apply_deferred()
        self.gain += information(variance, noise)
        if self.tracked:
            self.tracked.observe(key, lambda: self.duals(column), surprise, total, noise)
        return total

    def moments(self, x: Floats) -> tuple[float, float]:
        """The mean and the variance at one point, less what the cells say. An update there goes on from this work."""
        look = self._look_at(x)
        mean = self.prior.mean(x).item() + float(look.features @ self.weights)
        return mean, look.remainder + float(look.direction @ look.direction)

    def _look_at(self, x: Floats) -> _Look:
        key = x.tobytes()
        if self._last_observed and self._last_observed.key == key:
            return self._last_observed
        if self._last_look is None or self._last_look.key != key:
            member = self._members.get(key)
            whole = self.prior.kernel.diagonal(x).item()
            features = self.whiten(self.cross(x).ravel()) if member is None else self._lower[member, : len(self.points)]
            remainder = max(whole - float(features @ features), 0.0) if member is None else 0.0
            self._last_look = _Look(key, features, self.root @ features, whole, remainder)
        return self._last_look

    def _admit(self, x: Floats) -> _Look:
        """The point, once it has joined the inducing set if it may."""
        key, features, direction, whole, remainder, _ = look = self._look_at(x)
        is_new = key not in self._members and whole > 0
        if is_new and self.admission.lets_in(remainder / whole, len(self.points), self._left_out):
            pivot = math.sqrt(remainder + NUGGET * whole)
            return _Look(key, self._grow(x, features, pivot), np.append(direction, pivot), whole, 0.0)
        if remainder <= NEGLIGIBLE * whole:
            return look._replace(remainder=0.0) if remainder else look
        self._left_out = max(self._left_out, remainder / whole)
        return look

    def _grow(self, x: Floats, features: Floats, pivot: float) -> Floats:
        size = len(self.points)
        wider = size + (1 if size < GROW_SINGLY else GROWTH)
        if len(self._lower) == size:
            self._lower = _bordered(self._lower, wider)
        if len(self._root) == size:
            self._root = _bordered(self._root, wider)
        self._lower[size, :size] = features
        self._lower[size, size] = pivot
        self._rest_on(np.vstack([self.points, x]))
        self.weights = np.append(self.weights, 0.0)
        self._members = {**self._members, x.tobytes(): size}
        if self.tracked and not self.tracked.grow(self.points):
            self.tracked = None
        return self._lower[size, : size + 1]

    def forget(self, kept: float) -> None:
        """Drift: μ ← √kept μ and Σ ← kept Σ + (1 − kept) K, about the prior mean. This step costs O(m³)."""
        covariance = kept * (self.root.T @ self.root)
        covariance.flat[:: len(covariance) + 1] += 1 - kept
        self._root = upper_root(covariance)
        self._last_look = self._last_observed = None
        self.weights = self.weights * math.sqrt(kept)
        if self.tracked:
            self.tracked.forget(kept)

    def load(self, X: Floats, groups: Groups, link: Linearised | None) -> None:
        """Start from groups at the rows of X, each in one block at most. See `linearised` for the `link`."""
        projection = self._span(X, groups)
        level = self.prior.mean(X)

        def solve_for(targets: Groups) -> None:
            parts = self.blocks.whitened(targets, projection, targets.mean - level)
            self.weights, self._root, self.gain = solve(projection.size, parts)

        def misfits(targets: Groups) -> Floats:
            """What the inducing set and the blocks leave unexplained."""
            rough = targets.mean - level - projection.along(self.weights, self.duals(self.weights))
            if groups.shares is None:
                return rough
            return rough - self.blocks.effects(groups, rough, 1 / targets.weight + projection.remainder)

        def moments_for(targets: Groups) -> tuple[Floats, Floats]:
            solve_for(targets)
            mean = targets.mean - misfits(targets) / (1 + targets.weight * projection.remainder)
            return mean, self._variances(projection, targets)

        if link is None:
            solve_for(groups)
        targets = groups if link is None else linearised(groups, link, moments_for)
        self._note_the_rest(targets, projection, level)
        if not self.exact:
            self.cells.load(X, projection.remainder, misfits(targets), 1 / targets.weight)

    def load_aged(
        self, X: Floats, groups: Groups, link: Linearised | None, with_each_other: Floats, with_now: Floats
    ) -> None:
        """As `load`, for any groups of an f that drifts, given their correlations in time."""
        projection = self._span(X, groups)
        features = np.hstack([part.features for part in projection.parts()])
        level = self.prior.mean(X)
        jitter = DRIFT_JITTER * (self.prior.kernel.diagonal(X).max() + self.blocks.variance)
        covariance = (features.T @ features) * with_each_other + shared_covariance(groups, self.blocks.variance)

        def solve_for(targets: Groups) -> tuple[Floats, Any]:
            noise = 1 / targets.weight + projection.remainder + jitter
            lower = np.linalg.cholesky(covariance + np.diag(noise)).astype(float)
            solved = solve_lower(lower, np.column_stack([features.T * with_now[:, None], targets.mean - level]))
            explained = solved[:, :-1]
            self.weights = solved[:, -1] @ explained
            self._root = upper_root(np.eye(len(features)) - explained.T @ explained)
            self.gain = float(np.log(np.diagonal(lower) / np.sqrt(noise)).sum())
            mean = targets.mean - solve_lower(lower, solved[:, -1].copy(), transposed=True) / targets.weight
            if link is None:
                return mean, 0.0
            return mean, (1 - column_norms(solve_lower(lower, np.eye(len(X)))) / targets.weight) / targets.weight

        self._note_the_rest(linearised(groups, link, solve_for), projection, level)

    def _variances(self, projection: Projection, targets: Groups) -> Floats:
        """Of what each target measures. With its block's effect that may be better known than f is."""
        of_weights = np.concatenate([column_norms(self.root @ part.features) for part in projection.parts()])
        return np.minimum(of_weights + projection.remainder, 1 / targets.weight)

    def _note_the_rest(self, targets: Groups, projection: Projection, level: Floats) -> None:
        """What the weights do not hold: how much is left out, and what each block has said."""
        self._left_out = projection.left_out
        if targets.shares is not None:
            self.blocks = self.blocks.loaded(targets, projection, targets.mean - level)

    def _span(self, X: Floats, groups: Groups) -> Projection:
        """Choose the inducing set among the rows of X, and project them on it."""
        points, self._lower = self.admission.choose(self.prior.kernel, X, groups)
        self._rest_on(points)
        self._members = {row.tobytes(): index for index, row in enumerate(points)}
        return self._projection(X)

    def _projection(self, X: Floats) -> Projection:
        whole = self.prior.kernel.diagonal(X)
        return Projection(self.cross, self.whiten, len(self.points), X, whole)


def _bordered(matrix: Floats, size: int) -> Floats:
    grown = np.eye(size)
    grown[: len(matrix), : len(matrix)] = matrix
    return grown


def _padded(array: Floats, size: int) -> Floats:
    if len(array) == size:
        return array
    return np.concatenate([array, np.zeros((size - len(array), *array.shape[1:]))])
