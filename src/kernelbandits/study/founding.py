"""The checks of new settings that are too slow, or too strict, to repeat whenever a study is opened."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernelbandits._phrases import settings as in_words
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.feasible.constraints import check_leaves_something, check_meets_constraints
from kernelbandits.spaces.goal import Goal
from kernelbandits.study.locating import locate_baseline, point_at
from kernelbandits.study.setup import Setup

_NEED_A_BASELINE = ("safe", "conservative")


def new_setup(baseline: Any = None, **settings: Any) -> Setup:
    """From the fields of `Setup`, with the baseline as a user gives it."""
    if baseline is None:
        setup = Setup(**settings)
    else:
        setup = Setup(**{name: value for name, value in settings.items() if name not in _NEED_A_BASELINE})
        setup = replace(setup, baseline=locate_baseline(setup, setup.space, baseline), **settings)
    check_playable(setup, setup.space)
    return setup


def check_playable(setup: Setup, space: Arms | Box) -> None:
    """Refuse constraints that name an unknown category, leave no point of the space, or rule out the baseline."""
    goal = setup.goal.now(space, setup.context)
    goal.check_categories()
    check_leaves_something(goal)
    if goal.cost and not goal.cost.metrics:
        _check_cost(goal, goal.cost)
    if setup.baseline is not None:
        check_meets_constraints(goal, point_at(space, setup.baseline), "the baseline")


def _check_cost(goal: Goal, cost: Expression) -> None:
    """At some points of the space, and some corners of a box. A cost that names a context with no range is let pass."""
    if any(getattr(goal.columns[name], "is_open", False) for name in cost.names):
        return
    codes, space = goal.probes, goal.space
    if isinstance(space, Box):
        corners = space.from_unit(np.random.default_rng(0).random((len(codes), len(space.columns))).round())
        codes = np.vstack([codes, np.hstack([corners, codes[:, len(space.columns) :]])])
    codes = codes[goal.meets_constraints(codes)]
    costs = np.broadcast_to(cost.value(goal.inputs(cost, codes)), len(codes))
    if len(wrong := np.flatnonzero(~(np.isfinite(costs) & (costs > 0)))):
        point = goal.space.params(codes[wrong[0], : len(goal.space.columns)].tolist())
        raise ValueError(
            f"the cost must be above 0, but {cost.text} is {costs[wrong[0]]:g} at {in_words(point)}; "
            "add the fixed cost of a trial"
        )
