"""What a pull was really worth under an objective and constraints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import settings
from kernelbandits.simulation.contenders import Context, Pull, key_of
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.optimum import highest
from kernelbandits.spaces.expressions.evaluating import SURE, values_at
from kernelbandits.spaces.feasible.constraints import ParameterConstraints
from kernelbandits.spaces.goal import REWARD, Goal
from kernelbandits.spaces.points import NO_ARM, Point, Points, single
from kernelbandits.spaces.proposals import Proposals, Proposer
from kernelbandits.study.ledger.trial import Trial


class Worth(NamedTuple):
    """Of some points, without noise.

    Attributes:
        values: Each input that the goal names, and each metric's mean.
        objective: With the sign by which more is better.
    """

    values: dict[str, Any]
    objective: Floats
    is_feasible: Bools


class GoalTruth:
    """For one run. `metrics` holds an environment for each metric of the goal, and `t` is the index of a round."""

    def __init__(self, environment: Environment, goal: Goal) -> None:
        self.goal = goal
        self.metrics = {name: (environment._metrics or {REWARD: environment})[name] for name in goal.metrics}
        self._environment = environment
        self._drifts = any(np.ndim(each.means) > 1 for each in self.metrics.values())
        self._optima: dict[tuple[Any, ...], float] = {}

    def of(self, pull: Pull | Trial, t: int, context: Context) -> tuple[Worth, float]:
        """Its worth and its regret. A point that breaks a constraint earns nothing by beating the best feasible one."""
        space = self.goal.space
        if pull.arm is None:
            point = Point(space.codes(space.meant(pull.params, "the point"), strict=True), NO_ARM)
        else:
            assert space.rows is not None
            point = Point(tuple(space.rows[pull.arm].tolist()), pull.arm)
        worth = self._worth(single(point), t, context)
        if not np.isfinite(worth.objective).all():
            raise ValueError(f"the objective {self.goal.objectives[0].text} has no value at {settings(pull.params)}")
        key = t * self._drifts, *key_of(context)
        if key not in self._optima:
            self._optima[key] = self._optimum(t, context)
        return worth, max(self._optima[key] - worth.objective.item(), 0.0)

    def span(self, t: int, context: Context) -> float:
        """The highest value of the objective less the lowest, whether or not they meet the outcome constraints."""
        ends = self._highest(lambda w: w.objective, t, context), self._highest(lambda w: -w.objective, t, context)
        return sum(ends)

    def _worth(self, points: Points, t: int, context: Context) -> Worth:
        goal, shape = self.goal, (len(points),)
        values = values_at(goal.columns, points.in_context(self._codes(context)).codes, tuple(goal.named_inputs))
        values |= {name: each._means_at(points, t, context) for name, each in self.metrics.items()}
        is_feasible = np.ones(shape, dtype=bool)
        for statement in goal._statements:
            is_feasible &= statement.value(values) > 0
        return Worth(values, np.broadcast_to(goal.sign * goal.objectives[0].value(values), shape), is_feasible)

    def _codes(self, context: Context) -> tuple[float, ...]:
        declared = self.goal.context
        return declared.codes(declared.checked(context)) if declared else ()

    def _optimum(self, t: int, context: Context) -> float:
        goal, environment = self.goal, self._environment
        is_as_given = environment._metrics or (goal.is_plain and goal.sign > 0 and not goal.constraints)
        if goal.space.rows is None and is_as_given and (given := environment._given_optimum(context)) is not None:
            return goal.sign * given
        best = self._highest(self._feasible_first, t, context)
        if best <= -SURE:
            found = "no point" if goal.space.rows is not None else "no point that a search could find"
            when = f" in round {t + 1:,}" if context or self._drifts else ""
            raise ValueError(
                f"by the true means, {found} meets the constraints{when}, so there is no regret to measure: "
                f"{'; '.join(goal.constraints)}"
            )
        return best

    def _feasible_first(self, worth: Worth) -> Floats:
        """The other points rank by how far they miss, which leads a search into a small feasible region."""
        misses = sum(np.clip(-each.value(worth.values), 0.0, SURE) for each in self.goal.outcome_constraints)
        return np.where(worth.is_feasible, worth.objective, -SURE * (1.0 + misses))

    def _highest(self, score: Callable[[Worth], Floats], t: int, context: Context) -> float:
        """Among the points that meet the parameter constraints."""
        space, constraints = self.goal.space, ParameterConstraints(self.goal, self._codes(context))

        def scored(points: Points) -> Floats:
            scores = score(self._worth(points, t, context))
            return np.where(np.isfinite(scores) & constraints.holds(points), scores, -np.inf)

        if space.rows is not None:
            return float(scored(Points.every_arm(space)).max())
        proposals: Proposer = Proposals(space)
        if self.goal.parameter_constraints:
            proposals = constraints.steer(proposals)
        return highest(scored, proposals, is_brief=bool(context))
