"""The default model's kernel, on rows that hold each number on a scale from 0 to 1, and each category by its code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._distances import manhattan_distances, squared_distances
from kernelbandits._numeric import CATEGORY_SQUARE, Bools, Floats
from kernelbandits.gp.kernels.base import Kernel, by_rows
from kernelbandits.gp.kernels.pairs import Pairs
from kernelbandits.gp.kernels.stationary import Matern

MATERN = Matern(2.5)
HARMONICS = np.arange(1, 200, 2)  # of a number's main effect; the higher ones hold 0.2% of its variance
OWN_FREQUENCY = 1e3  # so high that points of a list are hardly ever in step


class Slopes(NamedTuple):
    """Of a loss, in the logarithm of each parameter of a `Mixed` kernel."""

    lengths: Floats
    joint: float
    mains: Floats
    own: float


class _Scaled(NamedTuple):
    """Points as each effect sees them: the numbers for the `joint` one and the `mains`, and a row for each category."""

    joint: Floats
    mains: Floats
    categories: Floats

    def take(self, rows: slice) -> "_Scaled":
        return _Scaled(self.joint[rows], self.mains[rows], self.categories[:, rows])


@dataclass(frozen=True, eq=False)
class Mixed(Kernel):
    """A smooth joint effect of all the inputs, plus a main effect of each, plus an effect that is each point's own.

    The main effects of two categories are independent. That of a number is a random walk, with the correlation
    1 − 2|x − x′|, so it may bend or step anywhere. Outside the range it stays level.

    Attributes:
        is_category: For each input.
        lengths: The lengthscale of each input in the joint effect, which is Matérn 5/2.
        joint: The variance of that effect.
        mains: The variance of each input's main effect.
        own: The variance of a point's own effect.
    """

    is_category: Bools
    lengths: Floats
    joint: float
    mains: Floats
    own: float

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self._between(self._scaled(X), Y)

    def _against(self, X: Floats) -> Callable[[Floats], Floats]:
        return partial(self._between, self._scaled(X))

    def _between(self, left: _Scaled, Y: Floats) -> Floats:
        right = self._scaled(Y)
        return by_rows(lambda rows: self._block(left.take(rows), right), len(left.joint), len(Y))

    def _block(self, left: _Scaled, right: _Scaled) -> Floats:
        squares, matrix = self._squares_and_separate(left, right)
        joint = MATERN._profile(squares)
        joint *= self.joint
        matrix += joint
        return matrix

    def diagonal(self, X: Floats) -> Floats:
        return np.full(len(X), self.joint + self._main_variance + self.own)

    def inputs_of(self, X: Floats) -> Floats:
        """The rows without the arm's number, which they end in under a mean for each arm."""
        return X[:, : len(self.mains)]

    def gram(self, pairs: Pairs) -> tuple[Floats, Callable[[Floats], Slopes]]:
        """The matrix on some points, and what turns a loss's slope in that into its slopes in the parameters."""
        rates = self.lengths**-2.0
        squares, unlikeness = pairs.over_inputs(rates, self.mains)
        is_same = squares == 0
        z = np.sqrt(5 * squares)
        joint = self.joint * MATERN._profile(squares)
        values = joint + (self._main_variance - unlikeness) + self.own * is_same

        def pullback(in_matrix: Floats) -> Slopes:
            slope = np.bincount(pairs.places.ravel(), in_matrix.ravel()).astype(float, copy=False)
            weighted = slope * joint
            radial = weighted * (1 + z) / (3 + z * (3 + z))  # ∂k/∂(r²) = −(5/2) k (1 + z)/(3 + 3z + z²)
            by_squares, by_unlikeness = pairs.over_pairs(radial, slope)
            by_mains = self.mains * (slope.sum() - by_unlikeness)
            return Slopes(5 * rates * by_squares, weighted.sum(), by_mains, self.own * slope[is_same].sum())

        return values.take(pairs.places), pullback

    def frequencies(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the spectral density, one per column. Each belongs to one effect, chosen by its variance.

        Codes are whole numbers, so a frequency that is uniform on a whole turn makes categories independent.
        """
        shape = len(self.mains), count
        is_category = self.is_category[:, None]
        turns = rng.uniform(0, 2 * np.pi, shape)

        rates = np.sqrt(MATERN.nu / rng.gamma(MATERN.nu, size=count)) / self.lengths[:, None]
        is_shared = rng.random(shape) < np.exp(-CATEGORY_SQUARE / 2 * rates**2)
        joint = np.where(is_category, turns * ~is_shared, rates * rng.standard_normal(shape))
        harmonics = rng.choice(HARMONICS, shape, p=HARMONICS**-2.0 / (HARMONICS**-2.0).sum())
        mains = np.where(is_category, turns, np.pi * harmonics)
        own = np.where(is_category, turns, OWN_FREQUENCY * rng.standard_normal(shape))

        sizes = np.r_[self.mains, self.joint, self.own]
        effect = rng.choice(len(sizes), count, p=sizes / sizes.sum())
        is_its_main = effect == np.arange(len(self.mains))[:, None]
        return mains * is_its_main + joint * (effect == len(sizes) - 2) + own * (effect == len(sizes) - 1)  # type: ignore[no-any-return]

    def _scaled(self, X: Floats) -> _Scaled:
        rates, steepness = self._of_numbers
        X = self.inputs_of(X)
        return _Scaled(X * rates, np.minimum(np.maximum(X, 0.0), 1.0) * steepness, X.T[self._categories])

    def _squares_and_separate(self, left: _Scaled, right: _Scaled) -> tuple[Floats, Floats]:
        """The squared distances in lengthscales, and the covariance of the main effects and of a point's own."""
        squares = squared_distances(left.joint, right.joint)
        separate = manhattan_distances(left.mains, right.mains)
        for place, i in enumerate(self._categories):
            differs = (left.categories[place, :, None] != right.categories[place]).astype(float)
            squares += CATEGORY_SQUARE / self.lengths.item(i) ** 2 * differs
            separate += self.mains.item(i) * differs
        np.subtract(self._main_variance, separate, out=separate)
        if self.own:
            separate[squares == 0] += self.own
        return squares, separate

    @cached_property
    def _of_numbers(self) -> tuple[Floats, Floats]:
        """One over each lengthscale, and the slope of each main effect's covariance; 0 for a category."""
        is_number = ~self.is_category
        return is_number / self.lengths, is_number * 2 * self.mains

    @cached_property
    def _categories(self) -> list[int]:
        return np.flatnonzero(self.is_category).tolist()

    @cached_property
    def _main_variance(self) -> float:
        return float(self.mains.sum())
