"""What the snapshots of its metrics say of an objective: exactly where it is linear in them, and elsewhere by draws."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.answers.difference import Difference
from kernelbandits.answers.records import Prediction
from kernelbandits.answers.snapshot import Snapshot
from kernelbandits.combining.gauges import Gauge, even_normals
from kernelbandits.expressions.expression import Expression
from kernelbandits.expressions.intervals import Interval
from kernelbandits.fitting.caution import quantile
from kernelbandits.goal import Goal
from kernelbandits.posterior.base import deviation
from kernelbandits.spaces.points import Points

DRAWS = 1024  # at each point; they are stratified, so that they give a quantile to a few percent
PAIR_DRAWS = 16_384
ROWS_AT_ONCE = 1024  # bounds the memory of the draws
TAIL = 0.025  # that the draws resolve; for another δ they are widened or narrowed


@dataclass(frozen=True)
class Derived:
    """`parts` has a snapshot for each metric of the objective, and no other."""

    goal: Goal
    objective: Expression
    parts: Mapping[str, Snapshot]

    @property
    def is_proved(self) -> bool:
        """Whether every metric has the theorem's bands."""
        return not any(part.verdict.reason for part in self.parts.values())

    def predict(self, points: Points, delta: float) -> Prediction:
        share = delta / len(self.parts) if self.is_proved else delta
        predictions = {name: part.predict(points, share) for name, part in self.parts.items()}
        inputs = self._inputs(points)
        mean, std = self._linear(inputs, predictions) if self.objective.is_linear else self.moments(points)
        if self.is_proved:
            band = self.objective.bounds(inputs, bands_of(predictions))
        elif self.objective.is_linear:
            band = self._linear_band(inputs, predictions, mean)
        else:
            band = self._drawn_band(points, delta)
        reason = self._reason_in(predictions)
        shown = next(iter(predictions.values()))._inputs
        return Prediction(mean, std, np.fmin(band.lower, mean), np.fmax(band.upper, mean), not reason, reason, shown)

    def reason(self, points: Points, delta: float) -> str | None:
        """Why its band is not guaranteed there, or None."""
        return self._reason_in({name: part.predict(points, delta) for name, part in self.parts.items()})

    def moments(self, points: Points) -> tuple[Floats, Floats]:
        """The mean and the standard deviation by draws, from the metrics' own fits.

        A ratio has neither, and a few draws of a penalty would decide both. Then the median stands for the mean, and
        the quantiles of one deviation to either side give the other.
        """
        gauges = self.variants(points)[0]
        is_wild = self.objective.is_ratio or any(gauge.fitted.likelihood.has_tail for gauge in gauges.values())
        with np.errstate(all="ignore"):
            moments = map(_by_quantiles if is_wild else _by_sums, self._draws(points, gauges, None))
            mean, std = map(np.concatenate, zip(*moments, strict=True))
        return mean, std

    def centre(self, points: Points) -> Floats:
        """The `mean` of a prediction, without the work of its band."""
        if not self.objective.is_linear:
            return self.moments(points)[0]
        means = {name: part.mean_at(points) for name, part in self.parts.items()}
        return self.objective.value(self._inputs(points) | means)  # type: ignore[no-any-return]

    def difference(self, pair: Points, delta: float) -> Difference:
        """Of the objective at two points, the first less the second."""
        if self.objective.affine:
            _, slope = self.objective.affine
            (part,) = self.parts.values()
            lower, upper, reason, chance = part.difference(pair if slope > 0 else pair.take(np.array([1, 0])), delta)
            return Difference(abs(slope) * lower, abs(slope) * upper, reason, chance)
        at = self.predict(pair, delta)
        drawn = reduce(Difference.or_else, (self._drawn_difference(pair, each, delta) for each in self.variants(pair)))
        if not self.is_proved:
            return drawn._replace(reason=at.reason)
        return Difference(float(at.lower[0] - at.upper[1]), float(at.upper[0] - at.lower[1]), at.reason, drawn.chance)

    def variants(self, points: Points) -> list[dict[str, Gauge]]:
        return variants_of(self.parts, points)

    def _linear(self, inputs: dict[str, Any], parts: Mapping[str, Prediction]) -> tuple[Floats, Floats]:
        """The mean and the standard deviation."""
        _, slopes = self.objective.coefficients(inputs)
        mean = self.objective.value(inputs | {name: part.mean for name, part in parts.items()})
        return mean, _in_squares(slopes[name] * part.std for name, part in parts.items())

    def _linear_band(self, inputs: dict[str, Any], parts: Mapping[str, Prediction], mean: Floats) -> Interval:
        _, slopes = self.objective.coefficients(inputs)
        ends = [slopes[name] * (np.array([part.lower, part.upper]) - part.mean) for name, part in parts.items()]
        below = _in_squares(each.min(axis=0) for each in ends)
        above = _in_squares(each.max(axis=0) for each in ends)
        return Interval(mean - below, mean + above)

    def _drawn_band(self, points: Points, delta: float) -> Interval:
        bands = [
            np.hstack([_central(draws) for draws in self._draws(points, gauges, delta)])
            for gauges in self.variants(points)
        ]
        return Interval(np.min(bands, axis=0)[0], np.max(bands, axis=0)[1])

    def _draws(self, points: Points, gauges: Mapping[str, Gauge], delta: float | None) -> Iterator[Floats]:
        """For some of the points at a time, with a row for each draw. With a δ, their central share is its band."""
        normals = even_normals(DRAWS, len(gauges)).T[..., None]
        for start in range(0, max(len(points), 1), ROWS_AT_ONCE):
            part = points.take(slice(start, start + ROWS_AT_ONCE))
            values = self._inputs(part)
            for (name, gauge), z in zip(gauges.items(), normals, strict=True):
                marginal = gauge.at(part, self._context)
                values[name] = marginal.value(z * _widening(gauge, delta))
            yield self.objective.value(values)

    def _drawn_difference(self, pair: Points, gauges: Mapping[str, Gauge], delta: float) -> Difference:
        normals = even_normals(PAIR_DRAWS, 2 * len(gauges)).reshape(PAIR_DRAWS, len(gauges), 2)
        plain, widened = self._inputs(pair), self._inputs(pair)
        for place, (name, gauge) in enumerate(gauges.items()):
            view = gauge.posterior.at(pair, self._context)
            level = np.sqrt(gauge.fitted.of_blocks(gauge.posterior.level_variance, view.mean))
            sizes, axes = np.linalg.eigh(np.array([view.covariance(0), view.covariance(1)]) + np.outer(level, level))
            errors = normals[:, place] @ (axes * deviation(sizes)).T
            marginal = gauge.at(pair, self._context)
            plain[name] = marginal.value_off_by(errors * _widening(gauge, 2 * TAIL))
            widened[name] = marginal.value_off_by(errors * _widening(gauge, delta))
        with np.errstate(all="ignore"):
            usual, wide = (np.subtract(*self.objective.value(values).T) for values in (plain, widened))
        if self.objective.is_linear and all(gauge.fitted.likelihood.is_linear for gauge in gauges.values()):
            lower, upper = wide.mean() + np.array([-1, 1]) * quantile(TAIL) * wide.std()
            chance = special.ndtr(usual.mean() / usual.std()) if usual.std() else usual.mean() > 0
        else:
            lower, upper = _central(wide)
            chance = (usual > 0).mean()
        return Difference(float(lower), float(upper), None, float(chance))

    @property
    def _context(self) -> tuple[float, ...]:
        return next(iter(self.parts.values())).context

    def _inputs(self, points: Points) -> dict[str, Any]:
        return self.goal.inputs(self.objective, points.in_context(self._context).codes)

    def _reason_in(self, predictions: Mapping[str, Prediction]) -> str | None:
        for name, each in predictions.items():
            if each.reason:
                return f"for {name}, {each.reason}" if len(self.goal.metrics) > 1 else each.reason
        return None


def variants_of(parts: Mapping[str, Snapshot], points: Points) -> list[dict[str, Gauge]]:
    """Gauges that cover some points: of the metrics' own fits, and then of their wary ones, if any has one."""
    own = {name: part.gauge(points) for name, part in parts.items()}
    wary = {name: part.wary.gauge(points) for name, part in parts.items() if part.wary}
    return [own, own | wary] if wary else [own]


def bands_of(predictions: Mapping[str, Prediction]) -> dict[str, Interval]:
    return {name: Interval(each.lower, each.upper) for name, each in predictions.items()}


def _in_squares(errors: Iterable[Floats]) -> Floats:
    """How those of independent metrics add up."""
    return np.hypot.reduce(list(errors), initial=0.0)  # type: ignore[no-any-return]


def _by_sums(draws: Floats) -> tuple[Floats, Floats]:
    return draws.mean(axis=0), draws.std(axis=0)


def _by_quantiles(draws: Floats) -> tuple[Floats, Floats]:
    low, median, high = np.quantile(draws, special.ndtr([-1.0, 0.0, 1.0]), axis=0)
    return median, (high - low) / 2


def _widening(gauge: Gauge, delta: float | None) -> float:
    return 1.0 if delta is None else quantile(delta / 2, gauge.freedom) / quantile(TAIL)


def _central(draws: Floats) -> Floats:
    """The ends of all but a `TAIL` on either side; infinite where a draw has no value."""
    ends = np.quantile(draws, [TAIL, 1 - TAIL], axis=0, method="closest_observation")
    return np.stack([np.where(np.isnan(ends[0]), -np.inf, ends[0]), np.where(np.isnan(ends[1]), np.inf, ends[1])])
