"""One metric's posterior, and its predictive distribution at some points.

The metric's mean at x is sign · g(f(x)), where f is the Gaussian process and g the likelihood's `mean_reward`. Since g
rises, every quantile of the metric is g of a quantile of f.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.fitting.conservative import freedom_of, quantile
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.model import bounds_of
from kernelbandits.gp.posterior.base import Posterior, View, deviation
from kernelbandits.inference.bounds import ConfidenceBounds, Coverage
from kernelbandits.inference.limits import Limits, open_beyond
from kernelbandits.inference.sampling import joint_errors
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.points import Points

LEAST_SIZE = 1e-12  # of a metric's scale; one that has a `side` is kept so far from 0, so that a ratio is finite
NO_ROWS = np.empty(0, dtype=np.intp)
CERTAIN = 1e6  # standard deviations that stand for certainty


@dataclass(frozen=True)
class MetricPosterior:
    """One metric, at one time and in one context.

    Attributes:
        sign: 1 or −1, by which the metric's results were multiplied so that more is better.
        side: 1 or −1 if draws of the metric are truncated to that side of 0; otherwise 0.
        seed: Of its joint draws.
        count: The number of its results.
        varied: Whether any two of them differ.
        played: Gives the points that have results, each with its own context.
        everywhere: Builds a posterior for points that `posterior` does not cover.
        censored_ends: Where a learned model extrapolates beyond bounds; see `Dataset.censored_ends`.
        censored: The results that are bounds; None if there are none.
        coverage: Whether intervals are the theorem's, or credible ones.
        freedom: If set, errors are Student's t with so many degrees of freedom.
        alternatives: The same metric under other hyperparameters or kernels, which every interval must also cover.
    """

    fitted: FittedModel
    posterior: Posterior
    context: tuple[float, ...]
    sign: float
    side: float
    seed: int
    count: int
    varied: bool
    played: Callable[[], Points]
    everywhere: Callable[[], Posterior]
    censored_ends: list[tuple[int, float]]
    censored: Sample | None
    coverage: Coverage
    freedom: float | None = None
    alternatives: tuple["MetricPosterior", ...] = ()

    @classmethod
    def of(
        cls, estimate: Estimate, context: tuple[float, ...], time: float, coverage: Coverage | None = None
    ) -> "MetricPosterior":
        """It is valid until the estimate takes in another result, unless it is `frozen`.

        By default the theorem's intervals are used wherever the model states all that they need.
        """
        posterior = estimate.posterior.as_of(time)
        fitted, data = estimate.fitted, estimate.data
        bounds = np.flatnonzero(data.sides[: estimate.done]) if data.has_bounds else NO_ROWS
        return cls(
            fitted=fitted,
            posterior=posterior,
            context=context,
            sign=data.sign,
            side=side_of(estimate),
            seed=estimate.use.seed,
            count=estimate.done,
            varied=data.varied,
            played=partial(estimate.played, posterior.lists_arms, data.distinct),
            everywhere=partial(estimate.everywhere, estimate.done),
            censored_ends=data.censored_ends(estimate.done) if data.has_bounds and fitted.model.kernel is None else [],
            censored=data.sample_at(bounds) if len(bounds) else None,
            coverage=coverage or Coverage.assumed(fitted.model),
            freedom=freedom_of(fitted.model, estimate.done, data.total_weight) if fitted.is_conservative else None,
        )

    def allowing_for(self, others: list[Estimate], time: float) -> "MetricPosterior":
        """With these as its `alternatives`."""
        return replace(self, alternatives=tuple(self.of(each, self.context, time, self.coverage) for each in others))

    def frozen(self) -> "MetricPosterior":
        """A copy that later results do not change, which can be read without the study's lock."""
        alternatives = tuple(each.frozen() for each in self.alternatives)
        return replace(self, posterior=self.posterior.frozen(), alternatives=alternatives)

    def covering(self, points: Points) -> "MetricPosterior":
        """One that can be read at these points, even if they are not among the listed arms."""
        posterior = self.posterior if self.posterior.covers(points) else self.everywhere()
        alternatives = tuple(each.covering(points) for each in self.alternatives)
        coverage = self.coverage
        if not coverage.reason and posterior.approximation:
            coverage = Coverage(posterior.approximation)
        return replace(self, posterior=posterior, alternatives=alternatives, coverage=coverage)

    @property
    def plausible(self) -> tuple["MetricPosterior", ...]:
        """Those of which one is taken to be right. Where kernels are being eliminated, this one is only their mean."""
        return self.alternatives if self.coverage.elimination_delta else (self, *self.alternatives)

    @property
    def fits(self) -> tuple["MetricPosterior", ...]:
        """Itself, and then the alternatives that are conservative fits."""
        return self, *(each for each in self.alternatives if each.fitted.is_conservative)

    @property
    def conservative(self) -> "MetricPosterior":
        """The last of its `fits`, which has drift if that is suspected."""
        return self.fits[-1]

    def at(self, points: Points) -> "MetricPredictive":
        return MetricPredictive(self, points, self.posterior.at(points, self.context))

    def bounds(self, delta: float) -> ConfidenceBounds:
        """The theorem's."""
        return ConfidenceBounds.of(self.fitted, self.posterior, self.context, self.coverage, delta)

    def width(self, delta: float) -> float:
        """Of an interval, in standard deviations of f. The theorem's holds at all points and times at once."""
        return quantile(delta / 2, self.freedom) if self.coverage.reason else self.bounds(delta).width

    def value(self, f: Any, clip: bool = True) -> Floats:
        """The metric at values of f. With `clip`, it is kept within the bounds that the model states."""
        values = self.sign * self.fitted.likelihood.mean_reward(f)
        return np.clip(values, *bounds_of(self.fitted.model)) + 0.0 if clip else values  # adding 0 turns −0 into 0

    @property
    def is_all_censored(self) -> bool:
        """Whether every result is a bound on the bad side, as when all trials time out."""
        sides = self.censored.results.sides if self.censored else None
        return sides is not None and np.count_nonzero(sides < 0) == self.count

    @property
    def is_gaussian(self) -> bool:
        """Whether the metric is a linear function of f alone."""
        is_free = not (self.side or self.fitted.model.bounds or self.posterior.level_variance)
        return is_free and self.fitted.likelihood.is_linear


class MetricPredictive:
    """A metric at some points. `view` is the posterior of f there.

    Blocks leave the average of their effects uncertain. That error is common to all points, and is not in the `view`.
    """

    def __init__(self, metric: MetricPosterior, points: Points, view: View) -> None:
        self.metric = metric
        self.points = points
        self.view = view

    @cached_property
    def plausible(self) -> "list[MetricPredictive]":
        return [self if each is self.metric else each.at(self.points) for each in self.metric.plausible]

    @cached_property
    def latent_std(self) -> Floats:
        """That of f and of the common error together."""
        metric = self.metric
        return deviation(  # type: ignore[no-any-return]
            self.view.variance
            + metric.fitted.likelihood.block_variance(metric.posterior.level_variance, self.view.mean)
        )

    @cached_property
    def limits(self) -> Limits | None:
        """None if no result is a bound, or under drift, where a bound does not go on holding."""
        metric = self.metric
        if not metric.censored or metric.fitted.model.drift:
            return None
        return Limits.at(self.points.in_context(metric.context), metric.fitted, metric.censored)

    @property
    def usual_variance(self) -> float:
        """That of the target of a usual result."""
        return self.metric.fitted.likelihood.usual_variance

    @property
    def median(self) -> Floats:
        return self.metric.value(self.view.mean)

    @property
    def std(self) -> Floats:
        """By the delta method. Where intervals are credible ones, it is the largest among the plausible fits."""
        return np.max([each._std for each in (self.plausible if self.metric.coverage.reason else [self])], axis=0)  # type: ignore[no-any-return]

    def interval(self, delta: float) -> Interval:
        """It covers that of each plausible posterior, and the median."""
        lowers, uppers = zip(*(each._interval(delta) for each in self.plausible), strict=True)
        median = self.median
        interval = Interval(np.min([median, *lowers], axis=0), np.max([median, *uppers], axis=0))
        for side, limit in self.metric.censored_ends:
            interval = Interval(*np.clip(open_beyond(interval, side, limit), *bounds_of(self.metric.fitted.model)))
        return interval

    def quantile(self, z: Any, rows: slice = slice(None), clip: bool = True) -> Floats:
        """The metric where f lies z standard deviations above its mean, at some `rows` of the points."""
        return self._value(self.view.mean[rows], self.latent_std[rows], z, clip)

    def shifted(self, errors: Any, clip: bool = True) -> Floats:
        """The metric where f is μ + `errors`."""
        if not self.metric.side:
            return self.metric.value(self.view.mean + errors, clip)
        return self.quantile(errors / np.where(self.latent_std > 0, self.latent_std, np.inf))

    def errors(self, count: int, residual_scale: float = 1.0) -> Floats:
        """Joint draws of f − μ, with shape (count, points). See `joint_errors`."""
        return joint_errors(
            self.view,
            count,
            self.metric.seed,
            freedom=self.metric.freedom,
            common_variance=self.common_variances[0],
            residual_scale=residual_scale,
        )

    @property
    def common_variances(self) -> tuple[float, float]:
        """That of the common error: the part that adds to f, and the part that adds to the reward."""
        likelihood = self.metric.fitted.likelihood
        variance = self.metric.posterior.level_variance
        return (0.0, likelihood.scale**2 * variance) if likelihood.has_tail else (variance, 0.0)

    @property
    def _std(self) -> Floats:
        fitted = self.metric.fitted
        of_f, of_reward = self.common_variances
        std = fitted.likelihood.slope(self.view.mean) * deviation(self.view.variance + of_f)
        least, most = bounds_of(fitted.model)
        return np.minimum(np.hypot(std, math.sqrt(of_reward)), (most - least) / 2)  # type: ignore[no-any-return]

    def _interval(self, delta: float) -> Interval:
        metric, view = self.metric, self.view
        of_f, of_reward = self.common_variances
        std = deviation(view.variance + of_f)
        if metric.coverage.reason:
            radius = metric.width(delta) * std
            low, high = view.mean - radius, view.mean + radius
            if self.limits:
                low, high = self.limits.narrowed(low, view.mean, high, metric.width(delta))
        else:
            low, high = metric.bounds(delta).interval(self.points, view.mean, std)
        lower, upper = map(metric.value, (low, high) if metric.sign > 0 else (high, low))
        if not of_reward:
            return Interval(lower, upper)
        median, radius = self.median, metric.width(delta) * math.sqrt(of_reward)
        ends = median - np.hypot(median - lower, radius), median + np.hypot(upper - median, radius)
        return Interval(*np.clip(ends, *bounds_of(metric.fitted.model)))

    def _value(self, mean: Floats, std: Floats, z: Any, clip: bool) -> Floats:
        """If the metric has a side, z stands for the same quantile of a normal that is truncated where it is 0."""
        metric = self.metric
        if not metric.side:
            return metric.value(mean + z * std, clip)
        likelihood = metric.fitted.likelihood
        toward = metric.side * metric.sign  # whether f lies above the place of truncation, or below
        with np.errstate(all="ignore"):
            room = toward * (mean - likelihood.latent(np.zeros(1))) / std
        log_kept = special.log_ndtr(np.nan_to_num(room, nan=0.0).clip(-CERTAIN, CERTAIN))
        z = -toward * special.ndtri_exp(special.log_ndtr(-toward * z) + log_kept)
        return metric.side * np.maximum(metric.side * metric.value(mean + z * std), LEAST_SIZE * likelihood.scale)


def side_of(estimate: Estimate) -> float:
    """A metric in a ratio is taken to stay on the side of 0 where all its results lie, as a cost or a count does."""
    return estimate.data.side if estimate.use.is_in_ratio else 0.0
