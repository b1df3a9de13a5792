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
from kernelbandits.gp.fitting.conservative import ENOUGH_POINTS
from kernelbandits.gp.fitting.unexplored import BROAD, spans_tried
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.model import bounds_of, has_link, learns_scales
from kernelbandits.gp.posterior.base import View, deviation
from kernelbandits.inference.diagnosis import LEAST_RESULTS
from kernelbandits.inference.gap import rivals_of, shortfalls
from kernelbandits.inference.linearised import Linearised
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.recommendation import recommend, require_results
from kernelbandits.inference.records import Advice, NoBest
from kernelbandits.inference.sampling import challengers, stratified_normals
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.points import Point, Points, single

TRIALS = 10  # by default
MAX_TRIALS = 10**12
RISK = 0.1  # by default, the greatest posterior chance of a better choice at which it advises to stop
MAX_RIVALS = 128  # the likeliest, among which a better choice is sought
MAX_STEPS = 32  # of the planned batch; a larger one is planned in equal parts
WIDTH = 2.0  # of the upper bound by which it is planned
DRAWS = 1024
PER_NUMBER, PER_CATEGORY = 5, 2  # results that the main fit needs for its mean and each number, and for each category
CLEAR = 4.0  # times the noise, by which the means played must differ for the main fit to tell f from noise
LEAST_REPEATS = 3  # with fewer, the main fit may take noise for a rough f, so the conservative one judges that
DELTA = 0.05  # at which the point is recommended, as by `best()`

# The default tolerance.
OF_LEAD = 0.05  # of the recommended choice's lead over the median choice
GOOD = 0.9  # the quantile of a good choice; the lead over that is used if most choices are vastly worse
OF_LEVEL = 0.01  # of its mean, where the choices hardly differ; but at most …
OF_NOISE = 0.5  # … so much of a result's standard deviation

Used = frozenset[tuple[float, ...]]
"""The codes of the points that can give no more results."""


def checked_question(trials: Any, tolerance: Any) -> tuple[int, float | None]:
    tolerance = None if tolerance is None else positive("tolerance", tolerance, or_zero=True)
    return whole("trials", trials, 1, MAX_TRIALS), tolerance


def advice(
    snapshot: Snapshot, used: Used, trials: int, tolerance: float | None, risk: float = RISK, fault: str | None = None
) -> Advice:
    """`fault` says what the results have shown to be wrong with the model, if anything."""
    metrics = [snapshot.metrics[name] for name in snapshot.goal.used]
    try:
        require_results(snapshot)
        point = recommend(snapshot, DELTA)
        unknown = fault or _why_unknown(snapshot)
    except NoBest as error:
        unknown = str(error) if any(each.count for each in metrics) else "there are no results yet"
    if unknown:
        if used and snapshot.every_arm and not _can_try(snapshot.feasible.among(snapshot.every_arm), used).any():
            return Advice(True, 0.0, "Stop: nothing is left to try.", trials, tolerance, 1.0)
        return Advice(False, math.inf, f"Go on: {unknown}.", trials, tolerance, 1.0)

    tolerance = default_tolerance(snapshot, point) if tolerance is None else tolerance
    points = rivals_of(snapshot, point, DELTA)
    fits = snapshot.fits
    likeliest = [_likeliest(each, points) for each in fits]
    gain = float(np.mean([_gain(each, among, used, trials) for each, among in zip(fits, likeliest, strict=True)]))
    gain = min(gain, _headroom(snapshot, point))
    if all(map(_is_settled, metrics)):
        draws = [shortfalls(snapshot, likeliest[0])]
    else:  # the likeliest lie around one peak, and a better one may be anywhere
        draws, risk = [shortfalls(each, points) for each in fits], risk / 2
    probability = max(float((each > tolerance).mean()) for each in draws)
    stop = gain <= tolerance and probability <= risk
    verb = "is" if trials == 1 else "are"
    more = f"{counted(trials, 'more trial')} {verb} expected to gain {_amount(gain, tolerance)}"
    chance = as_chance(probability)
    better = f"the chance that another choice is better by over the tolerance of {tolerance:g} is {chance}"
    if not _can_try(points, used).any():
        likely = " that is likely to meet the constraints" if snapshot.goal.outcome_constraints else ""
        stop, text = True, f"Stop: nothing{likely} is left to try, and {better}."
    elif stop:
        text = f"You can stop: {more}, and {better}."
    else:
        text = f"Go on: {more}, and {better}." if gain > tolerance else f"Go on if you can: {better}, though {more}."
    return Advice(stop, gain, text, trials, tolerance, probability)


def default_tolerance(snapshot: Snapshot, point: Point) -> float:
    """A difference that is small beside what choosing well has gained, to two digits."""
    encoding = snapshot.metrics[snapshot.objective.metrics[0]].fitted.encoding
    typical = encoding.typical_points(MAX_RIVALS).without_context(snapshot.goal.space)
    typical = Points.join(single(point), typical.take(snapshot.feasible.allowed(typical)))
    means = snapshot.goal.sign * snapshot.at(typical).mean
    others = means[(typical.codes != point.codes).any(axis=1) & np.isfinite(means)]
    leads = np.abs(means[0] - np.quantile(others if len(others) else means, [0.5, GOOD], method="higher"))
    at, size = snapshot.at(single(point)), abs(means[0])
    variance = Linearised(at.expression, at.inputs, at.metrics, 1.0, is_optimistic=False).noise.item()
    noise = OF_NOISE * math.sqrt(variance)
    tolerance = min(OF_LEAD * leads[0], max(OF_LEAD * leads[1], OF_LEAD * size, noise))
    return float(f"{max(tolerance, min(OF_LEVEL * size, noise)):.2g}")


def _why_unknown(snapshot: Snapshot) -> str | None:
    """Why the model cannot say yet how much is left to gain, or None."""
    for name in snapshot.objective.metrics:
        metric = snapshot.metrics[name]
        model = metric.fitted.model
        if learns_scales(model) and metric.count < LEAST_RESULTS and not has_link(model):
            return "there are too few results yet to say what more would gain"
        if learns_scales(model) and not metric.varied:
            return "all results so far are equal, so nothing shows what more would gain"
    return None


def _is_settled(metric: MetricPosterior) -> bool:
    """Whether the main fit can be taken as it is. Until then, every fit must give half the usual chance.

    That margin allows for asking again and again while the fit is still changing.
    """
    fitted, played = metric.fitted, metric.played()
    model, encoding, likelihood = fitted.model, fitted.encoding, fitted.likelihood
    if not learns_scales(model):
        return True
    if encoding.is_contextual:  # its fit is brief, and sees only some of the results
        return False
    arms = math.inf if encoding.space.rows is None else len(encoding.space.rows)
    needed = PER_NUMBER + sum(PER_CATEGORY * each.categories or PER_NUMBER for each in encoding.inputs.columns.values())
    if metric.count < needed or len(played) < min(ENOUGH_POINTS, arms) or encoding.inputs.is_category.all():
        return False
    if (
        not isinstance(likelihood, Gaussian)
        or likelihood.noisier
        or metric.conservative.fitted.model.drift != model.drift
    ):
        return False
    knows_noise = metric if metric.count - len(played) >= LEAST_REPEATS else metric.conservative
    if np.ptp(knows_noise.posterior.at(played).mean) < CLEAR * math.sqrt(knows_noise.fitted.likelihood.usual_variance):
        return False
    is_explored = math.isinf(metric.conservative.fitted.prior.fitted_std)
    return model.kernel is not None or (is_explored and spans_tried(encoding, encoding(played)).min() >= BROAD)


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
    at = snapshot.at(points)
    metric = at.rises_with(sign)
    view = at.gaussian(sign)
    noise = view.noise if isinstance(view, Linearised) else next(iter(at.metrics.values())).usual_variance
    chances = snapshot.probability_feasible(points)
    factor = _planned(view, np.broadcast_to(noise, len(points)), _can_try(points, used), trials)
    means = view.mean + stratified_normals(DRAWS, MAX_STEPS)[:, : len(factor)] @ factor
    values = sign * at.value(dict.fromkeys(at.metrics, metric.metric.value(means))) if metric else means
    return float((chances * (values - values[:, :1])).max(axis=1).mean())


def _can_try(points: Points, used: Used) -> Bools:
    return np.array([tuple(codes) not in used for codes in points.codes.tolist()])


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
