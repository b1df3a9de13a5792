"""What censored results do to an interval, beyond what the Gaussian posterior says."""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, row_keys
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.points import Points


def open_beyond(interval: Interval, side: int, limit: float) -> Interval:
    """No result shows the scale beyond a limit, where the metric might level off at once or grow without bound.

    So an interval that reaches beyond the limit takes in all that lies there.
    """
    near, far = interval if side > 0 else (-interval.upper, -interval.lower)
    near, far = np.minimum(near, side * limit), np.where(far > side * limit, np.inf, far)
    return Interval(near, far) if side > 0 else Interval(-far, -near)


class Limits(NamedTuple):
    """The furthest bound that was told at each of some points, as a value of f.

    Each has two rows. The first is for bounds from below, and the second for bounds from above, with f negated.

    Attributes:
        values: −∞ where there is no such bound.
        noises: The standard deviation of that result.
    """

    values: Floats
    noises: Floats

    @classmethod
    def at(cls, points: Points, fitted: FittedModel, bounds: Sample) -> "Limits":
        """The `points` have their context, and `bounds` holds the censored results."""
        told, sides = fitted.likelihood.separate_observations(bounds.results), bounds.results.sides
        assert sides is not None
        codes = np.vstack([points.codes, bounds.locate(told.point_ids).codes])
        wanted, places = np.split(np.unique(row_keys(codes + 0.0), return_inverse=True)[1], [len(points)])
        values, noises = np.full((2, len(codes)), -np.inf), np.zeros((2, len(codes)))
        order = np.argsort(sides * told.values)  # so that the furthest is assigned last
        cells = (sides[order] < 0).astype(np.intp), places[order]
        values[cells] = (sides * told.values)[order]
        noises[cells] = np.sqrt(1 / told.weights[order] + fitted.prior.block_variance)
        return cls(values[:, wanted], noises[:, wanted])

    @property
    def has_any(self) -> bool:
        return bool(np.isfinite(self.values).any())

    def narrowed(self, low: Floats, mean: Floats, high: Floats, width: float) -> tuple[Floats, Floats]:
        """An interval for f, which reaches `width` standard deviations from its mean.

        Where a bound was told, the exact posterior falls off on the wrong side of it as fast as the noise does. The
        Gaussian one is symmetric, and would reach as far to that side as to the open one.
        """
        floor, ceiling = np.minimum(self.values, [mean, -mean]) - width * self.noises
        return np.maximum(low, floor), np.minimum(high, -ceiling)
