"""Outcome constraints: how likely the metrics' means are to meet them, and what the metrics' intervals say of that.

Each constraint is a *margin*: an expression of the metrics that is at least 0 where the constraint holds.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.inference.metric import CERTAIN, MetricPosterior, MetricPredictive
from kernelbandits.inference.predictive import Predictive
from kernelbandits.spaces.expressions.evaluating import SURE
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Points

DRAWS = 256  # of a margin, which give its z-score to about a tenth
UNRESOLVED = 2.9  # the z-score at which less than half a draw is expected on the other side of 0
LEAST_SHARE = 1e-3  # of the product of some probabilities, where Bonferroni's bound on their coinciding is 0


@dataclass(frozen=True)
class OutcomeConstraints:
    """Those of a goal, by the posterior of each metric that they name."""

    goal: Goal
    metrics: Mapping[str, MetricPosterior]

    def z_scores(self, points: Points) -> list[Floats]:
        """For each constraint, the number of standard deviations by which it holds: Φ⁻¹ of its probability."""
        return list(map(_z_score, self._margins(self._at(points))))

    def log_probability(self, points: Points, optimism: float = 0.0, over: np.ufunc = np.minimum) -> Floats:
        """That all of them hold. It is exact for a range on each metric, and otherwise errs low.

        `optimism` is added to each z-score. `over` picks among the probabilities under the plausible posteriors.
        """
        by_metrics = defaultdict(list)
        for margin in self._margins(self._at(points)):
            each = [_log_probability(plausible, optimism) for plausible in margin.plausible]
            by_metrics[frozenset(margin.metrics)].append(over.reduce(each))
        return sum(map(_together, by_metrics.values()), np.zeros(len(points)))

    def least_margin(self, points: Points, delta: float) -> Interval:
        """Bounds on the smallest margin, from intervals of the metrics that share δ."""
        metrics = self._at(points)
        intervals = {name: each.interval(delta / len(metrics)) for name, each in metrics.items()}
        lowers, uppers = zip(*(margin.range_given(intervals) for margin in self._margins(metrics)), strict=True)
        return Interval(reduce(np.minimum, lowers), reduce(np.minimum, uppers))

    def _at(self, points: Points) -> dict[str, MetricPredictive]:
        return {name: metric.at(points) for name, metric in self.metrics.items()}

    def _margins(self, metrics: Mapping[str, MetricPredictive]) -> list[Predictive]:
        return [Predictive.of(self.goal, margin, metrics) for margin in self.goal.outcome_constraints]


def _log_probability(margin: Predictive, optimism: float) -> Floats:
    z = _z_score(margin) + optimism
    freedom = next(iter(margin.metrics.values())).metric.freedom
    return special.log_ndtr(z) if freedom is None else np.log(special.stdtr(freedom, z))  # type: ignore[no-any-return]


def _z_score(margin: Predictive) -> Floats:
    """It is kept finite, so that points with no chance can still be ranked."""
    with np.errstate(all="ignore"):
        if margin.expression.is_linear and len(margin.metrics) == 1:
            z = _from_threshold(margin)
        else:
            z = np.concatenate(list(map(_from_draws, margin.marginal_draws(DRAWS))))
    return np.where(np.isnan(z), -CERTAIN, z.clip(-CERTAIN, CERTAIN))


def _from_threshold(margin: Predictive) -> Floats:
    """The constraint is turned into a threshold on f, so this is exact under any likelihood."""
    ((name, at),) = margin.metrics.items()
    at_zero, slopes = margin.expression.coefficients(margin.inputs)
    slope = at.metric.sign * slopes[name]
    threshold = at.metric.fitted.likelihood.latent(np.divide(-at_zero, slope))
    z = np.sign(slope) * (at.view.mean - threshold) / at.latent_std
    return np.where(slope == 0, np.where(at_zero >= 0, np.inf, -np.inf), z)


def _from_draws(margins: Floats) -> Floats:
    """By the share of the draws that are feasible; if all or none are, by the margin's spread on the side of 0."""
    margins = np.nan_to_num(margins, nan=-SURE).clip(-SURE, SURE)
    low, median, high = np.quantile(margins, special.ndtr([-1.0, 0.0, 1.0]), axis=0)
    spread = np.where(median > 0, median - low, high - median)
    by_spread = np.copysign(np.fmax(np.abs(median) / spread, UNRESOLVED), median)
    by_share = special.ndtri((margins >= 0).mean(axis=0))
    return np.where(np.isfinite(by_share), by_share, by_spread)  # type: ignore[no-any-return]


def _together(log_probabilities: list[Floats]) -> Floats:
    """Of constraints on the same metrics, which are not independent."""
    if len(log_probabilities) == 1:
        return log_probabilities[0]
    bonferroni = np.maximum(1 + np.expm1(log_probabilities).sum(axis=0), 0.0)
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(bonferroni), np.sum(log_probabilities, axis=0) + np.log(LEAST_SHARE))  # type: ignore[no-any-return]
