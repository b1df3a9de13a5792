"""Thompson sampling on stored draws: the arms that are on offer in a context, and the one that wins each draw."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.frozen.draws import Metric, place_in_table
from kernelbandits.spaces.expressions.evaluating import truth_at, values_at
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.goal import Goal

PLAUSIBLE = 0.025  # the share of the draws in which an arm must meet the outcome constraints, to be on offer
LARGEST = np.finfo(float).max


class Winners:
    """Its methods take one row of a context's codes, or a matrix of rows.

    Args:
        metrics: Each one that the goal uses; none if no result was known, and then every arm on offer is as likely.
        allowed: The arms that may be chosen, apart from the goal's constraints; or a row for each context of a `Table`.
        avoided: Those that keep failing. They are on offer only where no other is.
        sizes: For `place_in_table`, if `allowed` has several rows.
    """

    def __init__(self, goal: Goal, metrics: Mapping[str, Metric], allowed: Bools, avoided: Bools, sizes: Ints) -> None:
        assert goal.space.rows is not None
        self._goal, self._metrics, self._sizes = goal, metrics, sizes
        self._objective = objective = goal.objectives[0]
        self._names = tuple(goal.named_inputs)
        self._of_arms = values_at(goal.space.columns, goal.space.rows, self._names)
        self._by_context = [each for each in goal.parameter_constraints if set(each.names) - self._of_arms.keys()]
        for constraint in goal.parameter_constraints:
            if constraint not in self._by_context:
                allowed = allowed & (truth_at(constraint.tree, goal.space.columns, goal.space.rows) > 0)
        self._conditional = frozenset(goal.space.conditional)
        self._allowed = allowed
        self._avoided = avoided if avoided.any() else None
        self._offers_all = allowed.all() and self._avoided is None and not self._by_context
        # If the objective is one metric, its f ranks the arms as it does, since every link rises.
        self._ranking = metrics[goal.primary_metric].draws if metrics and goal.is_single_metric else None
        self._rises = not objective.affine or goal.sign * objective.affine[1] > 0

    def __call__(self, codes: Floats, available: Bools | None) -> tuple[Ints | None, Bools | None]:
        """The winner of each draw, or None if there are no draws; and the arms on offer, or None for all."""
        offered = available if self._offers_all else self._offered(codes, available)
        if self._ranking:
            values: Any = self._ranking(codes) if self._rises else -self._ranking(codes)
        elif self._metrics:
            values, offered = self._values(codes, offered)
        else:
            return None, offered
        if offered is not None:
            values = np.where(offered[..., None, :], values, -np.inf)
        return values.argmax(-1), offered

    def _offered(self, codes: Floats, available: Bools | None) -> Bools:
        offered = self._allowed if self._allowed.ndim == 1 else self._allowed[place_in_table(codes, self._sizes)]
        if available is not None:
            offered = offered & available
        if self._by_context:
            inputs = self._inputs(codes[..., None, :])
            offered = reduce(np.logical_and, (self._holds(each, codes, inputs) for each in self._by_context), offered)
        if self._avoided is not None:
            others = offered & ~self._avoided
            offered = np.where(others.any(-1, keepdims=True), others, offered)
        return offered

    def _holds(self, constraint: Expression, codes: Floats, inputs: dict[str, Any]) -> Any:
        """For each arm. Only the codes tell that a parameter is inactive, and they are slower than the `inputs`."""
        if self._conditional.isdisjoint(constraint.names):
            return constraint.value(inputs) > 0
        goal = self._goal
        every = dict(zip(goal.columns, (*goal.space.rows.T, *codes.T[..., None]), strict=True))  # type: ignore[union-attr]
        named = np.stack(np.broadcast_arrays(*map(every.__getitem__, constraint.names)), axis=-1)
        return truth_at(constraint.tree, {name: goal.columns[name] for name in constraint.names}, named) > 0

    def _values(self, codes: Floats, offered: Bools | None) -> tuple[Floats, Bools | None]:
        """What each draw maximises: the objective where the constraints hold, or else the least of their margins."""
        known = self._inputs(codes[..., None, None, :]) | {name: each(codes) for name, each in self._metrics.items()}
        values = _finite(self._goal.sign * self._objective.value(known))
        if not self._goal.outcome_constraints:
            return values, offered
        margins = _finite(reduce(np.minimum, (each.value(known) for each in self._goal.outcome_constraints)))
        offered = np.ones(margins.shape[-1], dtype=bool) if offered is None else offered
        counts = np.count_nonzero(margins >= 0, axis=-2)
        plausible = offered & (counts >= math.ceil(PLAUSIBLE * margins.shape[-2]))
        if not (has_any := plausible.any(-1, keepdims=True)).all():
            typical = np.where(offered, np.sort(margins, axis=-2)[..., margins.shape[-2] // 2, :], -np.inf)
            plausible = np.where(has_any, plausible, offered & (typical == typical.max(-1, keepdims=True)))
        is_met = plausible[..., None, :] & (margins >= 0)
        return np.where(is_met.any(-1, keepdims=True), np.where(is_met, values, -np.inf), margins), plausible

    def _inputs(self, codes: Floats) -> dict[str, Any]:
        context = self._goal.context
        return self._of_arms | (values_at(context.columns, codes, self._names) if context else {})


def _finite(values: Any) -> Floats:
    """A draw that has no value is the worst, but still beats an arm that is not on offer."""
    return np.fmin(np.fmax(values, -LARGEST), LARGEST)  # type: ignore[no-any-return]
