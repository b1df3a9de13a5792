"""The form for long runs with a context: a posterior over the weights of a `Basis`.

A build takes in the results by chunks, each of which is added to the precision matrix. It can go on from an earlier
build, so a study never passes over all its results again between two fits.
"""

import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kernelbandits._numeric import Floats, Ints, stable_order
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.gp.kernels.base import Kernel, Scaled
from kernelbandits.gp.kernels.contextual import Contextual
from kernelbandits.gp.posterior.arrowhead import Arrowhead, Design, Information, Reading
from kernelbandits.gp.posterior.base import Form, Locate, Posterior, View
from kernelbandits.gp.posterior.basis import Actions, Basis, Contexts
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.independent import Contribution, Independent
from kernelbandits.gp.posterior.laplace import Linearised, propagated
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Groups, Series, pool
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.views import FIRST_DRAW_INDEX
from kernelbandits.spaces.points import NO_ARM, Point, Points

CHUNK = 1024  # results; a reopened study replays fewer than so many, and a chunk takes 10 to 50 ms
POINTS_AT_ONCE = 4096  # of a view; on more, each part is worked out again when it is needed
LEAST_NOISE = 1e-8  # of the prior's variance, since a precision matrix loses twice the digits that a root does


class _Look(NamedTuple):
    """The posterior at some points.

    Attributes:
        dense: That of the dense weights' part.
        others: The contribution of the independent weights and of the remainder.
        other_variance: Its variance.
    """

    actions: Actions
    contexts: Contexts
    dense: Reading
    others: Contribution
    other_variance: Floats
    mean: Floats
    variance: Floats

    @property
    def factor(self) -> Floats:
        """Rows whose products are the covariances that are not due to an arm's own weights."""
        return np.hstack([self.dense.factor, self.actions.features * np.sqrt(np.abs(self.others.shared))])


class BasisPosterior(Posterior):
    """`information` holds the dense weights as of the last build, and `blocks` the moments of each block's effect."""

    lists_arms = False
    approximation = "with so many contexts the posterior is approximate"

    def __init__(
        self,
        form: "BasisForm",
        information: Information,
        dense: Arrowhead,
        independent: Independent,
        blocks: dict[int, tuple[float, float]],
    ) -> None:
        self.form = form
        self.information = information
        self.dense = dense
        self.independent = independent
        self.blocks = blocks
        self._latest: tuple[Point, _Look] | None = None  # since the last update

    @property
    def gain(self) -> float:  # type: ignore[override]
        return self.dense.gain

    @property
    def level_variance(self) -> float:  # type: ignore[override]
        return self.form.prior.block_variance / len(self.blocks) if self.blocks else 0.0

    def copy(self) -> Self:
        other = copy.copy(self)
        other.dense, other.independent, other.blocks = self.dense.copy(), self.independent.copy(), self.blocks.copy()
        return other

    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        return _BasisView(self, points, context)

    def moments(self, point: Point) -> tuple[float, float]:
        look = self._look_at(point)
        return look.mean.item(), look.variance.item()

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        look = self._look_at(point)
        self._latest = None
        surprise = 0.0 if target is None else target - look.mean.item()
        noise = 1 / precision + self.form.least_noise
        if block != NO_BLOCK and target is not None:
            effect, variance = self.blocks.get(block, self.form.block_prior)
            surprise -= effect
            gain = variance / (variance + noise + look.variance.item())
            self.blocks[block] = effect + gain * surprise, variance * (1 - gain)
            noise += variance
        self._observe_independent(look, 0, None if target is None else surprise, noise)
        has_own = self.form.basis.own_dense and point.arm != NO_ARM
        self.dense.observe(look.dense, point.arm if has_own else None, surprise, noise + look.other_variance.item())

    def _observe_independent(self, look: _Look, row: int, surprise: float | None, noise: float) -> None:
        if self.independent.bear_on(look.contexts):
            target = (
                None if surprise is None else surprise + (look.others.mean - self.form.levels(look.actions.arms))[row]
            )
            rest = noise + self.form.remainder(look)[row] + look.variance.item(row) - look.other_variance.item(row)
            self.independent.observe(look.actions, look.contexts, row, target, rest)

    def _look_at(self, point: Point) -> _Look:
        if self._latest is None or self._latest[0] != point:
            basis, width = self.form.basis, self.form.parameters
            actions = basis.action(point.codes[:width], point.arm)
            self._latest = point, self.look(actions, basis.context(point.codes[width:]))
        return self._latest[1]

    def look(self, actions: Actions, contexts: Contexts) -> _Look:
        """With one context for all, or one for each."""
        basis = self.form.basis
        own = contexts.features[:, : basis.own_dense]
        others = Contribution(self.form.levels(actions.arms), *basis.remainder(actions, contexts))
        if self.independent.bear_on(contexts):
            self.independent.add_to(others, actions, contexts)
        shared = actions.loadings * contexts.features.take(basis.shared, axis=1)
        dense = self.dense.read(shared, own, self._products(actions, own))
        other_variance = others.own + (actions.features**2 * others.shared).sum(axis=1)
        return _Look(
            actions, contexts, dense, others, other_variance, dense.mean + others.mean, dense.variance + other_variance
        )

    def _products(self, actions: Actions, own: Floats) -> Floats:
        arms = actions.arms
        if not own.shape[1]:
            return np.zeros((len(arms), self.dense.arms.shape[1]))
        if len(own) == 1 and (rows := actions.rows) is not None:
            return self.dense.products_in(own[0], rows)
        products = np.zeros((len(arms), self.dense.arms.shape[1]))
        for arm, positions in _by_arm(arms):
            products[positions] = own[positions if len(own) > 1 else [0]] @ self.dense.arms[arm].T
        return products


class _BasisView:
    """Different arms' own weights are independent. Among contexts that differ, only the dense weights' covariance is
    exact, and the rest is taken to be as high as it can be."""

    def __init__(self, posterior: BasisPosterior, points: Points, context: tuple[float, ...]) -> None:
        self._posterior = posterior
        self._points = points
        self._context = context
        self._whole = self._look(points) if len(points) <= POINTS_AT_ONCE else None
        if self._whole:
            self.mean, self.variance = self._whole.mean, self._whole.variance
        else:
            self.mean, self.variance = np.hstack([[look.mean, look.variance] for look in self._looks()])

    def _look(self, points: Points) -> _Look:
        form = self._posterior.form
        basis = form.basis
        contexts = basis.context(self._context) if self._context else basis.contexts(points.codes[:, form.parameters :])
        return self._posterior.look(basis.actions(points), contexts)

    def _looks(self):  # type: ignore[no-untyped-def]
        for start in range(0, len(self._points), POINTS_AT_ONCE):
            yield self._whole or self._look(self._points.take(slice(start, start + POINTS_AT_ONCE)))

    def covariance(self, index: int) -> Floats:
        one = self._look(self._points.take(slice(index, index + 1)))
        factor, spread = one.factor[0], one.dense.products[0, : self._posterior.form.basis.own_dense]
        parts = []
        for look in self._looks():
            own = look.contexts.features[:, : len(spread)] @ spread + np.sqrt(abs(look.others.own * one.others.own))
            parts.append(look.factor @ factor + own * (look.actions.arms == one.actions.arms) * (one.actions.arms >= 0))
        covariance = np.concatenate(parts)
        codes = self._points.codes
        covariance[(codes == codes[index]).all(axis=1) & (self._points.arms == self._points.arms[index])] = (
            self.variance[index]
        )
        return covariance

    def draw(self, normals: Normals, trial: int) -> Floats:
        rng = generator(normals.seed, Stream.DRAWS, FIRST_DRAW_INDEX + trial)
        shared, parts = None, []
        for look in self._looks():
            factor = look.factor
            shared = rng.standard_normal(factor.shape[1]) if shared is None else shared
            own = np.sqrt(np.abs(look.dense.own_variance + look.others.own))
            parts.append(factor @ shared + own * rng.standard_normal(len(own)))
        return np.concatenate(parts)


class BasisForm(Form):
    """Builds a `BasisPosterior`."""

    step = chunk = CHUNK

    def __init__(self, prior: Prior, encoding: Encoding) -> None:
        self.prior = prior
        self._encoding = encoding
        self.parameters = len(encoding.space.columns)
        self.block_prior = 0.0, prior.block_variance
        self._kernel = _contextual(prior.kernel)
        self.least_noise = LEAST_NOISE * float(self._kernel.sizes.sum())

    @cached_property
    def basis(self) -> Basis:
        return Basis(self._kernel, self._encoding)

    def levels(self, arms: Ints) -> Floats:
        level = self.prior.level
        return level[arms] if isinstance(level, np.ndarray) else np.full(len(arms), level)

    def remainder(self, look: _Look) -> Floats:
        shared, own = self.basis.remainder(look.actions, look.contexts)
        return own + (look.actions.features**2 * shared).sum(axis=1)  # type: ignore[no-any-return]

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        return max(bulk, count - count % CHUNK)

    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> Posterior:
        information = Information.of_prior(len(self.basis.shared), self.basis.own_variances)
        prior = BasisPosterior(self, information, information.at_prior(), Independent(self.basis), {})
        return self.extended(prior, series, locate, link)

    def extended(self, earlier: Posterior, series: Series, locate: Locate, link: Linearised | None) -> Posterior:
        assert isinstance(earlier, BasisPosterior)
        if not len(series.values):
            return earlier.copy()
        return _Chunk(earlier, series, locate).posterior(link)


class _Chunk:
    """Some results that follow a posterior which has only been built.

    The dense weights take them in together, as if the other weights were noise. Then the others take them in one by one.
    The effects of their blocks are found together with the dense weights, and are then taken as known.
    """

    def __init__(self, earlier: BasisPosterior, series: Series, locate: Locate) -> None:
        form, basis = earlier.form, earlier.form.basis
        self._earlier = earlier
        self._series = series
        points = locate(series.point_ids)
        self._look = look = earlier.look(basis.actions(points), basis.contexts(points.codes[:, form.parameters :]))
        features = look.contexts.features
        by_arm = _by_arm(points.arms) if basis.own_dense else []
        self._design = Design(look.actions.loadings * features[:, basis.shared], features[:, : basis.own_dense], by_arm)
        self._noise = look.other_variance + form.least_noise

        blocks = np.full(len(points), NO_BLOCK) if series.blocks is None else series.blocks
        self._blocks = np.unique(blocks[blocks != NO_BLOCK]).tolist()
        self._in_block = 1.0 * (blocks[:, None] == self._blocks)
        moments = [earlier.blocks.get(block, form.block_prior) for block in self._blocks]
        self._effects, self._effect_variances = np.array(moments).reshape(-1, 2).T
        self._offsets = look.others.mean + self._in_block @ self._effects

    def posterior(self, link: Linearised | None) -> BasisPosterior:
        earlier, look = self._earlier, self._look
        results = pool(self._series._replace(blocks=None), np.arange(len(look.mean)))
        before = look.dense.mean + self._offsets, look.variance + self._in_block @ self._effect_variances
        targets = propagated(results, link, before, self._solve)
        blocks, information, dense = earlier.blocks.copy(), self._information, self._dense
        residuals = targets.mean - self._offsets
        if self._blocks:
            added = slice(-len(self._blocks), None)
            changes, variances = dense.weights[added], (dense.root[:, added] ** 2).sum(axis=0)
            moments = zip((self._effects + changes).tolist(), variances.tolist(), strict=True)
            blocks.update(zip(self._blocks, moments, strict=True))
            information = earlier.information.plus(
                self._design, residuals - self._in_block @ changes, 1 / (1 / targets.weight + self._noise)
            )
            dense = information.solved()
        later = BasisPosterior(earlier.form, information, dense, earlier.independent.copy(), blocks)
        if later.independent.bear_on(look.contexts):
            reading = self._reading()
            own_targets = residuals + look.others.mean - earlier.form.levels(look.actions.arms) - reading.mean
            noises = 1 / targets.weight + earlier.form.least_noise + earlier.form.remainder(look) + reading.variance
            for row, (target, noise) in enumerate(zip(own_targets.tolist(), noises.tolist(), strict=True)):
                later.independent.observe(look.actions, look.contexts, row, target, noise)
        return later

    def _solve(self, targets: Groups):  # type: ignore[no-untyped-def]
        """Gives a function for the mean and the variance at each result."""
        information = self._earlier.information
        if self._blocks:
            information = information.widened(self._effect_variances)
        residuals = targets.mean - self._offsets
        self._information = information.plus(self._whole_design, residuals, 1 / (1 / targets.weight + self._noise))
        self._dense = self._information.solved()

        def moments() -> tuple[Floats, Floats]:
            reading, kept = self._reading(), 1 / (1 + targets.weight * self._noise)
            return targets.mean - kept * (residuals - reading.mean), kept * self._noise + kept**2 * reading.variance

        return moments

    @cached_property
    def _whole_design(self) -> Design:
        return self._design._replace(shared=np.hstack([self._design.shared, self._in_block]))

    def _reading(self) -> Reading:
        design = self._whole_design
        return self._dense.read(design.shared, design.own, self._dense.products_of(design))


def _by_arm(arms: Ints) -> list[tuple[int, Ints]]:
    """The positions of each listed arm among these."""
    order = stable_order(arms - NO_ARM)
    starts = np.flatnonzero(np.diff(arms[order], prepend=NO_ARM))
    return list(zip(arms[order[starts]].tolist(), np.split(order, starts)[1:], strict=True))


def _contextual(kernel: Kernel) -> Contextual:
    if isinstance(kernel, Scaled):
        return _contextual(kernel.kernel).scaled(kernel.factor)
    assert isinstance(kernel, Contextual)
    return kernel
