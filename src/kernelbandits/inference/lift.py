"""`lift()`: how much higher the objective is at one point than at another.

Its interval may be looked at again and again, and for whichever point turns out to be named. Where the theorem covers
the model, that is so by the theorem. Under any other fixed model it is the credible interval, which is right at every
look if the prior is. A prior that is fitted to the same results gives no such protection, so under a learned model the
interval is widened to a confidence sequence.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.conservative import quantile
from kernelbandits.gp.model import learns_scales
from kernelbandits.gp.posterior.base import View, deviation, deviation_from
from kernelbandits.inference.linearised import Linearised
from kernelbandits.inference.metric import MetricPredictive
from kernelbandits.inference.predictive import TAIL, Predictive, central
from kernelbandits.inference.recommendation import recommend, require_results
from kernelbandits.inference.records import Lift
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.points import Point, Points, single

ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)  # which find an extreme on an ellipse to one part in 10,000
DRAWS = 16_384  # joint ones at the two points
USUAL_DELTA = 0.05  # the probability is made to agree with the interval at this level
MAX_SHRINKAGE = 1e8  # of the prior's variance over the posterior's; beyond that, no noise is left to be fooled by


class _Difference(NamedTuple):
    """Bounds on the first value less the second, the same as shares of the second, and the chance that it is positive.

    The shares are infinite if the second value may be 0.
    """

    lower: float
    upper: float
    relative_lower: float
    relative_upper: float
    probability: float


def lift(snapshot: Snapshot, point: Point | None, over: Point, delta: float) -> Lift:
    """By default, of the recommended point."""
    if point is None:
        require_results(snapshot)
        point = recommend(snapshot, delta)
    pair = Points.join(single(point), single(over))
    snapshot = snapshot.covering(pair)
    at = snapshot.at(pair)
    reason = snapshot.caveat(delta, [at.expression])
    params = snapshot.named(point)[0], snapshot.named(over)[0]
    if point == over:
        return Lift(*params, 0.0, 0.0, 0.0, 0.0, not reason, reason, 0.0, 0.0, 0.0)

    is_learned = not at.is_covered and any(learns_scales(each.metric.fitted.model) for each in at.metrics.values())
    rivals = _count_rivals(snapshot) if is_learned else None
    found = _covering([_credible(each, rivals, delta) for each in at.plausible])
    if at.is_covered:
        found = _by_theorem(at, delta, found.probability)
    if any(each.metric.censored_ends for each in at.metrics.values()):
        found = _beyond_limits(at, delta, found)
    if any(each.limits and each.limits.has_any for each in at.metrics.values()):
        found = _within_intervals(at, delta / (2 * (rivals or 1)), found)
    first, second = at.mean.tolist()
    mean = first - second
    relative: tuple[float, ...] = ()
    if second and math.isfinite(found.relative_upper - found.relative_lower):
        share = mean / abs(second)
        relative = share, min(found.relative_lower, share), max(found.relative_upper, share)
    lower, upper = min(found.lower, mean), max(found.upper, mean)
    return Lift(*params, mean, lower, upper, found.probability, not reason, reason, *relative)


def anytime_width(shrinkage: float, delta: float) -> float:
    """√(ln(V₀/V) + 2 ln(1/δ)) standard deviations, where a variance of V₀ has shrunk to V.

    Beyond it the posterior density is under δ times the prior's highest. By Ville's inequality, the density at the true
    value ever falls under δ times its own prior density with probability at most δ.
    """
    return math.sqrt(math.log(min(max(shrinkage, 1.0), MAX_SHRINKAGE)) - 2 * math.log(delta))


def _count_rivals(snapshot: Snapshot) -> int:
    """How many choices could have been named in place of a given one. They share δ."""
    metric = snapshot.metrics[snapshot.objective.metrics[0]]
    if not metric.count:
        return 1
    return max(len(np.unique(metric.played().without_context(snapshot.goal.space).codes, axis=0)) - 1, 1)


def _covering(differences: list[_Difference]) -> _Difference:
    """What holds if any of these is right: the widest ends, and the probability nearest to a half."""
    lower, upper, relative_lower, relative_upper, probabilities = zip(*differences, strict=True)
    probability = min(probabilities, key=lambda each: abs(each - 0.5))
    return _Difference(min(lower), max(upper), min(relative_lower), max(relative_upper), probability)


def _credible(at: Predictive, rivals: int | None, delta: float) -> _Difference:
    """Under one posterior. Its errors are enlarged so that its credible interval is at least the confidence sequence.

    With no `rivals`, they are left as they are.
    """
    metrics = list(at.metrics.values())
    freedom = min(filter(None, (each.metric.freedom for each in metrics)), default=None)
    shrinkage = min(map(_shrinkage, metrics)) if rivals else 1.0  # the metric known least has most of the error

    def width(delta: float) -> float:
        credible = quantile(delta / 2, freedom)
        return max(credible, anytime_width(shrinkage, delta / rivals)) if rivals else credible

    inflation = width(USUAL_DELTA) / quantile(USUAL_DELTA / 2, freedom)
    if at.expression.affine:
        (only,) = metrics
        view, direction = only.view, np.sign(at.expression.affine[1]) * only.metric.sign
        values = only.metric.value(_ellipse(view, only.common_variances[0], width(delta)))
        pairs = at.value(dict.fromkeys(at.metrics, values))
    elif at.expression.is_linear and all(each.metric.is_gaussian for each in metrics):
        view, direction = Linearised(at.expression, at.inputs, at.metrics, 1.0), 1.0
        pairs = _ellipse(view, 0.0, width(delta))
    else:
        with np.errstate(all="ignore"):
            probability = float((np.subtract(*at.draws(DRAWS, inflation).T) > 0).mean())
            ends = central(_contrasts(at.draws(DRAWS, width(delta) / quantile(TAIL, freedom))))
        return _from_ends(ends, probability)
    lead, apart = direction * float(view.mean[0] - view.mean[1]), inflation * float(deviation_from(view, 1)[0])
    z = lead / apart if apart else math.inf if lead > 0 else -math.inf
    return _from_ends(_extremes(_contrasts(pairs)), float(special.stdtr(freedom, z) if freedom else special.ndtr(z)))


def _beyond_limits(at: Predictive, delta: float, found: _Difference) -> _Difference:
    """If either point may lie where only bounds are known, the difference is as open as its interval."""
    intervals = at.interval(delta)
    if np.isfinite(intervals).all():
        return found
    return _covering([found, _Difference(*_apart(*intervals), -math.inf, math.inf, found.probability)])


def _within_intervals(at: Predictive, delta: float, found: _Difference) -> _Difference:
    """Where a bound was told, a point's own interval may say more than the Gaussian posterior of the pair does."""
    least, most = _apart(*at.interval(delta))
    lower, upper = max(found.lower, least), min(found.upper, most)
    probability = np.clip(found.probability, (1 - delta) * (lower > 0), delta if upper < 0 else 1.0)
    return found._replace(lower=lower, upper=upper, probability=float(probability))


def _by_theorem(at: Predictive, delta: float, probability: float) -> _Difference:
    """From the intervals at the two points, and for one metric from the bound on their difference too."""
    lowers, uppers = at.interval(delta)
    lower, upper = _apart(lowers, uppers)
    if at.expression.affine:
        (only,) = at.metrics.values()
        first, second = only.points.point(0), only.points.point(1)
        bounds = [each.bounds(delta) for each in only.metric.plausible]
        ahead = max(each.excess_at(single(first), second).item() for each in bounds)
        behind = max(each.excess_at(single(second), first).item() for each in bounds)
        least, most = sorted(at.expression.affine[1] * only.metric.sign * end for end in (-behind, ahead))
        lower, upper = max(lower, least), min(upper, most)
    corners = np.array(
        [[second + difference, second] for second in (lowers[1], uppers[1]) for difference in (lower, upper)]
    )
    return _from_ends(_extremes(_contrasts(corners)), probability)._replace(lower=lower, upper=upper)


def _apart(lowers: Floats, uppers: Floats) -> tuple[float, float]:
    """The least difference and the greatest that the intervals at the two points allow."""
    return float(lowers[0] - uppers[1]), float(uppers[0] - lowers[1])


def _shrinkage(pair: MetricPredictive) -> float:
    """The prior variance of the difference in f, over its posterior variance."""
    metric = pair.metric
    X = metric.fitted.encoding(pair.points.in_context(metric.context))
    prior = float(np.array([1, -1]) @ metric.fitted.prior.kernel.matrix(X, X) @ [1, -1])
    posterior = float(deviation_from(pair.view, 1)[0]) ** 2
    return prior / posterior if posterior else math.inf


def _ellipse(pair: View, common_variance: float, width: float) -> Floats:
    """Rows of values at the two points that lie `width` standard deviations from their means.

    The extremes of a function on them are its credible interval if it is linear, and close to that otherwise.
    """
    apart = deviation_from(pair, 1)[0]
    along = (pair.covariance(1)[0] - pair.variance[1]) / apart if apart else 0.0  # the second, with the difference
    across = deviation(pair.variance[1] + common_variance - along**2)
    second = pair.mean[1] + width * (along * np.cos(ANGLES) + across * np.sin(ANGLES))
    return np.column_stack([second + (pair.mean[0] - pair.mean[1]) + width * apart * np.cos(ANGLES), second])


def _contrasts(pairs: Floats) -> Floats:
    """For each row of two values: their difference, that as a share of the second, and the second."""
    first, second = pairs.T
    with np.errstate(all="ignore"):
        return np.column_stack([first - second, (first - second) / np.abs(second), second])


def _extremes(columns: Floats) -> Floats:
    return np.stack([columns.min(axis=0), columns.max(axis=0)])


def _from_ends(ends: Floats, probability: float) -> _Difference:
    """From the lower and the upper ends of the `_contrasts`."""
    difference, relative, second = ends.T.tolist()
    if second[0] <= 0 <= second[1]:
        relative = -math.inf, math.inf
    return _Difference(*difference, *relative, probability)  # type: ignore[call-arg]
