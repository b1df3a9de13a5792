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
from kernelbandits.model import has_link
from kernelbandits.posterior.base import Posterior, deviation
from kernelbandits.spaces.points import Points
from kernelbandits.surrogate.estimate import Estimate
from kernelbandits.surrogate.mixture import MixtureBands
from kernelbandits.surrogate.surrogate import Surrogate
from kernelbandits.theory.widths import mixture_width

LOOKS = 10  # that share δ where a promise rests on a learned band, which is for one point and one round


@dataclass(frozen=True)
class Gauge:
    """`sign` is that of the metric's results. With a `freedom`, errors are Student's t.

    `bands` are a stated model's at other regularisers, which may be tighter.
    """

    fitted: FittedModel
    posterior: Posterior
    sign: float
    freedom: float | None = None
    bands: MixtureBands | None = None

    @classmethod
    def of(cls, estimate: Estimate, time: float, freedom: float | None = None) -> "Gauge":
        """By the results received. It is good until the estimate takes in another."""
        return cls(estimate.fitted, estimate.posterior.as_of(time), estimate.results.sign, freedom)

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
        return Marginal(self, view.mean, deviation(view.variance + self.posterior.level_variance))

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
        """The metric, if f lies z deviations above its mean."""
        return self.gauge.value(self.mean + z * self.std)

    def band(self, width: float) -> Interval:
        return self.gauge.between(self.mean - width * self.std, self.mean + width * self.std)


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
