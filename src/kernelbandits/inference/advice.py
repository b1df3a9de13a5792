"""`advice()`: whether to go on, and what more trials are expected to gain.

The gain is the knowledge gradient of a batch: the expected rise of the best posterior mean once its results are in. A
small gain is not enough for stopping, since a few noisy trials gain little even while much is unknown. It must also be
unlikely that any choice beats the recommended one by more than the tolerance.
"""

import math
from typing import Any

import numpy as np

from kernelbandits._checks import positive, whole
from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import as_chance, counted
from kernelbandits.gp.fitting.conservative import ENOUGH_POINTS, ENOUGH_RESULTS
from kernelbandits.gp.fitting.unexplored import BROAD, spans_tried
from kernelbandits.gp.model import bounds_of, has_link, learns_scales
from kernelbandits.gp.posterior.base import View, deviation
from kernelbandits.inference.gap import rivals_of, shortfalls
from kernelbandits.inference.linearised import Linearised
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.predictive import Predictive
from kernelbandits.inference.recommendation import recommend, require_results
from kernelbandits.inference.records import Advice, NoBest
from kernelbandits.inference.sampling import challengers, stratified_normals
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.points import Point, Points, single

TRIALS = 10  # by default
MAX_TRIALS = 10**12
RISK = 0.1  # by default, the greatest chance that advice to stop is wrong
MAX_RIVALS = 128  # the likeliest, among which a better choice is sought
MAX_STEPS = 32  # of the planned batch; a larger one is planned in equal parts
WIDTH = 2.0  # of the upper bound by which it is planned
DRAWS = 1024
RESULTS_PER_INPUT = 5  # and as many besides; with fewer, the chance of a better choice is by the conservative fit
DELTA = 0.05  # at which the point is recommended, as by `best()`

# The default tolerance.
OF_SPREAD = 0.05  # of the recommended choice's lead over a typical one
OF_COST = 0.05  # of its mean, if it is a cost that is far less than a typical one
LEAST_OF_SPREAD = 0.001  # for a cost that tends to 0
OF_LEVEL = 0.01  # of its mean, where the choices hardly differ; but at most …
OF_NOISE = 0.5  # … so much of a result's standard deviation

Used = frozenset[tuple[float, ...]]
"""The codes of the points that may not be asked again."""


def checked_question(trials: Any, tolerance: Any) -> tuple[int, float | None]:
    return whole("trials", trials, 1, MAX_TRIALS), None if tolerance is None else positive(
        "tolerance", tolerance, or_zero=True
    )


def advice(snapshot: Snapshot, used: Used, trials: int, tolerance: float | None, risk: float = RISK) -> Advice:
    goal = snapshot.goal
    metrics = [snapshot.metrics[name] for name in goal.used]
    try:
        require_results(snapshot)
        point = recommend(snapshot, DELTA)
    except NoBest as error:
        return _go_on(
            str(error) if any(each.count for each in metrics) else "there are no results yet", trials, tolerance
        )
    if reason := _why_unknown(snapshot):
        return _go_on(reason, trials, tolerance)

    tolerance = default_tolerance(snapshot, point) if tolerance is None else tolerance
    points = rivals_of(snapshot, point, DELTA)
    conservative = snapshot.conservative
    gain = float(np.mean([_gain(each, points, used, trials) for each in (snapshot, conservative)]))
    gain = min(gain, _headroom(snapshot, point))
    judge = snapshot if all(map(_is_settled, metrics)) else conservative
    probability = float((shortfalls(judge, _likeliest(judge, points)) > tolerance).mean())
    stop = gain <= tolerance and probability <= risk
    more = (
        f"{counted(trials, 'more trial')} {'is' if trials == 1 else 'are'} expected to gain {_amount(gain, tolerance)}"
    )
    better = (
        f"the chance that another choice is better by over the tolerance of {tolerance:g} is {as_chance(probability)}"
    )
    if not _can_try(points, used).any():
        stop, text = True, f"Stop: nothing is left to try, and {better}."
    elif stop:
        text = f"You can stop: {more}, and {better}."
    else:
        text = f"Go on: {more}, and {better}." if gain > tolerance else f"Go on if you can: {better}, though {more}."
    return Advice(stop, gain, text, trials, tolerance, probability)


def default_tolerance(snapshot: Snapshot, point: Point) -> float:
    """A difference that is small beside what choosing well has gained, to two digits."""
    encoding = snapshot.metrics[snapshot.objective.metrics[0]].fitted.encoding
    typical = encoding.typical_points(MAX_RIVALS)
    typical = Points(typical.codes[:, : len(snapshot.goal.space.columns)], typical.arms)
    usual = float(np.nanmedian(snapshot.at(typical).mean))
    at = snapshot.at(single(point))
    mean, spread = at.mean.item(), abs(at.mean.item() - usual)
    tolerance = OF_SPREAD * spread
    if mean * usual > 0 and abs(mean) < abs(usual):
        tolerance = min(tolerance, max(OF_COST * abs(mean), LEAST_OF_SPREAD * spread))
    noise = math.sqrt(Linearised(at.expression, at.inputs, at.metrics, 1.0, is_optimistic=False).noise.item())
    return float(f"{max(tolerance, min(OF_LEVEL * abs(mean), OF_NOISE * noise)):.2g}")


def _go_on(reason: str, trials: int, tolerance: float | None) -> Advice:
    return Advice(False, math.inf, f"Go on: {reason}.", trials, tolerance, 1.0)


def _why_unknown(snapshot: Snapshot) -> str | None:
    """Why the model cannot say yet how much is left to gain, or None."""
    for name in snapshot.objective.metrics:
        metric = snapshot.metrics[name]
        model = metric.fitted.model
        if learns_scales(model) and metric.count < ENOUGH_RESULTS and not has_link(model):
            return "there are too few results yet to say what more would gain"
        if learns_scales(model) and not metric.varied:
            return "all results so far are equal, so nothing shows what more would gain"
    return None


def _is_settled(metric: MetricPosterior) -> bool:
    """Whether the fitted hyperparameters can be taken as they are.

    Under a link each result says too little for that. Nor can they if the conservative fit suspects a drift.
    """
    fitted = metric.fitted
    encoding = fitted.encoding
    arms = math.inf if encoding.space.rows is None else len(encoding.space.rows)
    has_enough = metric.count >= RESULTS_PER_INPUT * (len(encoding.sizes) + 1)
    has_enough &= len(metric.played()) >= min(ENOUGH_POINTS, arms)
    if fitted.model.kernel is None and has_enough:
        has_enough = spans_tried(encoding, encoding(metric.played())).min() >= BROAD
    return has_enough and not has_link(fitted.model) and metric.conservative.fitted.model.drift == fitted.model.drift


def _headroom(snapshot: Snapshot, point: Point) -> float:
    """From the point's estimate to the best that the models' bounds allow. The conservative fit may see more room."""
    at = snapshot.at(single(point))
    if not at.expression.affine:
        return math.inf
    ((name, metric),) = at.metrics.items()
    ends = at.value({name: np.array(bounds_of(metric.metric.fitted.model))})
    return float((snapshot.goal.sign * (ends - at.mean)).max())


def _likeliest(snapshot: Snapshot, points: Points) -> Points:
    """The first point, and those that are likeliest to beat it."""
    return points.take(np.r_[0, challengers(snapshot.at(points).gaussian(snapshot.goal.sign), 0)[:MAX_RIVALS]])


def _gain(snapshot: Snapshot, points: Points, used: Used, trials: int) -> float:
    """Over the first point. What another would gain counts by its chance to meet the constraints."""
    sign = snapshot.goal.sign
    points = _likeliest(snapshot, points)
    at = snapshot.at(points)
    metric = at.rises_with(sign)
    view = at.gaussian(sign)
    noise = view.noise if isinstance(view, Linearised) else next(iter(at.metrics.values())).usual_variance
    chances = snapshot.probability_feasible(points)
    factor = _planned(view, np.broadcast_to(noise, len(points)), _can_try(points, used), trials)
    means = view.mean + stratified_normals(DRAWS, MAX_STEPS)[:, : len(factor)] @ factor
    values = sign * _value(at, metric.metric.value(means)) if metric else means
    return float((chances * (values - values[:, :1])).max(axis=1).mean())


def _can_try(points: Points, used: Used) -> Bools:
    return np.array([tuple(codes) not in used for codes in points.codes.tolist()])


def _value(at: Predictive, metric: Floats) -> Floats:
    return at.value(dict.fromkeys(at.metrics, metric))


def _planned(view: View, noise: Floats, can_try: Bools, trials: int) -> Floats:
    """Rows L such that the batch moves the means by zᵀL, for standard normals z. It is chosen as by GP-BUCB."""
    steps = min(trials, MAX_STEPS) if can_try.any() else 0
    factor, variance = np.zeros((steps, len(noise))), np.abs(view.variance)
    for step in range(steps):
        chosen = int(np.where(can_try, view.mean + WIDTH * deviation(variance), -np.inf).argmax())
        if total := variance[chosen] + noise[chosen] * steps / trials:
            row = (view.covariance(chosen) - factor[:, chosen] @ factor) / math.sqrt(total)
            factor[step] = np.clip(row, -deviation(variance), deviation(variance))  # as it must be, but for rounding
            variance = variance - factor[step] ** 2
    return factor


def _amount(gain: float, tolerance: float) -> str:
    return "almost nothing" if gain <= tolerance / 100 else f"about {float(f'{gain:.2g}'):g}"
