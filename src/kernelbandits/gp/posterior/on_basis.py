"""The form for long runs with a context: a posterior over the weights of a `Basis`.

It is built by chunks of results (`chunks.py`). A build can go on from an earlier one, so between two fits a study never
passes over all its results again.
"""

import copy
from collections.abc import Iterable
from typing import Self

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.gp.posterior.base import Form, Locate, Posterior, View
from kernelbandits.gp.posterior.basis import FEW_ARMS, Basis
from kernelbandits.gp.posterior.chunks import Chunk
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.views import FIRST_DRAW_INDEX
from kernelbandits.gp.posterior.weights import Joint, Marginals, Weights
from kernelbandits.spaces.points import NO_ARM, Point, Points

CHUNK = 1024  # results; a reopened study replays fewer than so many
POINTS_AT_ONCE = 4096  # of a view; on more, each part is worked out again when it is needed


class BasisPosterior(Posterior):
    """`Weights` behind the common interface."""

    lists_arms = False
    approximation = "with so many contexts the posterior is approximate"

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._latest: tuple[object, Marginals] | None = None  # since the last update, with what they are of

    @property
    def gain(self) -> float:  # type: ignore[override]
        return self.weights.dense.gain

    @property
    def level_variance(self) -> float:  # type: ignore[override]
        blocks = len(self.weights.blocks)
        return self.weights.basis.prior.block_variance / blocks if blocks else 0.0

    def copy(self) -> Self:
        other = copy.copy(self)
        other.weights = self.weights.copy()
        return other

    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        return _BasisView(self, points, context)

    def moments(self, point: Point) -> tuple[float, float]:
        marginals, row = self._marginals_at(point)
        return marginals.mean.item(row), marginals.variance.item(row)

    def effect_of(self, block: int) -> tuple[float, float]:
        return self.weights.effect_of(block)

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        marginals, row = self._marginals_at(point)
        self._latest = None
        self.weights.observe(marginals, row, target, precision, block)

    def marginals(self, points: Points, context: tuple[float, ...]) -> Marginals:
        basis = self.weights.basis
        if context and points.codes is basis.arms:
            return self._of_every_arm(context)
        contexts = basis.context(context) if context else basis.contexts(points.codes[:, basis.parameters :])
        return self.weights.marginals(basis.actions(points), contexts)

    def _marginals_at(self, point: Point) -> tuple[Marginals, int]:
        """With the point's row. An update mostly goes on from those that its ask worked out, for every arm."""
        basis = self.weights.basis
        codes, context = point.codes[: basis.parameters], point.codes[basis.parameters :]
        if point.arm != NO_ARM and basis.arm_count <= FEW_ARMS:
            return self._of_every_arm(context), point.arm
        if self._latest is None or self._latest[0] != point:
            action = basis.actions(Points(np.array([codes]), np.array([point.arm])))
            self._latest = point, self.weights.marginals(action, basis.context(context))
        return self._latest[1], 0

    def _of_every_arm(self, context: tuple[float, ...]) -> Marginals:
        if self._latest is None or self._latest[0] != context:
            basis = self.weights.basis
            self._latest = context, self.weights.marginals(basis.every_arm, basis.context(context))
        return self._latest[1]


class _BasisView:
    """The posterior at any number of points, in memory that does not grow with them times the weights."""

    def __init__(self, posterior: BasisPosterior, points: Points, context: tuple[float, ...]) -> None:
        self._posterior = posterior
        self._points = points
        self._context = context
        self._whole = posterior.marginals(points, context) if len(points) <= POINTS_AT_ONCE else None
        self._joint: Joint | None = None
        if self._whole:
            self.mean, self.variance = self._whole.mean, self._whole.variance
        else:
            self.mean, self.variance = np.hstack([[each.mean, each.variance] for each in self._parts()])

    def covariance(self, index: int) -> Floats:
        points = self._points
        if self._whole:
            (other,), row = self._joints(), index
        else:
            other, row = self._posterior.weights.joint(self._part(index, 1)), 0
        covariance = np.concatenate([joint.covariance(other, row) for joint in self._joints()])
        alike = np.flatnonzero((points.arms == points.arms[index]) & (points.codes[:, -1] == points.codes[index, -1]))
        covariance[alike[(points.codes[alike] == points.codes[index]).all(axis=1)]] = self.variance[index]
        return covariance

    def draw(self, normals: Normals, trial: int) -> Floats:
        rng = generator(normals.seed, Stream.DRAWS, FIRST_DRAW_INDEX + trial)
        basis = self._posterior.weights.basis
        shared = rng.standard_normal(len(basis.shared) + len(basis.action_parts))
        return np.concatenate([joint.draw(shared, rng) for joint in self._joints()])

    def _joints(self) -> Iterable[Joint]:
        if not self._whole:
            return map(self._posterior.weights.joint, self._parts())
        self._joint = self._joint or self._posterior.weights.joint(self._whole)
        return [self._joint]

    def _parts(self) -> Iterable[Marginals]:
        return (self._part(start, POINTS_AT_ONCE) for start in range(0, len(self._points), POINTS_AT_ONCE))

    def _part(self, start: int, size: int) -> Marginals:
        return self._posterior.marginals(self._points.take(slice(start, start + size)), self._context)


class BasisForm(Form):
    """Builds a `BasisPosterior`."""

    step = chunk = CHUNK

    def __init__(self, prior: Prior, encoding: Encoding) -> None:
        self._prior = prior
        self.encoding = encoding

    @cached_property
    def basis(self) -> Basis:
        return Basis(self._prior, self.encoding)

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        return count - count % CHUNK

    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> Posterior:
        return self.extended(BasisPosterior(Weights.of_prior(self.basis)), series, locate, link)

    def extended(self, earlier: Posterior, series: Series, locate: Locate, link: Linearised | None) -> Posterior:
        assert isinstance(earlier, BasisPosterior)
        if not len(series.values):
            return earlier.copy()
        return BasisPosterior(Chunk(earlier.weights, series, locate(series.point_ids)).weights(link))
