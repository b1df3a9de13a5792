"""A `Contextual` kernel as a linear model, whose features stay the same from one fit to the next.

The kernel is Σ C_g(a, a′) K_g(x, x′) over three *parts* g: the constant, the linear and the smooth kernel of the
context. Each K_g is factored into context features φᵢ(x), and each C_g into action features ψⱼ(a) and a diagonal that
is an arm's own. Both factors are principal components on a sample of *landmarks*, as in Nyström's method. Then

    f(a, x) = Σ wⱼᵢ ψⱼ(a) φᵢ(x) + Σ vₐᵢ φᵢ(x) + a remainder,

where i and j are of one part. The weights that matter most are *dense*: their joint posterior is kept, in
`arrowhead.py`. Each of the others has only a mean and a variance, in `independent.py`. The remainder is what the
landmarks do not span. It counts as noise, and stays in the posterior's variance.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels.base import Kernel, Scaled
from kernelbandits.gp.kernels.contextual import Contextual, matern
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.spaces.points import NO_ARM, Points

CONSTANT, LINEAR, SMOOTH = range(3)  # the parts

LANDMARKS = 160  # of the contexts, and of the actions; their eigenvectors take a few milliseconds
LINEAR_FEATURES = 64
SMOOTH_FEATURES = 48, 96  # as many as the arms have room for, within these limits
SHARED_WEIGHTS = 192  # that are dense
OWN_CELLS = 2**18  # of the matrices of the arms' dense weights, which a round reads once: 2 MB
FEW_ARMS = 64  # are all read in every round, and each has a weight of its own for every id
MAX_KEPT_ARMS = 20_000  # whose features are worked out beforehand
NEGLIGIBLE = 1e-9  # of the largest eigenvalue, or of a squared norm
SLIGHT = 1e-4  # of the largest prior variance of a feature; a smaller one is not worth a shared weight
LEAST_NOISE = 1e-8  # of the prior's variance, since a precision matrix loses twice the digits that a root does


class Actions(NamedTuple):
    """Some actions.

    Attributes:
        features: ψ, as rows.
        loadings: The ψ of each dense shared weight.
        own: For each part, the variance that ψ leaves out.
        smooth: The whole variance of the smooth part.
        arms: The numbers of those that are listed, and `NO_ARM` for the others.
        level: The prior's mean.
    """

    features: Floats
    loadings: Floats
    own: Floats
    smooth: Floats
    arms: Ints
    level: Floats


class Contexts(NamedTuple):
    """Some contexts.

    Attributes:
        features: The φ that dense weights may have, as rows.
        linear_residual: What those do not span of its scaled numbers; None if that is nothing.
        smooth_residual: The share of the smooth part's variance that they do not span.
        ids: See `Embedded`.
    """

    features: Floats
    linear_residual: Floats | None
    smooth_residual: Floats
    ids: Floats


class Basis:
    """For one fit. The context features are the constant, the linear and the smooth ones, each by falling variance.

    Attributes:
        arms: The codes of every arm; None on a box.
        arm_count: Their number; 0 on a box.
        kept_arms: Their `Actions`, unless they are too many.
        parameters: The number of codes in a point before those of its context.
        least_noise: A variance that is added to that of every result.
        action_parts: The part of each action feature.
        context_parts: That of each context feature.
        shared: The context feature of each dense shared weight.
        own_dense: How many of the first context features have a dense weight for each arm.
        own_variances: The prior's, of those weights.
        is_independent: For each action feature and context feature, whether their product needs an independent weight.
        landmarks: Those of the contexts. `to_smooth` turns the kernel between them and a context into smooth features.
        directions: Orthonormal columns, which turn a context's scaled numbers into linear features.
    """

    def __init__(self, prior: Prior, encoding: Encoding) -> None:
        self.prior = prior
        self.kernel = _unscaled(prior.kernel)
        self._encoding = encoding
        self.arms = encoding.space.rows
        self.arm_count = 0 if self.arms is None else len(self.arms)
        self.parameters = len(encoding.space.columns)
        self.least_noise = LEAST_NOISE * float(self.kernel.sizes.sum())
        s0, s1, s2, s3, s4 = self.kernel.sizes.tolist()
        self._common, self._varying = np.array([0.0, s1, s3]), np.array([s0, s2, s4])  # C_g = common + varying · A

        variances = np.outer(self._factor_actions(), self._factor_contexts())
        is_product = self.action_parts[:, None] == self.context_parts
        variances = (variances * is_product).ravel()
        kept = np.argsort(-variances, kind="stable")[:SHARED_WEIGHTS]
        self._loaded, self.shared = np.divmod(kept[variances[kept] > SLIGHT * variances.max()], is_product.shape[1])
        is_product[self._loaded, self.shared] = False

        # To keep every feature dense is worth twice the room, as a round then has no independent weights to visit.
        self.own_dense = is_product.shape[1] if self.arm_count else 0
        if self._room(2 * OWN_CELLS, len(self.shared)) < self.own_dense:
            self.own_dense = self._room(OWN_CELLS, len(self.shared))

        # On few arms, a product that has no shared dense weight adds to the variance of each arm's own.
        self._is_lumped = is_product[:, : self.own_dense] & (self.arm_count <= FEW_ARMS)
        is_product[:, : self.own_dense] &= ~self._is_lumped
        self.is_independent = is_product

        self.kept_arms: Actions | None = None
        if 0 < self.arm_count <= MAX_KEPT_ARMS:
            self.kept_arms = self.every_arm
        self.own_variances = self._own_variances(self.every_arm) if self.own_dense else np.empty((0, 0))
        self._latest: tuple[tuple[float, ...], Contexts] | None = None

    @property
    def every_arm(self) -> Actions:
        return self.kept_arms or self.actions(Points.every_arm(self._encoding.space))

    @cached_property
    def own_of_arms(self) -> Floats:
        """`every_arm.own`, without holding the features of them all."""
        arms, starts = Points.every_arm(self._encoding.space), range(0, self.arm_count, MAX_KEPT_ARMS)
        return np.vstack([self.actions(arms.take(slice(start, start + MAX_KEPT_ARMS))).own for start in starts])

    def actions(self, points: Points) -> Actions:
        """Of points that may have a context too."""
        if self.kept_arms and NO_ARM not in points.arms:
            return Actions._make(field[points.arms] for field in self.kept_arms)
        embedded = self.kernel.action.embedded(self._encoding.of_actions(points))
        features = self._offsets + self.kernel.of_actions(embedded, self._action_landmarks) @ self._to_actions
        whole = self._common + self.kernel.action_variance(embedded)[:, None] * self._varying
        own = np.maximum(whole - features**2 @ (self.action_parts[:, None] == np.arange(3)), NEGLIGIBLE * whole)
        last_columns = self._encoding.of_earlier(points) if self.prior.slopes else points.arms[:, None].astype(float)
        level = self.prior.mean(last_columns)
        return Actions(features, features[:, self._loaded], own, whole[:, SMOOTH].copy(), points.arms, level)

    def contexts(self, codes: Floats) -> Contexts:
        side = self.kernel.context
        points = side.embedded(self._encoding.of_contexts(codes))
        features = np.empty((len(codes), len(self.context_parts)))
        features[:, 0] = 1.0
        linear = features[:, 1 : 1 + self.directions.shape[1]] = points.numbers @ self.directions
        distances = side.distances(points, self.landmarks, points.numbers @ self.landmarks.numbers.T)
        smooth = features[:, 1 + linear.shape[1] :] = matern(distances) @ self.to_smooth
        residual = None
        if np.vdot(linear, linear) < (1 - NEGLIGIBLE) * np.vdot(points.numbers, points.numbers):
            residual = points.numbers - linear @ self.directions.T
        return Contexts(features, residual, abs(1 - np.vecdot(smooth, smooth)), points.ids)

    def context(self, codes: tuple[float, ...]) -> Contexts:
        """One. A round reads it several times, so the latest is remembered."""
        latest = self._latest
        if latest is None or latest[0] != codes:
            latest = self._latest = codes, self.contexts(np.array([codes]))
        return latest[1]

    def remainder(self, actions: Actions, contexts: Contexts) -> Floats:
        """Its variance. At a point that is none of the arms, it includes what an arm would have dense weights for."""
        variance = actions.smooth * contexts.smooth_residual
        if self.own_dense and actions is not self.kept_arms and NO_ARM in actions.arms:
            own = np.vecdot(self._own_variances(actions), contexts.features[:, : self.own_dense] ** 2)
            variance += own * (actions.arms == NO_ARM)
        return variance

    def shared_remainder(self, contexts: Contexts) -> Floats:
        """In each context, the variance of the remainder's weight on each action feature."""
        return contexts.smooth_residual[:, None] * (self.action_parts == SMOOTH)  # type: ignore[no-any-return]

    def _own_variances(self, actions: Actions) -> Floats:
        unshared: Floats = actions.features**2 @ self._is_lumped
        return actions.own[:, self.context_parts[: self.own_dense]] + unshared

    def _room(self, cells: int, shared: int) -> int:
        """The p for which each arm's p(p + m) cells add up to so many, beside m `shared` weights."""
        return int((math.sqrt(shared**2 + 4 * cells / max(self.arm_count, 1)) - shared) / 2)

    def _factor_actions(self) -> Floats:
        """Gives the mean square of each ψ.

        If every arm is a landmark, the least eigenvalue is taken from all and left to the diagonal, as in probabilistic
        PCA. Unrelated arms then need only one feature in each part, for what they have in common.
        """
        kernel = self.kernel
        landmarks = self._action_landmarks = kernel.action.embedded(self._encoding.typical_actions(LANDMARKS))
        alike = kernel.of_actions(landmarks, landmarks)
        maps, variances = [], []
        for common, varying in zip(self._common, self._varying, strict=True):
            values, vectors = np.linalg.eigh(common + varying * alike)
            above = values - (max(values[0], 0.0) if len(values) == self.arm_count > 1 else 0.0)
            kept = above > SLIGHT * values[-1]
            maps.append(vectors[:, kept] * np.sqrt(above[kept]) / values[kept])
            variances.append(above[kept] / len(values))
        self.action_parts = np.repeat(np.arange(3), list(map(len, variances)))
        whole = np.hstack(maps)
        self._offsets = self._common[self.action_parts] * whole.sum(axis=0)
        self._to_actions = self._varying[self.action_parts] * whole
        return np.concatenate(variances)

    def _factor_contexts(self) -> Floats:
        """Gives the mean square of each φ."""
        side = self.kernel.context
        landmarks = self.landmarks = side.embedded(self._encoding.typical_contexts(LANDMARKS))
        products = landmarks.numbers @ landmarks.numbers.T
        linear_values, vectors = _leading(products, LINEAR_FEATURES)
        self.directions = landmarks.numbers.T @ (vectors / np.sqrt(linear_values))
        room = self._room(OWN_CELLS, SHARED_WEIGHTS) - len(linear_values)
        gram = matern(side.distances(landmarks, landmarks, products))
        smooth_values, vectors = _leading(gram, int(np.clip(room, *SMOOTH_FEATURES)))
        self.to_smooth = vectors / np.sqrt(smooth_values)
        self.context_parts = np.repeat(np.arange(3), [1, len(linear_values), len(smooth_values)])
        return np.r_[len(products), linear_values, smooth_values] / len(products)  # type: ignore[no-any-return]


def _unscaled(kernel: Kernel) -> Contextual:
    """With any factor taken into its sizes."""
    if isinstance(kernel, Scaled):
        return _unscaled(kernel.kernel).scaled(kernel.factor)
    assert isinstance(kernel, Contextual)
    return kernel


def _leading(matrix: Floats, most: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that are more than rounding, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > max(NEGLIGIBLE * values[-1], 0.0))[::-1][:most]
    return values[kept], vectors[:, kept]
