"""The default kernel for contexts and for vectors. With a the parameters of a point and x its context,

    k = s₀ A(a, a′) + (s₁ + s₂ A(a, a′)) L(x, x′) + (s₃ + s₄ A(a, a′)) M(x, x′).

L is linear and M is a Matérn kernel, and A is the sum of one such kernel of each kind on the parameters. So the context
has an effect that all choices share, and one that differs the more, the less alike two choices are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.base import Kernel, by_rows

NO_ID = -1.0  # an id that is like no other, not even itself


class Embedded(NamedTuple):
    """Some points of one side: their scaled `numbers`, the squared `norms` of those rows, and their `ids`."""

    numbers: Floats
    norms: Floats
    ids: Floats

    def take(self, rows: slice) -> "Embedded":
        return Embedded(self.numbers[rows], self.norms[rows], self.ids[rows])


@dataclass(frozen=True, eq=False)
class Side:
    """The linear kernel and the Matérn kernel on the features of the parameters, or on those of the context.

    Attributes:
        scales: A factor on each number. Both kernels see the numbers so scaled.
        id_variances: What an id that two points share adds to the linear kernel. The Matérn kernel sees no ids.
        length: The one lengthscale of the Matérn kernel, whose ν is 5/2.
    """

    scales: Floats
    id_variances: Floats
    length: float

    @property
    def width(self) -> int:
        return len(self.scales) + len(self.id_variances)

    def embedded(self, X: Floats) -> Embedded:
        numbers = X[:, : len(self.scales)] * self.scales
        return Embedded(numbers, np.vecdot(numbers, numbers), X[:, len(self.scales) : self.width])

    def distances(self, left: Embedded, right: Embedded, products: Floats) -> Floats:
        """√5 r/ℓ for each pair, given the `products` of their numbers."""
        squares = left.norms[:, None] + right.norms
        squares -= products
        squares -= products
        np.abs(squares, out=squares)
        squares *= 5 / self.length**2
        return np.sqrt(squares, out=squares)

    def kernels(self, left: Embedded, right: Embedded) -> tuple[Floats, Floats]:
        """The linear one and the Matérn one."""
        linear = left.numbers @ right.numbers.T
        smooth = matern(self.distances(left, right, linear))
        for variance, is_same in zip(self.id_variances.tolist(), _same_ids(left, right), strict=True):
            linear += variance * is_same
        return linear, smooth

    def linear_variance(self, points: Embedded) -> Floats:
        return points.norms + (points.ids != NO_ID) @ self.id_variances  # type: ignore[no-any-return]

    def gram(self, X: Floats) -> tuple[Floats, Floats, Callable[[Floats, Floats], tuple[Floats, float]]]:
        """Both `kernels` among some points, and a pullback.

        That takes the slopes of a loss in their matrices. It gives its slopes in the logarithm of each feature's
        variance, and in that of the length.
        """
        points = self.embedded(X)
        linear = points.numbers @ points.numbers.T
        z = self.distances(points, points, linear)
        decay = np.exp(-z)
        radial = (1 + z) * decay
        smooth = radial + z * z * decay / 3
        of_ids = [variance * same for variance, same in zip(self.id_variances, _same_ids(points, points), strict=True)]

        def pullback(in_linear: Floats, in_smooth: Floats) -> tuple[Floats, float]:
            in_squares = in_smooth * radial  # of the distances, but for this factor:
            factor = -5 / 6 / self.length**2
            numbers = points.numbers
            by_distances = factor * (
                (in_squares.sum(axis=0) + in_squares.sum(axis=1)) @ numbers**2
                - 2 * np.einsum("ij,ij->j", numbers, in_squares @ numbers)
            )
            by_numbers = by_distances + np.einsum("ij,ij->j", numbers, in_linear @ numbers)
            return np.array([*by_numbers, *(np.vdot(in_linear, each) for each in of_ids)]), -2 * by_distances.sum()

        return sum(of_ids, linear), smooth, pullback


class Slopes(NamedTuple):
    """Of a loss, in the logarithms of a `Contextual` kernel's parameters. See `Side.gram` for those of a side."""

    sizes: Floats
    linear_weight: float
    action: tuple[Floats, float]
    context: tuple[Floats, float]


@dataclass(frozen=True, eq=False)
class Contextual(Kernel):
    """A row holds the features of the `action`, and then those of the `context`. `sizes` are s₀ to s₄.

    `linear_weight` is that of the linear kernel in A.
    """

    action: Side
    context: Side
    sizes: Floats
    linear_weight: float

    def scaled(self, factor: float) -> "Contextual":
        return replace(self, sizes=factor * self.sizes)

    def embedded(self, X: Floats) -> tuple[Embedded, Embedded]:
        return self.action.embedded(X), self.context.embedded(X[:, self.action.width :])

    def of_actions(self, left: Embedded, right: Embedded) -> Floats:
        """A."""
        linear, smooth = self.action.kernels(left, right)
        return smooth + self.linear_weight * linear

    def action_variance(self, points: Embedded) -> Floats:
        """The diagonal of A."""
        return 1 + self.linear_weight * self.action.linear_variance(points)

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self._between(self.embedded(X), Y)

    def _against(self, X: Floats) -> Callable[[Floats], Floats]:
        return partial(self._between, self.embedded(X))

    def _between(self, left: tuple[Embedded, Embedded], Y: Floats) -> Floats:
        actions, contexts = self.embedded(Y)

        def rows_of(rows: slice) -> Floats:
            alike = self.of_actions(left[0].take(rows), actions)
            return self._combined(alike, *self.context.kernels(left[1].take(rows), contexts))

        return by_rows(rows_of, len(left[0].norms), len(Y))

    def diagonal(self, X: Floats) -> Floats:
        actions, contexts = self.embedded(X)
        return self._combined(self.action_variance(actions), self.context.linear_variance(contexts), 1.0)

    def _combined(self, alike: Floats, linear: Floats, smooth: Floats | float) -> Floats:
        s0, s1, s2, s3, s4 = self._sizes
        return (s0 + s2 * linear + s4 * smooth) * alike + (s1 * linear + s3 * smooth)

    @cached_property
    def _sizes(self) -> list[float]:
        return self.sizes.tolist()  # type: ignore[no-any-return]

    def gram(self, actions: Floats, which: Floats, contexts: Floats) -> tuple[Floats, Callable[[Floats], Slopes]]:
        """The matrix on some points, and what turns a loss's slope in that into its slopes in the parameters.

        The points have these `contexts`. Their `actions` are given once each, and `which` has a one-hot row for each
        point.
        """
        s0, s1, s2, s3, s4 = self._sizes
        action_linear, action_smooth, of_actions = self.action.gram(actions)
        alike = which @ (action_smooth + self.linear_weight * action_linear) @ which.T
        linear, smooth, of_contexts = self.context.gram(contexts)
        varying = s0 + s2 * linear + s4 * smooth

        def pullback(slope: Floats) -> Slopes:
            in_alike = which.T @ (slope * varying) @ which
            weighted = slope * alike
            sums = [weighted.sum(), *(np.vdot(each, part) for part in (linear, smooth) for each in (slope, weighted))]
            return Slopes(
                self.sizes * sums,
                self.linear_weight * float(np.vdot(in_alike, action_linear)),
                of_actions(self.linear_weight * in_alike, in_alike),
                of_contexts(s1 * slope + s2 * weighted, s3 * slope + s4 * weighted),
            )

        return varying * alike + (s1 * linear + s3 * smooth), pullback


def matern(z: Floats) -> Floats:
    """With ν = 5/2, at z = √5 r/ℓ."""
    return (1 + z * (1 + z / 3)) * np.exp(-z)


def _same_ids(left: Embedded, right: Embedded) -> list[Floats]:
    return [(own[:, None] == other) & (other != NO_ID) for own, other in zip(left.ids.T, right.ids.T, strict=True)]
