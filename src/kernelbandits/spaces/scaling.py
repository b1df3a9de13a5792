"""Numeric inputs on a common scale. A frozen policy stores one, so docs/policy-format.md describes it too.

Each input gives its z-score. A context's z-scores are also partly whitened, and each one that is skewed is followed by
its logarithm, since f may well be linear in either.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.spaces.columns import MAX_NUMBER, MISSING

LINEAR_REACH = 3.0  # standard deviations; beyond them a number grows logarithmically
MAX_DEVIATIONS = 1e100


class Logarithms(NamedTuple):
    """The standardised logarithms of how far the z-scores at some `places` lie from a `threshold`.

    They are inverse hyperbolic sines, which are linear within a `unit` of it, and so are defined on both sides.
    """

    places: Ints
    threshold: Floats
    unit: Floats
    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    def of(self, scores: Floats) -> Floats:
        return (
            np.arcsinh((scores.take(self.places, axis=-1) - self.threshold) / self.unit) - self.centre
        ) / self.spread


class Whitening(NamedTuple):
    """The `matrix` is symmetric, so that each feature stays closest to its own column.

    `precision` is the inverse of the covariance of the z-scores.
    """

    matrix: Floats
    precision: Floats

    def imputed(self, scores: Floats, is_missing: Bools) -> Floats:
        """With the conditional mean for each 0 that `is_missing`. The matrix would magnify a 0 beside a near copy."""
        scores, counts = scores.copy(), is_missing.sum(axis=1)
        for count in set(counts.tolist()) - {0, len(self.precision)}:
            rows = np.flatnonzero(counts == count)
            gaps = is_missing[rows].nonzero()[1].reshape(-1, count)
            products = np.take_along_axis(scores[rows] @ self.precision, gaps, axis=1)
            blocks = self.precision[gaps[:, :, None], gaps[:, None]]
            scores[rows[:, None], gaps] = -np.linalg.solve(blocks, products[:, :, None])[:, :, 0]
        return scores


@dataclass(frozen=True, eq=False)
class Scaling:
    """Of some columns. Its methods take one row of their numbers, or a matrix of rows."""

    centre: Floats
    spread: Floats
    whitening: Whitening | None = None
    logarithms: Logarithms | None = None

    @cached_property
    def sources(self) -> Ints:
        """For each feature, the position of the column that it comes from."""
        return np.r_[np.arange(len(self.centre)), self.logarithms.places if self.logarithms else []].astype(int)  # type: ignore[no-any-return]

    @cached_property
    def _rate(self) -> Floats:
        return 1 / self.spread

    @cached_property
    def _reach(self) -> Floats:
        return LINEAR_REACH * self.spread

    @cached_property
    def _far(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.minimum(MAX_DEVIATIONS * self.spread, MAX_NUMBER)

    def write(self, numbers: Floats, features: Floats) -> bool:
        """Fill in the `features`, and say whether all the numbers are there and none is wild.

        A missing number counts as the mean, or as its regression on the others if they are whitened.
        """
        count = numbers.shape[-1]
        if not count:
            return True
        if usual := self.of_usual(numbers):
            scores, near = usual
        else:
            near = compressed(scores := self.scores(numbers))
        if whitening := self.whitening:
            if not usual:
                near = whitening.imputed(np.atleast_2d(near), np.atleast_2d(numbers == MISSING)).reshape(near.shape)
            near = near.dot(whitening.matrix)
        features[..., :count] = near
        if logarithms := self.logarithms:
            features[..., count:] = compressed(logarithms.of(scores))
            if not usual:
                features[..., count:] *= numbers[..., logarithms.places] != MISSING
        return bool(usual)

    def of_usual(self, numbers: Floats) -> tuple[Floats, Floats] | None:
        """The `scores`, and the same `compressed`; None if a number is missing or wild. It is much the quicker way."""
        offsets = numbers - self.centre
        sizes = abs(offsets)
        if not np.count_nonzero(sizes > self._reach):
            offsets *= self._rate
            return offsets, offsets
        if np.count_nonzero(sizes > self._far):
            return None
        offsets *= self._rate
        return offsets, compressed(offsets)

    def scores(self, numbers: Floats) -> Floats:
        """They are 0 where a number is missing."""
        with np.errstate(over="ignore"):
            scores: Floats = np.where(numbers == MISSING, 0.0, (numbers - self.centre) * self._rate)
        return np.minimum(np.maximum(scores, -MAX_DEVIATIONS), MAX_DEVIATIONS)


def compressed(scores: Floats) -> Floats:
    """Far z-scores grow logarithmically, or a long tail would rule the fit."""
    sizes = np.abs(scores)
    near = np.minimum(sizes, LINEAR_REACH)
    return np.copysign(near + np.log1p(sizes - near), scores)  # type: ignore[no-any-return]
