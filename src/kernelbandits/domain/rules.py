"""Constraints on the inputs alone: which points meet them, and proposals that do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._phrases import settings
from kernelbandits.domain.repair import repaired
from kernelbandits.expressions.expression import Expression
from kernelbandits.goal import Goal
from kernelbandits.spaces import Box
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.proposals import Proposals, Proposer

TRIED = 4096  # points of a box, in all contexts together, before its constraints are said to leave nothing


@dataclass(frozen=True)
class Rules:
    """A goal's rules, in one context."""

    goal: Goal
    context: tuple[float, ...] = ()

    def holds(self, points: Points) -> Bools:
        return _meet(self.goal, self.goal.rules, points.in_context(self.context).codes)

    def steer(self, proposals: Proposer) -> Proposer:
        return _Repairing(proposals, self)


@dataclass(frozen=True)
class _Repairing:
    """Moves each proposal on a box to a point nearby that meets the rules, if it finds one."""

    inner: Proposer
    rules: Rules

    def sample(self, count: int, rng: np.random.Generator, open_arms: Bools | None = None) -> Points:
        """A repair ends on the region's edge, so half of those repaired are then taken part of the way to another."""
        drawn = self.inner.sample(count, rng)
        codes = self._repaired(drawn).codes
        shares = rng.random((len(codes), 1)) * (rng.random((len(codes), 1)) < 0.5)
        shares[(codes == drawn.codes).all(axis=1)] = 0.0
        steps = shares * (rng.permutation(codes) - codes) * ~self.rules.goal.space.is_category
        return self._repaired(Points.unlisted(codes + steps))

    def near(self, centres: Points, count: int, radius: float, rng: np.random.Generator) -> Points:
        return self._repaired(self.inner.near(centres, count, radius, rng))

    def _repaired(self, points: Points) -> Points:
        codes = repaired(self.rules.goal, points.in_context(self.rules.context).codes)
        return Points.unlisted(codes[:, : points.codes.shape[1]])


def check_leaves_something(goal: Goal) -> None:
    """In some context, if they depend on that."""
    if not goal.rules or any(_meet(goal, goal.rules, codes).any() for codes in _candidates(goal)):
        return
    how = "leave no point of the space" if goal.space.rows is not None else "leave no point that a search could find"
    raise ValueError(f"the constraints {how}: {'; '.join(dict.fromkeys(rule.text for rule in goal.rules))}")


def check_meets_rules(goal: Goal, point: Point, what: str) -> None:
    """Those that do not depend on the context."""
    for rule in goal.rules:
        if goal.space.columns.keys() >= set(rule.names) and not _meet(goal, [rule], single(point).codes).all():
            raise ValueError(f"{what}, {settings(goal.space.params(point.codes))}, breaks the constraint {rule.text}")


def uses_context(goal: Goal) -> bool:
    return any(name not in goal.space.columns for rule in goal.rules for name in rule.names)


def _candidates(goal: Goal) -> Iterator[Floats]:
    space = goal.space
    contexts = np.unique(goal.probes[:, len(space.columns) :], axis=0) if uses_context(goal) else np.empty((1, 0))
    rng = np.random.default_rng(0)
    for context in map(tuple, contexts.tolist()):
        if isinstance(space, Box) and space.rows is None:
            points = Rules(goal, context).steer(Proposals(space)).sample(TRIED // len(contexts), rng)
        else:
            points = Points.every_arm(space)
        yield points.in_context(context).codes


def _meet(goal: Goal, rules: list[Expression], codes: Floats) -> Bools:
    held = np.ones(len(codes), dtype=bool)
    for rule in rules:
        held &= rule.value(goal.inputs(rule, codes)) > 0
    return held
