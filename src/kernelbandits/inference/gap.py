"""`certificate()`: the recommended point, and a bound on its *gap*, which is how much better any other point is.

| The goal                                  | The posteriors                       | The bound comes from             |
|-------------------------------------------|--------------------------------------|----------------------------------|
| One metric, with no outcome constraints   | Gaussian, with fixed hyperparameters | The differences from that point  |
| Any other, on a listed space              | All covered by the theorem           | The interval of each metric      |
| Any other                                 | Any other                            | A quantile of joint draws        |
"""

import math
from functools import partial

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._phrases import first_given
from kernelbandits.gp.estimate import NOMINAL_ARMS
from kernelbandits.gp.fitting.conservative import quantile
from kernelbandits.gp.kernels.smoothness import Smoothness
from kernelbandits.gp.likelihoods.tail import MAX_REWARD
from kernelbandits.gp.model import bounds_of
from kernelbandits.inference.bounds import excess
from kernelbandits.inference.branch_and_bound import BoxGap
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.recommendation import FEASIBLE, recommend, require_results
from kernelbandits.inference.records import Certificate
from kernelbandits.inference.sampling import MAX_CHALLENGERS, OPTIMISM, challengers
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.search import SearchBudget

BUDGET = SearchBudget(samples=1024, local_steps=256)  # the search must find the worst case
DRAWS = 400  # which give a quantile to a few percent
TAIL = 0.05  # the least tail probability that is read from the draws; for a smaller δ, the errors are scaled to match

ONLY_SEARCHED = "covers the points searched, not those between them"


def certificate(snapshot: Snapshot, delta: float, of_interest: float = math.inf) -> Certificate:
    """On a box, a gap that is sure to lie above `of_interest` is left loose."""
    goal = snapshot.goal
    if not goal.is_single_metric:
        require_results(snapshot)
    point = recommend(snapshot, delta)
    primary = snapshot.metrics[goal.primary_metric]
    caveat = None
    if goal.is_single_metric and all(
        each.fitted.likelihood.is_linear and not each.freedom for each in primary.plausible
    ):
        assert snapshot.objective.affine
        unit = abs(snapshot.objective.affine[1])
        each = (_from_differences(snapshot, metric, point, delta, of_interest / unit) for metric in primary.plausible)
        gaps, caveats = zip(*each, strict=True)
        gap, caveat = unit * min(max(gaps), _headroom(primary, point, delta)), first_given(*caveats)
    elif snapshot.every_arm is not None and not any(snapshot.metrics[name].coverage.reason for name in goal.used):
        gap = _from_intervals(snapshot, _other_arms(snapshot, point), delta)
    else:
        points = rivals_of(snapshot, point, delta)
        # A conservative fit may be the surer, if it takes all differences for noise.
        gap = max(_from_draws(each, points, delta) for each in snapshot.fits)
        caveat = f"with several metrics, the gap on a box {ONLY_SEARCHED}" if snapshot.every_arm is None else None
    reason = snapshot.caveat(delta) or caveat
    return Certificate(*snapshot.named(point), max(gap, 0.0), not reason, reason)


def _from_differences(
    snapshot: Snapshot, metric: MetricPosterior, point: Point, delta: float, of_interest: float
) -> tuple[float, str | None]:
    """The highest upper bound on f − f(point), and any reason that it has of its own for not being guaranteed.

    The bounds are the theorem's where that applies, and otherwise credible ones with Bonferroni's correction.
    """
    arms, is_covered = snapshot.every_arm, not metric.coverage.reason
    if arms is not None:
        if is_covered:
            gaps = metric.bounds(delta).excess_of_arms(arms, point)
        else:
            gaps = excess(metric.at(arms).view, point.arm, quantile(delta / max(len(arms) - 1, 2)))
        gaps[point.arm] = 0.0
        return float(gaps[snapshot.feasible.allowed(arms)].max()), None
    smoothness = Smoothness.of(metric.fitted.prior.kernel, metric.fitted.encoding.width) if is_covered else None
    if smoothness and not snapshot.feasible.restrictions:
        return BoxGap(metric.bounds(delta), smoothness, point).bound(of_interest), None

    def upper_bounds(points: Points) -> Floats:
        return excess(metric.at(Points.join(single(point), points)).view, 0, quantile(delta / NOMINAL_ARMS))[1:]

    _, gap = snapshot.maximise(upper_bounds, BUDGET, rank=partial(metric.posterior.mean_at, context=metric.context))
    cause = "under constraints, the gap on a box" if snapshot.feasible.restrictions else "under this kernel the gap"
    return gap, f"{cause} {ONLY_SEARCHED}"


def _headroom(metric: MetricPosterior, point: Point, delta: float) -> float:
    """How much better than the point any other can be, by the bounds that the model states."""
    least, most = bounds_of(metric.fitted.model)
    if math.isinf(most if metric.sign > 0 else least):
        return math.inf
    lower, upper = metric.at(single(point)).interval(delta)
    return float(most - lower.item() if metric.sign > 0 else upper.item() - least)


def _from_intervals(snapshot: Snapshot, points: Points, delta: float) -> float:
    """The gap of the first point to any other that may be feasible. Each metric has an equal share of δ."""
    goal = snapshot.goal
    share = delta / len(goal.used)
    lower, upper = snapshot.at(points).interval(share * len(snapshot.objective.metrics))
    gaps = upper - lower[0] if goal.sign > 0 else upper[0] - lower
    counts = np.arange(len(points)) > 0
    if goal.outcome_constraints:
        counts &= snapshot.constraints.least_margin(points, share * len(goal.constrained_metrics)).upper >= 0
    return float(gaps[counts].max(initial=0.0))


def _from_draws(snapshot: Snapshot, points: Points, delta: float) -> float:
    """The 1 − δ quantile of the gap of the first point."""
    gaps = shortfalls(snapshot, points, scale=max(quantile(delta) / quantile(TAIL), 1.0))
    return float(np.quantile(gaps, 1 - max(delta, TAIL)))


def shortfalls(snapshot: Snapshot, points: Points, scale: float = 1.0) -> Floats:
    """Draws of the first point's gap to the points that are feasible in the draw. `scale` multiplies the errors."""
    sign = snapshot.goal.sign
    others = challengers(snapshot.at(points).gaussian(sign), 0, scale)

    # The points that do not fit in a draw are allowed for by raising the independent errors of those that do.
    residual_scale = quantile(TAIL / max(len(others), MAX_CHALLENGERS)) / quantile(TAIL / MAX_CHALLENGERS)
    points = points.take(np.r_[0, others[:MAX_CHALLENGERS]])
    expressions = [snapshot.objective, *snapshot.goal.outcome_constraints]
    values, *margins = (snapshot.at(points, each).draws(DRAWS, scale, residual_scale) for each in expressions)
    values = np.fmin(np.fmax(sign * values, -MAX_REWARD), MAX_REWARD)
    is_feasible = np.all([margin >= 0 for margin in margins], axis=0)
    return np.where(is_feasible, values, values[:, :1]).max(axis=1) - values[:, 0]  # type: ignore[no-any-return]


def rivals_of(snapshot: Snapshot, point: Point, delta: float) -> Points:
    """The point, and then the others that may be better. Each has a chance of at least δ to meet the constraints."""
    points = _searched(snapshot.fits[-1], point) if snapshot.every_arm is None else _other_arms(snapshot, point)
    may_be_feasible = snapshot.probability_feasible(points, over=np.maximum) >= delta
    may_be_feasible[0] = True
    return points.take(may_be_feasible)


def _other_arms(snapshot: Snapshot, point: Point) -> Points:
    """The point, and then every other arm that the user's settings allow."""
    assert snapshot.every_arm is not None
    arms = snapshot.feasible.despite_failures().among(snapshot.every_arm)
    return Points.join(single(point), arms.take(arms.arms != point.arm))


def _searched(snapshot: Snapshot, point: Point) -> Points:
    """The point, and then all that a search of the box for its strongest challenger comes across."""
    seen = [single(point)]

    def upper_bounds(points: Points) -> Floats:
        seen.append(points)
        view = snapshot.at(Points.join(single(point), points)).gaussian(snapshot.goal.sign)
        may_be_feasible = snapshot.probability_feasible(points) >= 1 - FEASIBLE[0]
        return np.where(may_be_feasible, excess(view, 0, OPTIMISM)[1:], -np.inf)

    snapshot.maximise(upper_bounds, BUDGET)
    points = Points.join(*seen)
    return points.take(snapshot.feasible.allowed(points))
