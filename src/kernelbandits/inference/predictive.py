"""The predictive distribution of an expression of the metrics. One metric by itself is the simplest expression."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.conservative import quantile
from kernelbandits.gp.posterior.base import View
from kernelbandits.inference.linearised import Linearised
from kernelbandits.inference.metric import MetricPosterior, MetricPredictive
from kernelbandits.inference.sampling import stratified_normals
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Points

DRAWS = 1024  # at each point by itself; they are stratified, so they give a quantile to a few percent
CELLS_AT_ONCE = 2**20  # draws times points, which bounds the memory
TAIL = 0.025  # the tail probability that is read from draws; for any other, the errors are scaled to match


@dataclass(frozen=True)
class Predictive:
    """The distribution of an expression's true value at some points, in the user's units. Noise is not included.

    It is in closed form where the expression is linear in the metrics, and by Monte Carlo elsewhere.

    Attributes:
        inputs: The values of the parameters and contexts that the expression names, at each point.
        metrics: Each metric that the expression names, at the same points.
    """

    expression: Expression
    inputs: Mapping[str, Any]
    metrics: Mapping[str, MetricPredictive]

    @classmethod
    def of(cls, goal: Goal, expression: Expression, metrics: Mapping[str, MetricPredictive]) -> "Predictive":
        """`metrics` may hold others too, so that several expressions can share them."""
        own = {name: metrics[name] for name in expression.metrics}
        first = own[expression.metrics[0]]
        return cls(expression, goal.inputs(expression, first.points.in_context(first.metric.context).codes), own)

    @classmethod
    def at(
        cls, goal: Goal, expression: Expression, metrics: Mapping[str, MetricPosterior], points: Points
    ) -> "Predictive":
        return cls.of(goal, expression, {name: metrics[name].at(points) for name in expression.metrics})

    @cached_property
    def mean(self) -> Floats:
        """For a linear expression, its value at the metrics' medians; for any other, see `_sample_moments`."""
        if self.expression.is_linear:
            return self.value({name: each.median for name, each in self.metrics.items()})
        return self._sample_moments[0]

    @property
    def std(self) -> Floats:
        if self.expression.is_linear:
            return _in_quadrature(self._slopes[name] * each.std for name, each in self.metrics.items())
        return self._sample_moments[1]

    @property
    def is_covered(self) -> bool:
        """Whether every metric has the theorem's intervals."""
        return not any(each.metric.coverage.reason for each in self.metrics.values())

    def interval(self, delta: float) -> Interval:
        """At level 1 − δ. If it `is_covered`, it holds at all points and times at once, and otherwise at each."""
        is_linear = self.expression.is_linear
        if self.is_covered or (is_linear and len(self.metrics) == 1):
            share = delta / len(self.metrics)
            lower, upper = self.range_given({name: each.interval(share) for name, each in self.metrics.items()})
        elif is_linear:
            errors = [self._slopes[name] * (each.interval(delta) - each.median) for name, each in self.metrics.items()]
            lower = self.mean - _in_quadrature(each.min(axis=0) for each in errors)
            upper = self.mean + _in_quadrature(each.max(axis=0) for each in errors)
        else:
            ends = [np.hstack(list(map(central, each.marginal_draws(DRAWS, delta)))) for each in self.plausible]
            lower, upper = np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]
        return Interval(np.fmin(lower, self.mean), np.fmax(upper, self.mean))

    def draws(self, count: int, scale: float = 1.0, residual_scale: float = 1.0, clip: bool = True) -> Floats:
        """Joint draws, with shape (count, points). `scale` multiplies the errors of each f; see also `joint_errors`.

        A metric gives the same draws to every expression, so those of several expressions are joint too.
        With `clip`, each metric is kept within the bounds that its model states.
        """
        errors = {name: scale * each.errors(count, residual_scale) for name, each in self.metrics.items()}
        return self.value({name: each.shifted(errors[name], clip) for name, each in self.metrics.items()})

    def marginal_draws(self, count: int, delta: float | None = None) -> Iterator[Floats]:
        """Draws at each point by itself, for some of the points at a time. All points share their normals.

        With a δ, the errors are scaled so that all but a `TAIL` of the draws on either side make the 1 − δ interval.
        """
        normals = stratified_normals(count, len(self.metrics)).T[..., None]
        step = CELLS_AT_ONCE // count
        for start in range(0, max(len(next(iter(self.metrics.values())).points), 1), step):
            rows = slice(start, start + step)
            values = {name: column[rows] for name, column in self.inputs.items()}
            for (name, each), z in zip(self.metrics.items(), normals, strict=True):
                scale = 1.0 if delta is None else quantile(delta / 2, each.metric.freedom) / quantile(TAIL)
                values[name] = each.quantile(scale * z, rows)
            yield self.expression.value(values)

    def rises_with(self, sign: float) -> MetricPredictive | None:
        """The metric whose f puts any points in the same order as sign · expression does, if there is one."""
        first = next(iter(self.metrics.values()))
        return first if self.expression.affine and sign * self.expression.affine[1] * first.metric.sign > 0 else None

    def gaussian(self, sign: float) -> View:
        """A Gaussian that ranks the points by sign · expression: f itself if that will do, or a linearisation."""
        metric = self.rises_with(sign)
        return metric.view if metric else Linearised(self.expression, self.inputs, self.metrics, sign)

    def value(self, metrics: Mapping[str, Floats]) -> Floats:
        """The expression, if the metrics have these values."""
        return self.expression.value({**self.inputs, **metrics})  # type: ignore[no-any-return]

    def range_given(self, metrics: Mapping[str, Interval]) -> Interval:
        """Bounds on the expression, if the metrics lie in these intervals."""
        return self.expression.bounds(self.inputs, metrics)

    @property
    def plausible(self) -> list["Predictive"]:
        """Under each plausible posterior in turn: every metric's first, then its second or else its last, and so on."""
        options = {name: each.plausible for name, each in self.metrics.items()}
        return [
            replace(self, metrics={name: each[min(place, len(each) - 1)] for name, each in options.items()})
            for place in range(max(map(len, options.values())))
        ]

    @cached_property
    def _slopes(self) -> dict[str, Any]:
        return self.expression.coefficients(self.inputs)[1]

    @cached_property
    def _sample_moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of draws.

        A ratio has neither, and a few draws of a huge penalty would decide both. There the median stands for the mean,
        and half of the central 68% for the standard deviation.
        """
        has_outliers = any(each.metric.fitted.likelihood.has_tail for each in self.metrics.values())
        summary = _by_quantiles if self.expression.is_ratio or has_outliers else _by_sums
        with np.errstate(all="ignore"):
            mean, std = map(np.concatenate, zip(*map(summary, self.marginal_draws(DRAWS)), strict=True))
        return mean, std


def _in_quadrature(errors: Iterable[Floats]) -> Floats:
    """The root of the sum of squares, which is how the errors of independent metrics add up."""
    return np.hypot.reduce(list(errors), initial=0.0)  # type: ignore[no-any-return]


def _by_sums(draws: Floats) -> tuple[Floats, Floats]:
    return draws.mean(axis=0), draws.std(axis=0)


def _by_quantiles(draws: Floats) -> tuple[Floats, Floats]:
    low, median, high = np.quantile(draws, special.ndtr([-1.0, 0.0, 1.0]), axis=0)
    return median, (high - low) / 2


def central(draws: Floats) -> Floats:
    """The ends of all but a `TAIL` on either side; infinite where a draw has no value."""
    ends = np.quantile(draws, [TAIL, 1 - TAIL], axis=0, method="closest_observation")
    return np.stack([np.where(np.isnan(ends[0]), -np.inf, ends[0]), np.where(np.isnan(ends[1]), np.inf, ends[1])])
