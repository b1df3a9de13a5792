"""Constraints on the inputs alone: which points meet them, and proposals that do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import settings
from kernelbandits.spaces import Box
from kernelbandits.spaces.errors import RuledOutError
from kernelbandits.spaces.expressions.evaluating import truth_at
from kernelbandits.spaces.feasible.interior import interior_of
from kernelbandits.spaces.feasible.repair import repaired
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Point, Points
from kernelbandits.spaces.proposals import Proposals, Proposer

TRIED = 4096  # points of a box, in all contexts together, before its constraints are said to leave nothing
BLEND = 0.2  # of the way from one point of the interior's sample to another, at most, so that each proposal is new


@dataclass(frozen=True)
class ParameterConstraints:
    """A goal's parameter constraints, in one context. A repair does not move the `fixed` parameters."""

    goal: Goal
    context: tuple[float, ...] = ()
    fixed: frozenset[str] = frozenset()

    def holds(self, points: Points) -> Bools:
        return self.goal.meets_constraints(points.in_context(self.context).codes)

    def steer(self, proposals: Proposer) -> Proposer:
        return _Repairing(proposals, self)


@dataclass(frozen=True)
class _Repairing:
    """Moves each proposal on a box to a point nearby that meets the constraints, if it finds one."""

    inner: Proposer
    constraints: ParameterConstraints

    def sample(self, count: int, rng: np.random.Generator, open_arms: Bools | None = None) -> Points:
        """A repair ends on the boundary. So of points from anywhere, the infeasible give way to some from inside."""
        goal = self.constraints.goal
        drawn = self.inner.sample(count, rng)
        interior = interior_of(goal) if isinstance(self.inner, Proposals) else None
        if interior is None:
            return self._repaired(drawn)
        first, second = rng.choice(goal.space.filled(interior.codes), (2, len(drawn)))
        inside = first + BLEND * rng.random((len(drawn), 1)) * (second - first) * ~goal.space.is_category
        is_replaced = ~self.constraints.holds(drawn)[:, None] & goal.is_constrained
        return self._repaired(Points.unlisted(goal.space.conditioned(np.where(is_replaced, inside, drawn.codes))))

    def near(self, centres: Points, count: int, radius: float, rng: np.random.Generator) -> Points:
        return self._repaired(self.inner.near(centres, count, radius, rng))

    def _repaired(self, points: Points) -> Points:
        constraints = self.constraints
        codes = repaired(constraints.goal, points.in_context(constraints.context).codes, constraints.fixed)
        return Points.unlisted(codes[:, : points.codes.shape[1]])


def check_leaves_something(goal: Goal) -> None:
    """In some context, if they depend on that."""
    names = {name for constraint in goal.parameter_constraints for name in constraint.names}
    if any(getattr(goal.columns[name], "is_open", False) for name in names):  # whose values cannot be tried
        return
    if not goal.parameter_constraints or any(goal.meets_constraints(codes).any() for codes in _candidates(goal)):
        return
    how = "leave no point of the space" if goal.space.rows is not None else "leave no point that a search could find"
    texts = dict.fromkeys(constraint.text for constraint in goal.parameter_constraints)
    raise RuledOutError(f"the constraints {how}: {'; '.join(texts)}", list(texts))


def check_meets_constraints(goal: Goal, point: Point, what: str) -> None:
    """Those that do not depend on the context."""
    for constraint in goal.parameter_constraints:
        columns = goal.space.columns
        if columns.keys() >= set(constraint.names) and not truth_at(constraint.tree, columns, np.array(point.codes)):
            params = goal.space.params(point.codes)
            raise RuledOutError(
                f"{what}, {settings(params)}, breaks the constraint {constraint.text}", [constraint.text], params
            )


def uses_context(goal: Goal) -> bool:
    return any(name not in goal.space.columns for constraint in goal.parameter_constraints for name in constraint.names)


def _candidates(goal: Goal) -> Iterator[Floats]:
    space = goal.space
    contexts = np.unique(goal.probes[:, len(space.columns) :], axis=0) if uses_context(goal) else np.empty((1, 0))
    rng = np.random.default_rng(0)
    for context in map(tuple, contexts.tolist()):
        if isinstance(space, Box) and space.rows is None:
            drawn = Proposals(space).sample(TRIED // len(contexts), rng)
            yield repaired(goal, drawn.in_context(context).codes)
        else:
            yield Points.every_arm(space).in_context(context).codes
