"""A `Contextual` kernel as a linear model, whose features stay the same from one fit to the next.

The kernel is Σ C_g(a, a′) K_g(x, x′) over three *parts* g: the constant, the linear and the smooth kernel of the context.
Each K_g is factored into context features φᵢ(x), and each C_g into action features ψⱼ(a) and a diagonal that is an
arm's own. Both factors are principal components on a sample of *landmarks*, as in Nyström's method. Then

    f(a, x) = Σ wⱼᵢ ψⱼ(a) φᵢ(x) + Σ vₐᵢ φᵢ(x) + a remainder,

where i and j are of one part. The weights that matter most are *dense*: their joint posterior is kept, in
`arrowhead.py`. Each of the others has only a mean and a variance, in `independent.py`. The remainder is what the
landmarks do not span. It counts as noise, and stays in the posterior's variance.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels.contextual import Contextual, matern
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.spaces.points import NO_ARM, Points

CONSTANT, LINEAR, SMOOTH = range(3)  # the parts

LANDMARKS = 160  # of the contexts, and of the actions; their eigenvectors take a few milliseconds
LINEAR_FEATURES = 64
SMOOTH_FEATURES = 96
SHARED_WEIGHTS = 192  # that are dense
OWN_CELLS = 2**18  # of the matrices of the arms' dense weights, which a round reads once: 2 MB
MAX_KEPT_ARMS = 20_000  # whose features are worked out beforehand
MAX_ID_ARMS = 64  # with more, an id has no weight of its own for each arm
NEGLIGIBLE = 1e-9  # of the largest eigenvalue, or of a squared norm
SLIGHT = 1e-4  # of the largest prior variance of a product of features; a smaller one is not worth a dense weight


class Actions(NamedTuple):
    """Some actions.

    Attributes:
        features: ψ, as rows.
        loadings: The ψ of each dense shared weight.
        own: For each part, the variance that ψ leaves out.
        arms: The numbers of those that are listed, and `NO_ARM` for the others.
        rows: The same as a slice, if they follow each other in the list.
    """

    features: Floats
    loadings: Floats
    own: Floats
    arms: Ints
    rows: slice | None = None

    def take(self, rows: Ints | slice) -> "Actions":
        """Of every arm."""
        fields = self.features[rows], self.loadings[rows], self.own[rows], self.arms[rows]
        return Actions(*fields, rows if isinstance(rows, slice) else None)


class Contexts(NamedTuple):
    """Some contexts.

    Attributes:
        features: The φ that dense weights may have, as rows.
        rest: What those leave of the linear part; None if that is nothing.
        left: The variance of the smooth part that they leave.
        ids: See `Embedded`.
    """

    features: Floats
    rest: Floats | None
    left: Floats
    ids: Floats


class Basis:
    """For one fit. Context features are in order of their prior variance.

    Attributes:
        arm_count: The number of listed arms; 0 on a box.
        own_dense: How many of the first context features have a dense weight for each arm.
        shared: The context feature of each dense shared weight.
        action_parts: The part of each action feature.
        context_parts: That of each context feature.
        is_left_over: For each pair of those two, whether their product needs a weight and has no dense one.
        own_variances: The prior's, of each arm's dense weights.
    """

    def __init__(self, kernel: Contextual, encoding: Encoding) -> None:
        self.kernel = kernel
        self._encoding = encoding
        rows = encoding.space.rows
        self.arm_count = 0 if rows is None else len(rows)
        s0, s1, s2, s3, s4 = kernel.sizes.tolist()
        self._common, self._varying = np.array([0.0, s1, s3]), np.array([s0, s2, s4])  # C_g = common + varying · A

        action_variances = self._factor_actions()
        context_variances = self._factor_contexts()
        dense = len(context_variances)

        is_product = self.action_parts[:, None] == self.context_parts
        variances = (np.outer(action_variances, context_variances) * is_product).ravel()
        kept = np.argsort(-variances, kind="stable")[:SHARED_WEIGHTS]
        self._loaded, self.shared = np.divmod(kept[variances[kept] > SLIGHT * variances.max()], dense)
        is_product[self._loaded, self.shared] = False

        # Each arm has p(p + m) cells, for p weights of its own and m shared ones.
        cells, shared = OWN_CELLS / max(self.arm_count, 1), len(self.shared)
        fitting = int((math.sqrt(shared**2 + 4 * cells) - shared) / 2)
        self.own_dense = min(fitting, dense) if self.arm_count else 0

        # Few arms can each learn what the shared weights leave of their dense features.
        self._is_lumped = is_product[:, : self.own_dense] & (self.arm_count <= MAX_ID_ARMS)
        is_product[:, : self.own_dense] &= ~self._is_lumped
        self.is_left_over = is_product

        self._every_arm: Actions | None = None
        if 0 < self.arm_count <= MAX_KEPT_ARMS:
            self._every_arm = self.every_arm()._replace(rows=slice(None))
        self.own_variances = self._own_variances(self.every_arm()) if self.own_dense else np.empty((0, 0))
        self._is_smooth = 1.0 * (self.action_parts == SMOOTH)
        self._latest: tuple[tuple[float, ...], Contexts] | None = None

    def every_arm(self) -> Actions:
        return self.actions(Points.every_arm(self._encoding.space))

    def remainder(self, actions: Actions, contexts: Contexts) -> tuple[Floats, Floats]:
        """The variance of its weight on each action feature in each context, and that which is each point's own."""
        own = actions.own[:, SMOOTH] * contexts.left
        if self.own_dense and actions.rows is None and NO_ARM in actions.arms:
            of_arms = (self._own_variances(actions) * contexts.features[:, : self.own_dense] ** 2).sum(axis=1)
            own += of_arms * (actions.arms == NO_ARM)
        return contexts.left[:, None] * self._is_smooth, own

    def _own_variances(self, actions: Actions) -> Floats:
        return actions.own[:, self.context_parts[: self.own_dense]] + actions.features**2 @ self._is_lumped

    def actions(self, points: Points) -> Actions:
        """Of points that may have a context too."""
        if self._every_arm is not None:
            if points.codes is self._encoding.space.rows:
                return self._every_arm
            if NO_ARM not in points.arms:
                return self._every_arm.take(points.arms)
        embedded = self.kernel.action.embedded(self._encoding.of_actions(points))
        features = self._offsets + self.kernel.of_actions(embedded, self._action_landmarks) @ self._to_actions
        whole = self._common + self.kernel.action_variance(embedded)[:, None] * self._varying
        own = whole - features**2 @ (self.action_parts[:, None] == np.arange(3))
        return Actions(features, features[:, self._loaded], np.maximum(own, NEGLIGIBLE * whole), points.arms)

    def action(self, codes: tuple[float, ...], arm: int) -> Actions:
        if self._every_arm is not None and arm != NO_ARM:
            return self._every_arm.take(slice(arm, arm + 1))
        return self.actions(Points(np.array([codes]), np.array([arm])))

    def contexts(self, codes: Floats) -> Contexts:
        side = self.kernel.context
        points = side.embedded(self._encoding.of_contexts(codes))
        products = points.numbers @ self._directions
        linear, with_landmarks = products[:, : self._linear], products[:, self._linear :]
        smooth = matern(side.distances(points, self._landmarks, with_landmarks)) @ self._to_smooth
        features = np.empty((len(codes), len(self._places)))
        features[:, self._places] = np.concatenate([np.ones((len(codes), 1)), linear, smooth], axis=1)
        rest = None
        if (np.einsum("ij,ij->i", linear, linear) < (1 - NEGLIGIBLE) * points.norms).any():
            rest = points.numbers - linear @ self._directions[:, : self._linear].T
        return Contexts(features, rest, np.abs(1 - np.einsum("ij,ij->i", smooth, smooth)), points.ids)

    def context(self, codes: tuple[float, ...]) -> Contexts:
        """One. A round reads it several times, so the latest is remembered."""
        latest = self._latest
        if latest is None or latest[0] != codes:
            latest = self._latest = codes, self.contexts(np.array([codes]))
        return latest[1]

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
            above = values - (max(values[0], 0.0) if len(values) == self.arm_count else 0.0)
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
        landmarks = self._landmarks = side.embedded(self._encoding.typical_contexts(LANDMARKS))
        products = landmarks.numbers @ landmarks.numbers.T
        linear_values, vectors = _leading(products, LINEAR_FEATURES)
        self._linear = len(linear_values)
        self._directions = landmarks.numbers.T @ np.hstack([vectors / np.sqrt(linear_values), np.eye(len(products))])
        smooth_values, vectors = _leading(matern(side.distances(landmarks, landmarks, products)), SMOOTH_FEATURES)
        self._to_smooth = vectors / np.sqrt(smooth_values)

        variances = np.r_[1.0, linear_values / len(products), smooth_values / len(products)]
        parts = np.repeat(np.arange(3), [1, len(linear_values), len(smooth_values)])
        order = np.argsort(np.where(parts == CONSTANT, -np.inf, -variances * self._varying[parts]), kind="stable")
        self._places = np.argsort(order)
        self.context_parts = parts[order]
        return variances[order]  # type: ignore[no-any-return]


def _leading(matrix: Floats, most: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that are more than rounding, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > max(NEGLIGIBLE * values[-1], 0.0))[::-1][:most]
    return values[kept], vectors[:, kept]
