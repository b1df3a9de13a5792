"""Where the metrics' means are within their limits: by chance, and by bands.

A limit's *clearance* at a point is the number of standard deviations by which it holds there.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.combining.gauges import Gauge, Marginal, even_normals
from kernelbandits.expressions.evaluating import SURE, Values
from kernelbandits.expressions.expression import Expression
from kernelbandits.expressions.intervals import Interval
from kernelbandits.goal import Goal
from kernelbandits.spaces.points import Points

DRAWS = 256  # of a limit's metrics, which give its clearance to about a tenth
EDGE = 2.9  # the clearance at which less than half a draw is expected on the other side
ROWS_AT_ONCE = 4096  # bounds the memory of the draws
MAX_CLEARANCE = 1e6  # stands for certainty, and leaves a logarithm by which hopeless points can still be ranked
LEAST_SHARE = 1e-3  # of the product of some chances, where Bonferroni's bound on their coinciding says nothing


@dataclass(frozen=True)
class Limits:
    """A goal's limits in one context, by a gauge for each of their metrics."""

    goal: Goal
    gauges: Mapping[str, Gauge]
    context: tuple[float, ...]

    def clearances(self, points: Points, optimism: float = 0.0) -> list[Floats]:
        """One array for each limit. `optimism` is added to each."""
        marginals = self._marginals(points)
        codes = points.in_context(self.context).codes
        return [_clearance(limit, self.goal.inputs(limit, codes), marginals) + optimism for limit in self.goal.limits]

    def log_chance(self, points: Points, optimism: float = 0.0) -> Floats:
        """That all hold. It is exact for a range on each metric, and otherwise errs low."""
        by_metrics = defaultdict(list)
        for limit, clearance in zip(self.goal.limits, self.clearances(points, optimism), strict=True):
            by_metrics[frozenset(limit.metrics)].append(_log_chance(clearance, self.gauges[limit.metrics[0]].freedom))
        return sum(map(_together, by_metrics.values()), np.zeros(len(points)))

    def margin(self, points: Points, delta: float) -> Interval:
        """Bounds on the least margin, from bands that share δ."""
        share = delta / len(self.gauges)
        bands = {name: gauge.band(points, self.context, share) for name, gauge in self.gauges.items()}
        return least_margin(self.goal, points.in_context(self.context).codes, bands)

    def _marginals(self, points: Points) -> dict[str, Marginal]:
        return {name: gauge.at(points, self.context) for name, gauge in self.gauges.items()}


def least_margin(goal: Goal, codes: Floats, bands: Mapping[str, Interval]) -> Interval:
    lowers, uppers = zip(*(limit.bounds(goal.inputs(limit, codes), bands) for limit in goal.limits), strict=True)
    return Interval(reduce(np.minimum, lowers), reduce(np.minimum, uppers))


def _clearance(limit: Expression, inputs: Values, marginals: Mapping[str, Marginal]) -> Floats:
    with np.errstate(all="ignore"):
        if limit.is_linear and len(limit.metrics) == 1:
            clearance = _from_threshold(limit, inputs, marginals[limit.metrics[0]])
        else:
            parts = (
                slice(start, start + ROWS_AT_ONCE)
                for start in range(0, len(marginals[limit.metrics[0]].mean), ROWS_AT_ONCE)
            )
            clearance = np.concatenate([_from_draws(limit, inputs, marginals, part) for part in parts])
    return np.where(np.isnan(clearance), -MAX_CLEARANCE, clearance.clip(-MAX_CLEARANCE, MAX_CLEARANCE))


def _from_threshold(limit: Expression, inputs: Values, marginal: Marginal) -> Floats:
    """On the model's own scale, so that it is exact however that bends."""
    at_zero, slopes = limit.coefficients(inputs)
    slope = marginal.gauge.sign * slopes[limit.metrics[0]]
    threshold = marginal.gauge.fitted.likelihood.latent(np.divide(-at_zero, slope))
    clearance = np.sign(slope) * (marginal.mean - threshold) / marginal.std
    return np.where(slope == 0, np.where(at_zero >= 0, np.inf, -np.inf), clearance)


def _from_draws(limit: Expression, inputs: Values, marginals: Mapping[str, Marginal], part: slice) -> Floats:
    """By the share of the draws that are within; if all or none are, by the margin's spread on the side of 0."""
    values = {name: column[part] for name, column in inputs.items()}
    for name, normals in zip(limit.metrics, even_normals(DRAWS, len(limit.metrics)).T, strict=True):
        gauge, mean, std = marginals[name]
        values[name] = Marginal(gauge, mean[part], std[part]).value(normals[:, None])
    margins = np.nan_to_num(limit.value(values), nan=-SURE).clip(-SURE, SURE)
    low, median, high = np.quantile(margins, special.ndtr([-1.0, 0.0, 1.0]), axis=0)
    beyond = np.copysign(np.fmax(np.abs(median) / np.where(median > 0, median - low, high - median), EDGE), median)
    by_share = special.ndtri((margins >= 0).mean(axis=0))
    clearance: Floats = np.where(np.isfinite(by_share), by_share, beyond)
    return clearance


def _log_chance(clearance: Floats, freedom: float | None) -> Floats:
    if freedom is None:
        return special.log_ndtr(clearance)  # type: ignore[no-any-return]
    return np.log(special.stdtr(freedom, clearance))  # type: ignore[no-any-return]


def _together(log_chances: list[Floats]) -> Floats:
    """Of limits on the same metrics, which are not independent."""
    if len(log_chances) == 1:
        return log_chances[0]
    bonferroni = np.maximum(1 + np.expm1(log_chances).sum(axis=0), 0.0)
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(bonferroni), np.sum(log_chances, axis=0) + np.log(LEAST_SHARE))  # type: ignore[no-any-return]
