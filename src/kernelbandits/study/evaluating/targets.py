"""The policy that is evaluated, as the probability that it gives each arm in each row's context."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelbandits._checks import finite_array, shown, whole
from kernelbandits._numeric import Floats, Ints
from kernelbandits._phrases import settings
from kernelbandits.frozen.policy import Decision, FrozenPolicy
from kernelbandits.spaces import Arms, Box, Context
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import NO_ARM, Points
from kernelbandits.study.locating import arm_at
from kernelbandits.study.logs.rows import Rows

Target = Callable[[Floats, Context | None], Floats]
"""From rows of codes and what they stand for, a row of probabilities for each."""

ROUNDING = 1e-6  # by which a function's probabilities may miss a sum of 1


class FrozenTarget:
    """A `Target`. The policy may come from another study, which has other codes and numbers its arms otherwise."""

    def __init__(self, policy: FrozenPolicy, goal: Goal) -> None:
        own = policy._context.columns if policy._context else {}
        if lacking := [name for name in own if not goal.context or name not in goal.context.columns]:
            raise ValueError(f"the policy's context has the input {lacking[0]!r}, which this study's lacks")
        self._policy = policy
        self._arms = _arms_in(goal.space, policy.arms)
        self._shared = np.flatnonzero(self._arms != NO_ARM)
        self._in_policy = np.full(len(Points.every_arm(goal.space)) + 1, NO_ARM)  # the last is for `NO_ARM`
        self._in_policy[self._arms[self._shared]] = self._shared

    def __call__(self, codes: Floats, context: Context | None) -> Floats:
        theirs = self._policy._in_each(self._codes(codes, context))
        if not theirs.any(axis=1).all():
            raise ValueError("in some of the log's contexts the policy has no arm to offer, given its constraints")
        if len(absent := np.flatnonzero((self._arms == NO_ARM) & theirs.any(axis=0))):
            arm = settings(self._policy.arms[absent.item(0)])
            raise ValueError(f"the policy may choose {arm}, which is no arm of this study")
        probabilities = np.zeros((len(codes), len(self._in_policy) - 1))
        np.add.at(probabilities.T, self._arms[self._shared], theirs.T[self._shared])
        return probabilities

    def translated(self, rows: Rows) -> Rows:
        """As the policy's own study would have them."""
        contexts = self._codes(rows.contexts, rows.context)
        return replace(rows, arms=self._in_policy[rows.arms], contexts=contexts, context=self._policy._context)

    def _codes(self, codes: Floats, context: Context | None) -> Floats:
        own = self._policy._context
        if own is None or context is None:
            return codes[:, :0]
        places = {name: place for place, name in enumerate(context.columns)}
        translated = codes.take([places[name] for name in own.columns], axis=1)
        for column, name in zip(translated.T, own.columns, strict=True):
            if own.columns[name].categories or context.columns[name].categories:
                distinct, which = np.unique(column, return_inverse=True)
                values = (context.value_at(name, code) for code in distinct.tolist())
                column[:] = np.array([own.code_at(name, value) for value in values])[which]
        return translated


def target_of(policy: Any, goal: Goal) -> Target:
    if isinstance(policy, FrozenPolicy):
        return FrozenTarget(policy, goal)
    if callable(policy):
        return partial(_of_function, policy, goal.space)
    columns = list(goal.space.columns.values())
    is_name = isinstance(policy, str) and len(columns) == 1 and policy in getattr(columns[0], "values", ())
    if not (is_name or isinstance(policy, int | np.integer | Mapping)):
        kinds = "a FrozenPolicy, as from FrozenPolicy.load; a function of the context; or an arm's index or parameters"
        raise TypeError(f"policy must be {kinds}. Got {shown.repr(policy)}")
    return partial(_of_arm, _probabilities(goal.space, policy))


def _of_arm(probabilities: Floats, codes: Floats, context: Context | None) -> Floats:
    return np.broadcast_to(probabilities, (len(codes), len(probabilities)))


def _of_function(function: Callable[[Any], Any], space: Arms | Box, codes: Floats, context: Context | None) -> Floats:
    def seen(row: list[float]) -> dict[str, Any] | None:
        values = context.params(row) if context else None
        vectors = context.vectors if context else ()
        return values and values | {name: np.array(values[name], float) for name in vectors if values[name] is not None}

    return np.array([_probabilities(space, function(seen(row))) for row in codes.tolist()])


def _arms_in(space: Arms | Box, theirs: Arms) -> Ints:
    """The study's arm for each of a policy's, or `NO_ARM`. Of two that are alike, the one at the same place counts."""
    assert space.rows is not None
    if set(theirs.inputs) != set(space.inputs):
        raise ValueError(f"the policy chooses {list(theirs.inputs)}, and this study {list(space.inputs)}")

    def arm(place: int) -> int:
        assert space.rows is not None
        if place < len(space.rows) and space.params(space.rows[place].tolist()) == theirs[place]:
            return place
        try:
            return arm_at(space, theirs[place], "an arm")
        except ValueError:
            return NO_ARM

    return np.array(list(map(arm, range(len(theirs)))))


def _probabilities(space: Arms | Box, choice: Any) -> Floats:
    assert space.rows is not None
    count = len(space.rows)
    choice = choice.params if isinstance(choice, Decision) else choice
    if isinstance(choice, str) and len(space.inputs) == 1:
        choice = dict.fromkeys(space.inputs, choice)
    if isinstance(choice, Mapping) or not np.ndim(choice):
        probabilities = np.zeros(count)
        is_params = isinstance(choice, Mapping)
        probabilities[
            arm_at(space, choice, "the choice") if is_params else whole("an arm's index", choice, 0, count - 1)
        ] = 1
        return probabilities
    probabilities = finite_array("the policy's probabilities", choice, 1)
    if len(probabilities) != count or probabilities.min() < 0 or abs(probabilities.sum() - 1) > ROUNDING:
        raise ValueError(f"a policy must give {count:,} probabilities that add up to 1, got {shown.repr(choice)}")
    return probabilities
