"""One metric's posterior, read in the user's units."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.expressions.intervals import Interval
from kernelbandits.fitting.caution import ENOUGH_POINTS, freedom_of, quantile
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.model import has_link, limits_of
from kernelbandits.posterior.base import Posterior, deviation
from kernelbandits.spaces.points import Points
from kernelbandits.surrogate.estimate import Estimate
from kernelbandits.surrogate.mixture import MixtureBands
from kernelbandits.surrogate.surrogate import Surrogate
from kernelbandits.theory.widths import mixture_width

LOOKS = 10  # that share δ where a promise rests on a learned band, which is for one point and one round
LEAST_SIZE = 1e-12  # of a metric's scale; it is kept so far from 0, so that a ratio is finite
MAX_ROOM = 1e6  # standard deviations, which stand for certainty


@dataclass(frozen=True)
class Gauge:
    """`sign` is that of the metric's results. With a `freedom`, errors are Student's t.

    `bands` are a stated model's at other regularisers, which may be tighter. A `side` of 1 or −1 keeps the metric's
    quantiles on that side of 0.
    """

    fitted: FittedModel
    posterior: Posterior
    sign: float
    freedom: float | None = None
    bands: MixtureBands | None = None
    side: float = 0.0

    @classmethod
    def of(cls, estimate: Estimate, time: float, freedom: float | None = None) -> "Gauge":
        """By the results received. It is good until the estimate takes in another."""
        return cls(
            estimate.fitted, estimate.posterior.as_of(time), estimate.results.sign, freedom, side=side_of(estimate)
        )

    @classmethod
    def wary(cls, surrogate: Surrogate, time: float) -> "Gauge":
        """By the wary fit, if there is one and it has enough points; with fewer, its bands would rule out all."""
        if surrogate.wary is None or is_early(surrogate):
            return cls.of(surrogate.sync(), time)
        estimate = surrogate.wary.sync()
        return cls.of(estimate, time, freedom_of(surrogate.model, estimate.done, estimate.results.weight))

    def value(self, f: Floats) -> Floats:
        return self.sign * self.fitted.likelihood.mean_reward(f)

    def at(self, points: Points, context: tuple[float, ...]) -> "Marginal":
        view = self.posterior.at(points, context)
        level_variance = self.fitted.of_blocks(self.posterior.level_variance, view.mean)
        return Marginal(self, view.mean, deviation(view.variance + level_variance))

    def band(self, points: Points, context: tuple[float, ...], delta: float) -> Interval:
        marginal = self.at(points, context)
        radius = self.width(delta) * marginal.std
        low, high = marginal.mean - radius, marginal.mean + radius
        if self.bands:
            lower, upper = self.bands.bounds(self.fitted.encoding(points.in_context(context)), delta)
            low, high = np.maximum(low, lower), np.minimum(high, upper)
        return self.between(low, high)

    def between(self, low: Floats, high: Floats) -> Interval:
        """The metric, where f lies between these."""
        return Interval(*map(self.value, (low, high) if self.sign > 0 else (high, low)))

    @property
    def is_stated(self) -> bool:
        """Whether the theorem gives it a width."""
        model = self.fitted.model
        return model.norm_bound is not None and not (model.learned or model.drift or has_link(model))

    def width(self, delta: float) -> float:
        """Of a band: at all points and times if it `is_stated`, and otherwise at each by itself."""
        if not self.is_stated:
            return quantile(delta / 2, self.freedom)
        noise, regularizer = self.fitted.likelihood.noise, self.fitted.likelihood.regularizer
        return mixture_width(self.fitted.norm_bound, noise, regularizer, self.posterior.gain, delta)


class Marginal(NamedTuple):
    """The mean and the standard deviation of f at each of some points."""

    gauge: Gauge
    mean: Floats
    std: Floats

    def value(self, z: Any) -> Floats:
        """The metric at the quantile of f that lies z deviations above its mean, within the model's bounds."""
        gauge = self.gauge
        values = gauge.value(self.mean + (self._truncated(z) if gauge.side else z) * self.std)
        if gauge.side:
            values = gauge.side * np.maximum(gauge.side * values, LEAST_SIZE * gauge.fitted.likelihood.scale)
        return values.clip(*limits_of(gauge.fitted.model))

    def value_off_by(self, errors: Floats) -> Floats:
        """The same for draws of f less its mean."""
        return self.value(errors / np.where(self.std > 0, self.std, np.inf))

    def _truncated(self, z: Any) -> Floats:
        """The same quantile of a normal that is cut off where the metric is 0."""
        gauge = self.gauge
        toward = gauge.side * gauge.sign  # whether f lies above that place, or below
        with np.errstate(all="ignore"):
            room = toward * (self.mean - gauge.fitted.likelihood.latent(np.zeros(1))) / self.std
        log_kept = special.log_ndtr(np.nan_to_num(room, nan=0.0).clip(-MAX_ROOM, MAX_ROOM))
        return -toward * special.ndtri_exp(special.log_ndtr(-toward * z) + log_kept)  # type: ignore[no-any-return]


def side_of(estimate: Estimate) -> float:
    """A metric in a ratio is taken to stay on the side of 0 where all its results lie, as a cost or a count does."""
    return estimate.results.side if estimate.metric in estimate.ledger.goal.in_ratios else 0.0


def is_early(surrogate: Surrogate) -> bool:
    """Whether too few points have results for a fit to know how far f ranges."""
    return len(surrogate.ledger.results(surrogate.metric).seen) < ENOUGH_POINTS


@cache
def even_normals(count: int, width: int) -> Floats:
    """Rows of standard normals, the same each time, whose mean is exactly 0 and whose covariance is the identity."""
    rng = np.random.default_rng(0)
    strata = special.ndtri(0.5 + (np.arange(count // 2) + 0.5) / count)
    half = np.column_stack([rng.permutation(strata) * rng.choice([-1, 1], len(strata)) for _ in range(width)])
    normals = np.vstack([half, -half])
    sizes, axes = np.linalg.eigh(normals.T @ normals / count)
    return normals @ (axes / np.sqrt(sizes)) @ axes.T  # type: ignore[no-any-return]
