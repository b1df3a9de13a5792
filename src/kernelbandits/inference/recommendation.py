"""`best()`: the feasible point of highest posterior mean, less a penalty for being less certain than those played."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, compilable
from kernelbandits._phrases import as_chance
from kernelbandits.gp.model import Model, learns_scales
from kernelbandits.gp.posterior.base import deviation, deviation_from
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.records import Best, NoBest
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.spaces.domain import Score
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.points import Point, Points, single

# The probabilities of feasibility that are accepted, in turn. A constraint usually binds, so with only the second,
# every answer would lie right on it, and be infeasible half the time.
FEASIBLE = (0.9, 0.5)

FAR_FROM_PRIOR = 10.0  # of its standard deviations; results so far out show that it says nothing of untried points
SAME = 0.1  # of σ at a point; f at another that differs by less is as good as the same
LOWEST = np.finfo(float).min  # the score of a feasible point at which the objective has no value

IsFeasible = Callable[[Points], Bools]


class Penalty(NamedTuple):
    """A point's mean is lowered by `weight` times the excess of its σ over the largest σ among the points played.

    A point whose σ is over `limit` times that largest one is not recommended while there is any other.
    """

    weight: float
    limit: float

    @classmethod
    def under(cls, model: Model) -> "Penalty":
        """Far from the results, the posterior mean is the prior's. One that the user has fixed may be far off."""
        return UNDER_LEARNED_MEAN if "mean" in model.learned else UNDER_FIXED_MEAN


UNDER_LEARNED_MEAN = Penalty(1.0, math.inf)
UNDER_FIXED_MEAN = Penalty(3.0, 1.5)


@compilable
def penalty(std: Floats, played_std: float, rule: Penalty) -> Floats:
    """`played_std` is the largest σ among the points that have results. Past the limit, the penalty is infinite."""
    penalties = rule.weight * np.maximum(std - played_std, 0.0)
    return penalties if rule.limit == np.inf else np.where(std <= rule.limit * played_std, penalties, np.inf)


def best(snapshot: Snapshot, delta: float) -> Best:
    require_results(snapshot)
    return described(snapshot, single(recommend(snapshot, delta)), delta)[0]


def require_results(snapshot: Snapshot) -> None:
    for name in snapshot.objective.metrics:
        if not snapshot.metrics[name].count:
            if any(metric.count for metric in snapshot.metrics.values()):
                raise NoBest(f"{name} has no result yet")
            raise NoBest("there is no best point before the first result; tell or observe one")
        if snapshot.metrics[name].is_all_censored:
            raise NoBest("every result so far is only a bound on the bad side; try more points, or relax the limit")


def recommend(snapshot: Snapshot, delta: float) -> Point:
    """The point of highest penalised mean, unless the lower bound of another lies above its mean."""
    if delta not in snapshot.recommended:
        snapshot.recommended[delta] = _search(snapshot, delta)
    return snapshot.recommended[delta]


def _search(snapshot: Snapshot, delta: float) -> Point:
    for probability in FEASIBLE:
        is_feasible = partial(snapshot.is_feasible, probability=probability, delta=delta)
        if point := of_highest_penalised_mean(snapshot, is_feasible):
            return _unless_beaten(snapshot, point, is_feasible, delta)
    raise NoBest(f"no point is known to meet the constraints{_why_none(snapshot)}")


def of_highest_penalised_mean(snapshot: Snapshot, is_feasible: IsFeasible) -> Point | None:
    """None if no point is feasible."""
    metrics = {name: snapshot.metrics[name] for name in snapshot.objective.metrics}
    played_stds = {name: _played_std(metric) for name, metric in metrics.items()}
    rules = {name: Penalty.under(metric.fitted.model) for name, metric in metrics.items()}
    unlimited = {name: rule._replace(limit=math.inf) for name, rule in rules.items()}
    for each in (rules, unlimited) if rules != unlimited else (rules,):
        score = _where(is_feasible, partial(_penalised_mean, snapshot, each, played_stds))
        point, highest = snapshot.maximise(score, rank=_where(is_feasible, partial(_signed_mean, snapshot)))
        if highest > -math.inf:
            is_learned = any(learns_scales(metric.fitted.model) for metric in metrics.values())
            return _or_one_played(snapshot, point, is_feasible) if is_learned and snapshot.known is not None else point
    return None


def described(snapshot: Snapshot, points: Points, delta: float) -> list[Best]:
    """Each point with the interval of each objective, the mean of each metric and its probability of feasibility."""
    goal = snapshot.goal
    objectives = {each.text: snapshot.at(points, each) for each in goal.objectives}
    bands = {text: (at.mean, *at.interval(delta)) for text, at in objectives.items()}
    with_results = [name for name, metric in snapshot.metrics.items() if metric.count]
    means = {name: snapshot.at(points, Expression.of_metric(name)).mean for name in with_results}
    probabilities = snapshot.probability_feasible(points)
    reason = snapshot.caveat(delta)

    def describe(i: int) -> Best:
        own = {text: (mean.item(i), lower.item(i), upper.item(i)) for text, (mean, lower, upper) in bands.items()}
        return Best(
            *snapshot.named(points.point(i)),
            *next(iter(own.values())),
            guaranteed=not reason,
            reason=reason,
            metrics={name: mean.item(i) for name, mean in means.items()} if goal.named or not goal.is_plain else None,
            probability=probabilities.item(i) if goal.outcome_constraints else None,
            objectives=own if len(own) > 1 else None,
        )

    return list(map(describe, range(len(points))))


def _where(is_feasible: IsFeasible, score: Score) -> Score:
    """The score at the feasible points, and −∞ at the others."""
    return lambda points: np.where(
        is_feasible(points), np.nan_to_num(score(points), nan=LOWEST, neginf=-np.inf), -np.inf
    )


def _signed_mean(snapshot: Snapshot, points: Points) -> Floats:
    return snapshot.goal.sign * snapshot.at(points).mean


def _played_std(metric: MetricPosterior) -> float:
    return float(deviation(metric.posterior.at(metric.played()).variance).max()) if metric.count else math.inf


def _penalised_mean(
    snapshot: Snapshot, rules: dict[str, Penalty], played_stds: dict[str, float], points: Points
) -> Floats:
    """The objective's mean, less what it loses if each metric is off by its penalty in the worse direction."""
    at = snapshot.at(points)
    sign = snapshot.goal.sign
    clip = not at.expression.affine  # or points whose means lie beyond a given bound would be tied
    is_admitted = np.ones(len(points), dtype=bool)
    intervals = {}
    for name, metric in at.metrics.items():
        penalties = penalty(deviation(metric.view.variance), played_stds[name], rules[name])
        is_admitted &= penalties < np.inf
        penalties = np.where(is_admitted, penalties, 0.0)
        intervals[name] = Interval(*np.sort(metric.shifted(np.array([-penalties, penalties]), clip), axis=0))
    worst = at.range_given(intervals)[0 if sign > 0 else 1]
    if not at.expression.is_linear:
        with np.errstate(invalid="ignore"):
            worst = worst + at.mean - at.value({name: metric.quantile(0.0) for name, metric in at.metrics.items()})
    return np.where(is_admitted, np.fmax(sign * worst, LOWEST), -np.inf)


def _or_one_played(snapshot: Snapshot, found: Point, is_feasible: IsFeasible) -> Point:
    """A learned mean often peaks at a point played, and a search of a box then ends a hair's breadth beside that."""
    assert snapshot.known is not None
    played = snapshot.known.take(snapshot.feasible.holds(snapshot.known))
    if not len(played):
        return found
    points = Points.join(single(found), played)
    is_same = is_feasible(played)
    distances = np.zeros(len(played))
    for name in snapshot.objective.metrics:
        view = snapshot.metrics[name].at(points).view
        distance = (deviation_from(view, 0) + np.abs(view.mean - view.mean[0]))[1:]
        is_same &= distance <= SAME * deviation(view.variance[0])
        distances += distance
    if snapshot.objective.names != snapshot.objective.metrics:  # the inputs matter even where the metrics are alike
        at = snapshot.at(points)
        is_same &= np.abs(at.mean[1:] - at.mean[0]) <= SAME * at.std[0]
    return played.highest(np.where(is_same, -distances, -np.inf)) if is_same.any() else found


def _unless_beaten(snapshot: Snapshot, point: Point, is_feasible: IsFeasible, delta: float) -> Point:
    """The point or, if the lower bound of any feasible one lies above its mean, the one whose bound is highest."""
    metrics = [snapshot.metrics[name] for name in snapshot.objective.metrics]
    if any(not metric.count or _contradicts_prior(metric) for metric in metrics):
        return point
    sign = snapshot.goal.sign
    mean = partial(_signed_mean, snapshot)

    def lower(points: Points) -> Floats:
        return sign * snapshot.at(points).interval(delta)[0 if sign > 0 else 1]  # type: ignore[no-any-return]

    level = mean(single(point)).item()

    def lower_if_ahead(points: Points) -> Floats:
        scores = mean(points)
        ahead = np.flatnonzero(scores > level)  # a bound is slow to work out, and never lies above its mean
        if len(ahead):
            scores[ahead] = lower(points.take(ahead))
        return scores

    other, bound = snapshot.maximise(_where(is_feasible, lower_if_ahead), rank=_where(is_feasible, mean))
    return other if bound > level and lower(single(other)).item() > level else point


def _contradicts_prior(metric: MetricPosterior) -> bool:
    """Whether the results lie so far below a fixed prior mean that its bounds at untried points are worthless."""
    fitted = metric.fitted
    if "mean" in fitted.model.learned:
        return False
    played = metric.played()
    shortfalls = fitted.prior.mean(fitted.encoding(played)) - metric.posterior.at(played).mean
    return bool(shortfalls.min() > FAR_FROM_PRIOR * fitted.spread)


def _why_none(snapshot: Snapshot) -> str:
    metrics = snapshot.constraints.metrics
    if untold := [name for name, metric in metrics.items() if not metric.count]:
        return f", as {untold[0]} has no result yet"
    tried = next(iter(metrics.values())).played().without_context(snapshot.goal.space)
    highest = snapshot.covering(tried).probability_feasible(tried).max()
    return f"; the best chance among those tried is {as_chance(highest)}"
