"""A study at one moment: the posterior of each metric, and the points among which an answer is sought."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import first_given
from kernelbandits._randomness import Stream, generator
from kernelbandits.inference.constraints import OutcomeConstraints
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.predictive import Predictive
from kernelbandits.inference.records import Prediction
from kernelbandits.spaces import Arms
from kernelbandits.spaces.domain import Score
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.feasible.feasible_set import FeasibleSet
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.proposals import Proposals
from kernelbandits.spaces.search import Search, SearchBudget

BUDGET = SearchBudget(samples=512, local_steps=256)  # larger than an ask's, as an answer is rare and is acted on
SEARCH_INDEX = 2**40  # in the stream of searches, beyond any trial's


@dataclass(frozen=True)
class Snapshot:
    """It is of one time and one context. Later events do not change it, so it is read without the study's lock.

    Attributes:
        metrics: Those that the question needs.
        feasible: The feasible set, by the constraints on the inputs.
        every_arm: Those of a listed space; otherwise None.
        known: Where a search of a box sets out from; None on a listed space.
        baseline: The one point that is taken to be safe, under `safe=True`; otherwise None.
        recommended: The points that `recommend` has found, by δ. Snapshots of the same moment may share it.
    """

    goal: Goal
    metrics: Mapping[str, MetricPosterior]
    seed: int
    feasible: FeasibleSet
    proposals: Proposals
    every_arm: Points | None
    known: Points | None
    baseline: Point | None
    recommended: dict[float, Point] = field(default_factory=dict)

    @property
    def objective(self) -> Expression:
        if len(self.goal.objectives) > 1:
            raise ValueError("with several objectives no one point is the best; use front(), or predict(metric=...)")
        return self.goal.objectives[0]

    @property
    def constraints(self) -> OutcomeConstraints:
        return OutcomeConstraints(self.goal, {name: self.metrics[name] for name in self.goal.constrained_metrics})

    @property
    def fits(self) -> list["Snapshot"]:
        """One for each of the metrics' `fits`, in order. A metric that has fewer than another repeats its last."""
        fits = {name: each.fits for name, each in self.metrics.items()}
        return [
            self._under({name: own[min(i, len(own) - 1)] for name, own in fits.items()})
            for i in range(max(map(len, fits.values())))
        ]

    def at(self, points: Points, expression: Expression | None = None) -> Predictive:
        """By default, of the objective."""
        return Predictive.at(self.goal, expression or self.objective, self.metrics, points)

    def covering(self, points: Points) -> "Snapshot":
        """One that can be read at these points, even if they are not among the listed arms."""
        return self._under({name: metric.covering(points) for name, metric in self.metrics.items()})

    def _under(self, metrics: Mapping[str, MetricPosterior]) -> "Snapshot":
        return replace(self, metrics=metrics, recommended={})

    def predict(self, points: Points, delta: float, metric: str | None = None) -> Prediction:
        """Of one metric, or else of the objective."""
        snapshot = self.covering(points)
        expression = Expression.of_metric(metric) if metric else self.objective
        at = snapshot.at(points, expression)
        reason = snapshot.metrics[metric].coverage.caveat(delta) if metric else snapshot.caveat(delta, [expression])
        inputs = self.goal.space, points.codes
        return Prediction(at.mean, at.std, *at.interval(delta), not reason, reason, inputs)

    def caveat(self, delta: float, expressions: list[Expression] | None = None) -> str | None:
        """Why the intervals of some expressions are not guaranteed, or None. By default, of all that the goal has."""
        reasons = []
        for expression in expressions or [*self.goal.objectives, *self.goal.outcome_constraints]:
            for name in expression.metrics:
                reason = self.metrics[name].coverage.caveat(delta)
                reasons.append(reason and (f"for {name}, {reason}" if len(self.goal.metrics) > 1 else reason))
        return first_given(*reasons)

    def probability_feasible(self, points: Points, over: np.ufunc = np.minimum) -> Floats:
        """That the outcome constraints hold; 0 while a learned model of one of their metrics has no result."""
        constraints = self.constraints
        if any(metric.fitted.model.learned and not metric.count for metric in constraints.metrics.values()):
            return np.zeros(len(points))
        return np.exp(constraints.log_probability(points, over=over))

    def is_feasible(self, points: Points, probability: float, delta: float) -> Bools:
        """Whether the outcome constraints hold with this probability. Under `safe`, whether the points are safe."""
        if self.baseline is None:
            return self.probability_feasible(points) >= probability
        is_baseline: Bools = (points.codes == self.baseline.codes).all(axis=1)
        metrics = self.constraints.metrics
        if not all(metric.count for metric in metrics.values()):
            return is_baseline
        as_in_safe_play = {name: replace(each, coverage=each.coverage.outward()) for name, each in metrics.items()}
        lower, upper = OutcomeConstraints(self.goal, as_in_safe_play).least_margin(points, delta)
        return (lower >= 0) | is_baseline & (upper >= 0)  # type: ignore[no-any-return]

    def maximise(self, score: Score, budget: SearchBudget = BUDGET, rank: Score | None = None) -> tuple[Point, float]:
        """The feasible point that has the highest score, and that score.

        The search of a box sets out from the known points of highest `rank`, which by default is the score.
        """
        if self.every_arm is None:
            assert self.known is not None
            rng = generator(self.seed, Stream.SEARCH, SEARCH_INDEX)
            found = Search(self.proposals, self.feasible, self.known, rank or score, budget, rng).maximise(score)
            return found, score(single(found)).item()
        arms = self.feasible.among(self.every_arm)
        scores = score(arms)
        return arms.highest(scores), scores.max()

    def named(self, point: Point) -> tuple[dict[str, Any], int | None]:
        """A point's parameters and its arm, as answers show them."""
        space = self.goal.space
        return space.params(point.codes), point.arm if isinstance(space, Arms) else None
