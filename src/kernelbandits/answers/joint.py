"""The answers of a `Snapshot`, where the goal is more than one metric: an expression, limits, or several objectives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import as_chance, first_given
from kernelbandits._randomness import Stream, generator
from kernelbandits.answers.derived import Derived, bands_of, variants_of
from kernelbandits.answers.gap import Contest
from kernelbandits.answers.merit import Merit, unbeaten
from kernelbandits.answers.records import Best, Certificate, Lift, NoBest, Prediction
from kernelbandits.answers.snapshot import BEST_BUDGET, GAP_BUDGET, GAP_INDEX, NO_RESULT, Snapshot, lift_from
from kernelbandits.combining.gauges import Marginal
from kernelbandits.combining.limits import Limits, least_margin
from kernelbandits.combining.objective import ObjectivePosterior
from kernelbandits.combining.pareto import is_dominated, with_ties
from kernelbandits.domain.base import Score
from kernelbandits.expressions.expression import Expression
from kernelbandits.expressions.intervals import Interval
from kernelbandits.fitting.tail import MAX_REWARD
from kernelbandits.goal import Goal
from kernelbandits.posterior.base import deviation
from kernelbandits.posterior.draws import PROMISE
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.surrogate.mixture import OUTWARD_FACTORS

# The chances to be within the limits that `best` settles for, in turn. A limit usually binds, so with only the
# second, every answer would lie right on it, and be wrong half the time.
CHANCES = (0.9, 0.5)

ON_A_BOX = "with several metrics, the gap on a box covers the points searched, not those between them"


@dataclass(frozen=True)
class Joint:
    """It needs no lock.

    Attributes:
        parts: A snapshot of each metric.
        tried: The points of the space that have results.
        fallback: Under `safe`, the baseline; otherwise None.
    """

    goal: Goal
    parts: Mapping[str, Snapshot]
    tried: Points
    fallback: Point | None

    @property
    def lead(self) -> Snapshot:
        return self.parts[self.goal.lead]

    @property
    def space(self) -> Arms | Box:
        return self.lead.space

    def predict(self, points: Points | None, delta: float) -> Prediction:
        points = self.lead.every_arm if points is None else points
        assert points is not None
        return self._objective.predict(points, delta)

    def best(self, delta: float) -> Best:
        return self._described(single(self._leader(delta)), delta)[0]

    def front(self, delta: float) -> list[Best]:
        points = self.tried.take(self.lead.region.allowed(self.tried))
        for least in CHANCES if len(points) else ():
            if (is_within := self._is_within(points, least, delta)).any():
                points = points.take(is_within)
                predictions = [each.predict(points, delta) for each in self._objectives]
                values = np.column_stack([with_ties(self.goal.sign * at.mean, at.std) for at in predictions])
                best_first = np.argsort(-values[:, 0], kind="stable")
                is_kept = ~is_dominated(values)
                return self._described(points.take(best_first[is_kept[best_first]]), delta)
        return []

    def certificate(self, delta: float, of_interest: float = math.inf) -> Certificate:
        """The gap is to any point that may be within the limits."""
        if self.goal.follows_lead:
            assert self._objective.objective.affine
            size = abs(self._objective.objective.affine[1])
            own = self.lead.certificate(delta, of_interest / size)
            return replace(own, gap=size * own.gap)
        leader = self._leader(delta)
        reason = self._reason(single(leader), delta)
        if self.lead.every_arm is None:
            size = self._likely_gap(self._threats_to(leader), delta)
            reason = reason or ON_A_BOX
        else:
            arms = self.lead.region.despite_failures().among(self.lead.every_arm)
            points = Points.join(single(leader), arms.take(arms.arms != leader.arm))
            size = self._proved_gap(points, delta) if self._is_proved else self._likely_gap(points, delta)
        return Certificate(*self.lead.named(leader), max(size, 0.0), not reason, reason)

    def lift(self, point: Point | None, over: Point, delta: float) -> Lift:
        return lift_from(self.space, self._objective, point or self._leader(delta), over, delta)

    @cached_property
    def _objectives(self) -> list[Derived]:
        return list(map(self._derived, self.goal.objectives))

    def _derived(self, expression: Expression) -> Derived:
        return Derived(self.goal, expression, {name: self.parts[name] for name in expression.metrics})

    @property
    def _objective(self) -> Derived:
        if len(self._objectives) > 1:
            raise ValueError("with several objectives no one point is the best; use front(), or predict(metric=...)")
        return self._objectives[0]

    def _described(self, points: Points, delta: float) -> list[Best]:
        objectives = {each.objective.text: each.predict(points, delta) for each in self._objectives}
        metrics = {name: part.predict(points, delta).mean for name, part in self.parts.items() if part.told}
        chances = self._chance(points)
        reason = self._reason(points, delta)
        described = []
        for i in range(len(points)):
            bands = {text: (at.mean.item(i), at.lower.item(i), at.upper.item(i)) for text, at in objectives.items()}
            means = {name: mean.item(i) for name, mean in metrics.items()}
            chance = chances.item(i) if self.goal.limits else None
            first = next(iter(bands.values()))
            others = bands if len(bands) > 1 else None
            described.append(Best(*self.lead.named(points.point(i)), *first, not reason, reason, means, chance, others))
        return described

    def _reason(self, points: Points, delta: float) -> str | None:
        """Why the bands of some metric in the goal are not guaranteed."""
        limits = map(self._derived, self.goal.limits)
        return first_given(*(each.reason(points, delta) for each in [*self._objectives, *limits]))

    # The best point.

    def _leader(self, delta: float) -> Point:
        objective = self._objective
        if untold := [name for name, part in objective.parts.items() if not part.told]:
            raise NoBest(f"{untold[0]} has no result yet" if len(self.tried) else NO_RESULT)
        if self.goal.follows_lead:
            return self.lead.leader(delta)
        played = {name: part.played_std() for name, part in objective.parts.items()}
        merits = {name: Merit.under(part.fitted.model) for name, part in objective.parts.items()}
        unlimited = {name: merit.without_limit() for name, merit in merits.items()}
        for least in CHANCES if self.goal.limits else CHANCES[:1]:
            for rule in (merits, unlimited) if merits != unlimited else (merits,):
                leader, merit = self._highest_within(least, delta, partial(self._merit, rule, played))
                if merit > -math.inf:
                    return self._unbeaten(leader, least, delta)
        raise NoBest(self._why_none())

    def _highest_within(self, least: float, delta: float, score: Score) -> tuple[Point, float]:
        def if_within(points: Points) -> Floats:
            scores = np.nan_to_num(score(points), nan=np.finfo(float).min, neginf=-np.inf)
            return np.where(self._is_within(points, least, delta), scores, -np.inf)

        return self.lead.highest(if_within, BEST_BUDGET, rank=if_within)

    def _merit(self, merits: Mapping[str, Merit], played: Mapping[str, float], points: Points) -> Floats:
        """The objective, less what it loses if each metric is off by the penalty of its `Merit`."""
        objective = self._objective.objective
        is_admitted = np.ones(len(points), dtype=bool)
        centres, bands = {}, {}
        for name, gauge in self._objective.variants(points)[0].items():
            std = deviation(gauge.posterior.at(points, self.lead.context).variance)
            marginal = gauge.at(points, self.lead.context)
            penalty = merits[name].penalty * np.maximum(std - played[name], 0.0)
            centres[name] = marginal.value(0.0)
            bands[name] = Interval(*np.sort(marginal.value_off_by(np.array([-penalty, penalty])), axis=0))
            is_admitted &= merits[name].limit == math.inf or std <= merits[name].limit * played[name]
        inputs = self.goal.inputs(objective, points.in_context(self.lead.context).codes)
        worst = objective.bounds(inputs, bands)[0 if self.goal.sign > 0 else 1]
        if not objective.is_linear:
            with np.errstate(invalid="ignore"):
                worst = worst + self._objective.centre(points) - objective.value(inputs | centres)
        return np.where(is_admitted, np.fmax(self.goal.sign * worst, np.finfo(float).min), -np.inf)

    def _unbeaten(self, leader: Point, least: float, delta: float) -> Point:
        objective = self._objective
        if any(part.contradicts_prior() for part in objective.parts.values()):
            return leader
        highest = partial(self._highest_within, least, delta)
        return unbeaten(leader, self.goal.sign, objective.centre, partial(objective.predict, delta=delta), highest)

    def _why_none(self) -> str:
        if untold := [name for name in self.goal.limited if not self.parts[name].told]:
            return f"no point is known to be within the limits, as {untold[0]} has no result yet"
        chance = self._chance(self.tried).max(initial=0.0)
        return f"no point is known to be within the limits; the best chance among those tried is {as_chance(chance)}"

    # The limits.

    def _is_within(self, points: Points, least: float, delta: float) -> Bools:
        if self.fallback is None:
            return self._chance(points) >= least
        is_baseline = (points.codes == self.fallback.codes).all(axis=1)
        lower, upper = self._margin(points, delta)
        is_told = all(self.parts[name].told for name in self.goal.limited)
        return (lower >= 0) & is_told | is_baseline & ((upper >= 0) | (not is_told))  # type: ignore[no-any-return]

    def _chance(self, points: Points, by: np.ufunc = np.minimum) -> Floats:
        """To be within the limits, `by` the less or the more hopeful of the fits."""
        parts = {name: self.parts[name] for name in self.goal.limited}
        if not all(part.told or not part.fitted.model.learned for part in parts.values()):
            return np.zeros(len(points))
        limits = (Limits(self.goal, gauges, self.lead.context) for gauges in variants_of(parts, points))
        return np.exp(by.reduce([each.log_chance(points) for each in limits]))  # type: ignore[no-any-return]

    def _margin(self, points: Points, delta: float) -> Interval:
        share = delta / len(self.goal.limited)
        bands = bands_of({name: _outward(self.parts[name]).predict(points, share) for name in self.goal.limited})
        return least_margin(self.goal, points.in_context(self.lead.context).codes, bands)

    # The gap. The first of its points is the leader.

    @property
    def _is_proved(self) -> bool:
        return self._objective.is_proved and not any(self.parts[name].verdict.reason for name in self.goal.limited)

    def _proved_gap(self, points: Points, delta: float) -> float:
        """Each metric has one band, at an equal share of δ."""
        objective = self._objective
        share = delta / len({*objective.parts, *self.goal.limited})
        at = objective.predict(points, share * len(objective.parts))
        gaps = at.upper - at.lower[0] if self.goal.sign > 0 else at.upper[0] - at.lower
        is_rival = np.arange(len(points)) > 0
        if self.goal.limits:
            is_rival &= self._margin(points, share * len(self.goal.limited)).upper >= 0
        return float(gaps[is_rival].max(initial=0.0))

    def _likely_gap(self, points: Points, delta: float) -> float:
        """From joint draws of every metric. In each draw, only the points that are within the limits count."""
        is_rival = self._chance(points, np.maximum) >= delta
        is_rival[0] = True
        points = points.take(is_rival)
        context = self.lead.context
        contest = Contest.among(self._wary_objective(points).at(points, context), 0, delta)
        points = points.take(contest.positions)
        rng = generator(self.lead.seed, Stream.DRAWS, GAP_INDEX)
        draws = {}
        for name, gauge in variants_of({name: self.parts[name] for name in self.goal.used}, points)[-1].items():
            view = gauge.posterior.at(points, context)
            errors = rng.permutation(contest.draws(view, gauge.freedom, rng)) - view.mean
            draws[name] = Marginal(gauge, view.mean, deviation(view.variance)).value_off_by(errors)

        def drawn(expression: Expression) -> Floats:
            return expression.value(self.goal.inputs(expression, points.in_context(context).codes) | draws)  # type: ignore[no-any-return]

        values = np.fmin(np.fmax(self.goal.sign * drawn(self._objective.objective), -MAX_REWARD), MAX_REWARD)
        is_within = np.all([drawn(limit) >= 0 for limit in self.goal.limits], axis=0)
        return contest.gap(np.where(is_within, values, values[:, :1]).max(axis=1), values[:, 0])

    def _threats_to(self, leader: Point) -> Points:
        """The leader, and all that a search for the most promising point comes across."""
        seen = [single(leader)]
        posterior = self._wary_objective(single(leader))

        def promise(points: Points) -> Floats:
            seen.append(points)
            view = posterior.at(points, self.lead.context)
            is_rival = self._chance(points, np.maximum) >= 1 - CHANCES[0]
            return np.where(is_rival, view.mean + PROMISE * deviation(view.variance), -np.inf)

        self.lead.highest(promise, GAP_BUDGET, rank=promise)
        points = Points.join(*seen)
        return points.take(self.lead.region.allowed(points))

    def _wary_objective(self, points: Points) -> ObjectivePosterior:
        objective = self._objective
        return ObjectivePosterior(self.goal, objective.objective, self.goal.sign, objective.variants(points)[-1])


def _outward(part: Snapshot) -> Snapshot:
    """With the bands that safe play uses."""
    bands = part.verdict.bands
    return (
        replace(part, verdict=part.verdict._replace(bands=replace(bands, factors=OUTWARD_FACTORS))) if bands else part
    )
