"""New results that look like mistakes. They are recorded all the same, as a surprise may be true."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from kernelbandits._numeric import Ints
from kernelbandits.gp.dataset import Dataset, Result
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.fitting.uneven_noise import UNSEEN_SIZE, pays_occasionally
from kernelbandits.gp.model import Model, bounds_of, has_link
from kernelbandits.gp.posterior.pooling import Series, pool
from kernelbandits.spaces.distances import nearest_distances
from kernelbandits.spaces.space import Space

DEVIATIONS = 5.0  # of f and of the noise, added up; chance alone never goes so far

# With no model: a result is far if it lies SPANS + FEW_SPANS / n times their span beyond n others.
SPANS = 3.0
FEW_SPANS = 15.0  # as a few results may all happen to be alike
LEAST_OTHERS = 3
MOST_AT_ONCE = 5  # results that are named after one call, and that may hide behind each other

# A learned model is sometimes sure and wrong, above all early on and where there is no noise.
TRUST_AFTER = 20  # results
LEAST_MISS = 0.5  # of the span of the rewards
MOST_FORECASTS = 3  # that are reported to have missed; more are the model's fault, not the typist's
MOST_CHECKED = 1000  # of one call's results, as each costs a prediction

# A result far worse than the others may be true of a steep function.
STEEP = 5.0  # times as far from the best as their median is, if the worst of the others shows such a function
NEAR = 0.04  # of each range; a result so near to a good one cannot be put down to that

BEYOND_BOUNDS = 0.25  # of the width of the bounds, for when the noise is not known


def has_forecasts(model: Model, told: int) -> bool:
    """Whether they are good enough to hold a result against."""
    return not model.drift and told >= (TRUST_AFTER if model.learned else 1)


class Suspects:
    """Looks at one bandit's results as they are told."""

    def __init__(self) -> None:
        self._missed = 0

    def among(self, model: Model, data: Dataset, start: int, estimate: Estimate | None) -> dict[int, str]:
        """A few of the rows from `start` on, each with what it lies far outside of.

        `estimate` is from some of the results before those, if one is at hand.
        """
        extremes = start + np.flatnonzero(data.is_extreme[start : data.size])
        extremes = extremes[np.asarray(data.sides)[extremes] == 0]
        if estimate and (estimate.done > start or not has_forecasts(model, estimate.done)):
            estimate = None
        found: dict[int, str] = {}
        if data.surprise_at > start and not has_link(model):
            far = far_from_others(data.series(data.size), data.sign, start)
            found.update((row, why) for row, why in far if not data.sides[row])
        missed: dict[int, str] = {}
        if estimate and self._missed < MOST_FORECASTS:
            latest = extremes[-MOST_CHECKED:].tolist()
            missed = {i: why for i in latest if i not in found and (why := _off_forecast(estimate, data.one(i)))}
        if model.kernel is None and (found or missed):
            sample = data.sample(data.size)
            missed = {} if pays_occasionally(sample.results) else missed
            unexplained = not_due_to_steepness(sample, data.points.space, [*found, *missed])
            found, missed = ({i: why for i, why in each.items() if i in unexplained} for each in (found, missed))
        self._missed += bool(missed)
        found |= missed
        if model.bounds and not has_link(model):
            low, high = bounds_of(model)
            rewards = data.sign * np.asarray(data.rewards)[extremes]
            beyond = extremes[(rewards < low) | (rewards > high)].tolist()
            found.update((i, why) for i in beyond if (why := _far_beyond_bounds(model, data, data.one(i), estimate)))
        return dict(sorted(found.items())[:MOST_AT_ONCE])


def not_due_to_steepness(sample: Sample, space: Space, rows: list[int]) -> list[int]:
    """The rows, less the bad results that a steep function would explain.

    A function is taken for steep if the other points' means are skewed to the bad side. That explains no result at a
    point that has other results, and none that lies right beside a good point.
    """
    results = sample.results
    others = pool(results._replace(blocks=None).take(~np.isin(np.arange(len(results.values)), rows)))
    if not rows or len(others.mean) <= LEAST_OTHERS:
        return rows
    worst, median, best = np.quantile(others.mean, [0.0, 0.5, 1.0])
    if best - worst <= STEEP * (best - median):
        return rows
    width = len(space.columns)
    ids, good_ids = results.point_ids[rows], others.point_ids[others.mean >= best - (best - worst) / STEEP]
    own, good = (sample.locate(each).codes[:, :width] for each in (ids, good_ids))
    is_near = nearest_distances(space, own, good) <= NEAR * math.sqrt(width)
    return list(compress(rows, is_near | np.isin(ids, others.point_ids) | (results.values[rows] > median)))


def far_from_others(series: Series, sign: float, start: int) -> Iterator[tuple[int, str]]:
    """The few results at either end that a wide gap parts from the rest, unless a count or an error explains it."""
    ranked = np.sort(series.values)
    allowance = UNSEEN_SIZE if pays_occasionally(series) else 1.0
    for outside in range(min(MOST_AT_ONCE, (len(ranked) - 1) // LEAST_OTHERS), 0, -1):
        for others in (ranked[:-outside], ranked[outside:]):
            low, high = float(others[0]), float(others[-1])
            lightness = np.sqrt(np.maximum(np.median(series.weights) / series.weights, 1.0))
            with np.errstate(over="ignore"):
                reach = allowance * (SPANS + FEW_SPANS / len(others)) * (high - low) * lightness
                if series.errors is not None:
                    reach = np.fmax(reach, DEVIATIONS * series.errors)
            beyond = np.maximum(series.values - high, low - series.values)
            far = np.flatnonzero(beyond > reach)
            if high > low and len(far) == outside and _may_be_compared(series.point_ids, far):
                yield from (
                    (index, f"the others, {_range(low, high, sign)}") for index in far.tolist() if index >= start
                )


def _may_be_compared(point_ids: Ints, far: Ints) -> bool:
    """Repeats of one or two points show the noise, and say nothing of how far another point may differ."""
    others = np.unique(np.delete(point_ids, far))
    return len(others) >= LEAST_OTHERS or bool(np.isin(point_ids[far], others).all())


def _far_beyond_bounds(model: Model, data: Dataset, result: Result, estimate: Estimate | None) -> str | None:
    low, high = bounds_of(model)
    reward = data.sign * result.reward
    beyond = max(low - reward, reward - high)
    width = high - low if math.isfinite(high - low) else data.span
    noise = estimate.fitted.likelihood.scale * estimate.fitted.likelihood.noise if estimate else model.noise or 0.0
    error = noise / math.sqrt(result.weight) if math.isnan(result.error) else result.error
    return f"the bounds, {low:g} to {high:g}" if beyond > max(BEYOND_BOUNDS * width, DEVIATIONS * error) else None


def _off_forecast(estimate: Estimate, result: Result) -> str | None:
    if estimate.data.sign * result.reward in (0, 1) and estimate.data.span <= 1 and estimate.fitted.model.learned:
        return None  # a rare event among rewards of 0 or 1
    likelihood = estimate.fitted.likelihood
    mean, variance = estimate.moments(result.point_id, result.block)
    expected = float(likelihood.mean_reward(np.array(mean)))
    is_fitted = bool(estimate.fitted.model.learned) and not likelihood.has_known_noise
    if is_fitted and abs(result.reward - expected) < LEAST_MISS * estimate.data.span:
        return None
    lightness = math.sqrt(likelihood.usual_weight / result.weight)
    least = 1 / result.weight if likelihood.has_known_noise else 0.0  # one event more or fewer is never strange
    if not math.isnan(result.error):
        least = result.error
    ends = []
    for side in (-DEVIATIONS, DEVIATIONS):
        reward, noise = likelihood.forecast(mean + side * math.sqrt(variance), 0.0)
        ends.append(reward + side * max(noise * lightness, least))
    if not max(ends[0] - result.reward, result.reward - ends[1]) > 0:
        return None
    return f"its forecast of about {estimate.data.sign * expected:.3g}"


def _range(low: float, high: float, sign: float) -> str:
    first, last = sorted((sign * low + 0.0, sign * high + 0.0))
    return f"{first:.4g} to {last:.4g}"
