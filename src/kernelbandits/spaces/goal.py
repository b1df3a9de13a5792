"""What a study aims at: its metrics, its objectives and its constraints, read from the user's text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._censored import Reading, limit_of, on_side, side_of
from kernelbandits._checks import shown
from kernelbandits._numeric import Bools, Floats
from kernelbandits.spaces import Arms, Box, Context
from kernelbandits.spaces.columns import Column
from kernelbandits.spaces.expressions.checking import Scope
from kernelbandits.spaces.expressions.evaluating import truth_at, values_at
from kernelbandits.spaces.expressions.expression import (
    Expression,
    check_categories,
    margin_of,
    objective_from,
    statements_from,
)
from kernelbandits.spaces.expressions.syntax import Name

REWARD = "reward"  # the metric of a study that names none
PROBES = 64  # points at which it is tried whether more of a metric is better


@dataclass(frozen=True, eq=False)
class Goal:
    """Its parts are worked out when first read, and raise an error then if the text is wrong.

    Attributes:
        sign: 1 if the objectives are maximised, and otherwise −1.
        named: The metrics, if the study names them.
        objective: The text of each objective.
        constraints: The text of each constraint.
        cost_text: That of the cost of a trial, if it has one.
        label: What expressions call the reward, if it names none.
    """

    space: Arms | Box
    context: Context | None
    sign: float
    named: tuple[str, ...] = ()
    objective: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    label: str = REWARD
    cost_text: str | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Goal":
        """From those of a study, by their names in `Setup`."""
        return cls(
            settings["space"],
            settings.get("context"),
            -1.0 if settings.get("direction") == "minimize" else 1.0,
            tuple(name for name, _ in settings.get("metrics", ())),
            tuple(settings.get("objective", ())),
            tuple(settings.get("constraints", ())),
            settings.get("labels", {}).get("reward", REWARD),
            settings.get("cost"),
        )

    def now(self, space: Arms | Box, context: Context | None, changes: Mapping[str, Any] | None = None) -> "Goal":
        """After the space has changed, and perhaps other settings."""
        settings = {"constraints": self.constraints, "cost": self.cost_text, **(changes or {})}
        texts = tuple(settings["constraints"])
        return replace(self, space=space, context=context, constraints=texts, cost_text=settings["cost"])

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.named or (REWARD,)

    @cached_property
    def objectives(self) -> list[Expression]:
        if self.objective:
            return self._all_of_metrics([objective_from(text, self._scope) for text in self.objective])
        if len(self.metrics) > 1:
            raise ValueError(f"with several metrics, say what to aim at, as in objective={self.metrics[0]!r}")
        return [Expression.of_metric(self.metrics[0], None if self.named else self.label)]

    def _all_of_metrics(self, objectives: list[Expression]) -> list[Expression]:
        """An objective may be known from the inputs alone, such as a price, if some metric is still used."""
        measured = [name for each in (*objectives, *self.outcome_constraints) for name in each.metrics]
        if not measured:
            raise ValueError(
                f"the objective {shown.repr(objectives[0].text)} names none of the metrics, "
                f"{shown.repr(list(self._scope.metrics))}, and nor does any constraint"
            )
        return [each if each.metrics else each.as_function_of(measured[0]) for each in objectives]

    @cached_property
    def cost(self) -> Expression | None:
        return None if self.cost_text is None else objective_from(self.cost_text, self._scope, "cost")

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """The metrics that an ask needs: those that are `used`, and those in the cost."""
        return tuple(dict.fromkeys([*self.used, *(self.cost.metrics if self.cost else ())]))

    @cached_property
    def parameter_constraints(self) -> list[Expression]:
        """Statements about the inputs alone."""
        return [statement for statement in self._statements if not statement.metrics]

    @cached_property
    def outcome_constraints(self) -> list[Expression]:
        """For each statement about metrics, a margin that is to be at least 0."""
        return [margin_of(statement, self.metrics) for statement in self._statements if statement.metrics]

    @cached_property
    def constrained_metrics(self) -> tuple[str, ...]:
        """The metrics in the outcome constraints."""
        return tuple(dict.fromkeys(name for each in self.outcome_constraints for name in each.metrics))

    @cached_property
    def aimed_at(self) -> frozenset[str]:
        """The metrics in the objectives."""
        return frozenset(name for each in self.objectives for name in each.metrics)

    @cached_property
    def used(self) -> tuple[str, ...]:
        """The metrics in the objectives or the outcome constraints."""
        return tuple(
            dict.fromkeys(name for each in (*self.objectives, *self.outcome_constraints) for name in each.metrics)
        )

    @cached_property
    def primary_metric(self) -> str:
        """The first metric of the first objective."""
        return self.objectives[0].metrics[0]

    @cached_property
    def is_plain(self) -> bool:
        """Whether one metric is the objective, and there is no outcome constraint."""
        return len(self.objectives) == 1 and isinstance(self.objectives[0].tree, Name) and not self.outcome_constraints

    @cached_property
    def is_single_metric(self) -> bool:
        """Whether the objective is affine in one metric, and there is no outcome constraint."""
        return len(self.objectives) == 1 and bool(self.objectives[0].affine) and not self.outcome_constraints

    @cached_property
    def in_ratios(self) -> frozenset[str]:
        """The metrics of the objectives and the outcome constraints that divide by one."""
        return frozenset(
            name for each in (*self.objectives, *self.outcome_constraints) if each.is_ratio for name in each.metrics
        )

    @cached_property
    def signs(self) -> dict[str, float]:
        """−1 for a metric of which less seems better. Either sign is correct; a model expects the long tail below."""
        aims = [*((self.sign, each) for each in self.objectives), *((1.0, each) for each in self.outcome_constraints)]
        aims += [(-1.0, self.cost)] if self.cost else []
        trends = {
            name: [sign * self._trend(aim, name) for sign, aim in aims if name in aim.metrics] for name in self.metrics
        }
        return {name: next(filter(None, trends[name]), 1.0) for name in self.metrics}

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The parameters, and then the context."""
        return {**self.space.columns, **(self.context.columns if self.context else {})}

    @cached_property
    def named_inputs(self) -> frozenset[str]:
        """Those that an objective or a constraint names."""
        names = (name for each in (*self.objectives, *self._statements) for name in each.names)
        return frozenset(name for name in names if name in self.columns)

    def inputs(self, expression: Expression, codes: Floats) -> dict[str, Any]:
        """What it needs of some points, which include their context."""
        return values_at(self.columns, codes, expression.names)

    @cached_property
    def is_constrained(self) -> Bools:
        """For each parameter, whether a constraint names it."""
        named = {name for constraint in self.parameter_constraints for name in constraint.names}
        return np.array([name in named for name in self.space.columns])

    def meets_constraints(self, codes: Floats) -> Bools:
        """Which of some points, which include their context, break no constraint."""
        held = np.ones(len(codes), dtype=bool)
        for constraint in self.parameter_constraints:
            held &= truth_at(constraint.tree, self.columns, codes) > 0
        return held

    def reward_of(self, metrics: Mapping[str, Any], codes: Floats) -> Any:
        """The objective at one result, or at each of many; NaN if there are several, or it has no value there.

        A metric that was not told is NaN.
        """
        objective, *others = self.objectives
        if others:
            return math.nan
        value = objective.value(self.inputs(objective, codes) | dict(metrics))
        return np.where(np.isfinite(value + sum(0 * metrics[name] for name in objective.metrics)), value, math.nan)

    def reward_of_one(self, metrics: Mapping[str, Reading], codes: Floats) -> Reading:
        """The same for one result. A bound on a metric gives a bound if the objective is affine, and otherwise NaN."""
        objective = self.objectives[0]
        value = float(self.reward_of({name: limit_of(each) for name, each in metrics.items()}, codes))
        sides = [side_of(metrics[name]) for name in objective.metrics]
        if not any(sides) or math.isnan(value):
            return value
        return on_side(sides[0] if objective.affine[1] > 0 else -sides[0], value) if objective.affine else math.nan

    def check_categories(self) -> None:
        for expression in filter(None, (*self.objectives, *self._statements, self.cost)):
            check_categories(expression, self._scope)

    @cached_property
    def probes(self) -> Floats:
        """The codes of some points with their contexts, the same each time."""
        rng = np.random.default_rng(0)
        parts = [self.space, self.context] if self.context else [self.space]
        return np.hstack(
            [each.sample(PROBES, rng) if isinstance(each, Box) else rng.choice(each.rows, PROBES) for each in parts]
        )

    @cached_property
    def _scope(self) -> Scope:
        return Scope(self.columns, {name: name for name in self.named} or {self.label: REWARD})

    @cached_property
    def _statements(self) -> list[Expression]:
        return [statement for text in self.constraints for statement in statements_from(text, self._scope)]

    def _trend(self, aim: Expression, metric: str) -> float:
        """Whether it mostly rises or falls as a metric goes from small to large; 0 if neither."""
        if aim.affine:
            return math.copysign(1.0, aim.affine[1])
        values = self.inputs(aim, self.probes) | dict.fromkeys(aim.metrics, 1.0)
        small, large = (aim.value(values | {metric: size}) for size in (1e-9, 1e9))
        return float(np.sign(np.count_nonzero(large > small) - np.count_nonzero(large < small)))
