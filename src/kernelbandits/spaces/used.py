"""The distinct points that trials have used.

An *action* is a distinct choice of the parameters, and has an index. A *point* is an action in a context, and has an
id. Both count from 0 in the order first used. Without contexts the two are the same.
"""

import sys
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from kernelbandits._numeric import Floats, Ints, firsts_and_inverse
from kernelbandits.spaces import Arms, Box, Context, Value
from kernelbandits.spaces.distinct import DistinctRows
from kernelbandits.spaces.points import NO_ARM, Point, Points

Where: TypeAlias = int | list[Value]
"""An arm's number, or the values of the parameters."""


class Actions(DistinctRows):
    """A row holds an action's codes, and then on `Arms` its arm, since two arms may have the same codes.

    Attributes:
        arms: Its row in a listed space, or `NO_ARM`.
        is_outside: Whether it lies outside the space, as a result from elsewhere may.
        trials: How many have used it, less those retracted.
        results: How many of those count as results.
    """

    arms: memoryview
    is_outside: memoryview
    trials: memoryview
    results: memoryview

    def __init__(self, space: Arms | Box) -> None:
        self._inputs = len(space.columns)
        super().__init__(self._inputs + isinstance(space, Arms), arms=NO_ARM, is_outside=False, trials=0, results=0)

    def point(self, index: int) -> Point:
        start = index * self.width
        return Point(tuple(self.cells[start : start + self._inputs]), self.arms[index])

    def points(self, indices: Ints | list[int]) -> Points:
        return Points(self.matrix[indices, : self._inputs], np.asarray(self.arms)[indices])

    def with_trials(self) -> Ints:
        return np.flatnonzero(self.trials[: self.size])

    def with_results(self) -> Ints:
        return np.flatnonzero(self.results[: self.size])


class _InContexts(DistinctRows):
    """A row holds a point's action, and then the codes of its context. `actions` holds the first as an integer."""

    actions: memoryview

    def __init__(self, context: Context) -> None:
        super().__init__(1 + len(context.columns), actions=0)


class UsedPoints:
    """Points are only added, so another thread may `locate` the ids that it knows.

    Attributes:
        space: As it is now. Every change to it leaves the codes of all values as they were.
        in_contexts: The points, if there is a context.
        action_of: The index of each point's action, by the point's id.
        trials_outside: The count of trials whose action is not in the space.
    """

    def __init__(self, space: Arms | Box, context: Context | None) -> None:
        self.space = space
        self.context = context
        self.is_by_arm = isinstance(space, Arms)
        self.actions = Actions(space)
        self.in_contexts = None if context is None else _InContexts(context)
        self.action_of: Sequence[int] = range(sys.maxsize)
        self.trials_outside = 0
        # On `Arms` the same few are looked up round after round, so these two remember what was found.
        self._by_arm: dict[int, int] = {}  # each arm's action
        self._by_id: dict[int, Point] = {}  # each id's point, if there is no context

    @property
    def size(self) -> int:
        return (self.in_contexts or self.actions).size

    def action_at(self, where: Where) -> int:
        """It is added if it is new. On `Arms`, values that are none of the arms may add a category to the space."""
        if isinstance(where, int):
            if where not in self._by_arm:
                assert self.space.rows is not None and where >= 0
                action = self._by_arm[where] = self._action(tuple(self.space.rows[where].tolist()), where)
                if self.context is None:
                    self._by_id[action] = self.actions.point(action)
            return self._by_arm[where]
        if isinstance(self.space, Arms):
            columns = {name: [value] for name, value in zip(self.space.columns, where, strict=True)}
            self.space = self.space._with_categories(columns)
        return self._action(self.space.codes(where), NO_ARM)

    def id_of(self, action: int, context: tuple[float, ...]) -> int:
        """The id of an action in a context, which is new if they have not been used together."""
        if self.in_contexts is None:
            return action
        id = self.in_contexts.number_of((action, *context))
        self.in_contexts.actions[id] = action
        self.action_of = self.in_contexts.actions
        return id

    def actions_at(self, where: Ints | Floats) -> Ints:
        """`action_at` for each of many arms, or on a box for each row of codes. All must lie in the space."""
        if self.is_by_arm:
            firsts, places = firsts_and_inverse(where)  # type: ignore[arg-type]
            actions = np.empty(len(firsts), dtype=np.int64)
            actions[np.argsort(firsts)] = list(map(self.action_at, where[np.sort(firsts)].tolist()))
            return actions[places]
        known = self.actions.size
        actions = self.actions.numbers_of(where)  # type: ignore[arg-type]
        if self.space.rows is not None:
            for index in range(known, self.actions.size):
                self._place(index)
        return actions

    def ids_of(self, actions: Ints, contexts: Floats) -> Ints:
        """`id_of` for each of many actions, given a row of codes for each one's context."""
        if self.in_contexts is None:
            return actions
        ids = self.in_contexts.numbers_of(np.column_stack([actions, contexts]))
        np.asarray(self.in_contexts.actions)[ids] = actions
        self.action_of = self.in_contexts.actions
        return ids

    def move_to(self, box: Box) -> None:
        """Place every action in a box with other ranges."""
        self.space = box
        for index in range(self.actions.size):
            self._place(index)
        self.trials_outside = int(np.dot(self.actions.trials, self.actions.is_outside))

    def point(self, id: int) -> Point:
        """With its context."""
        if self.in_contexts is None:
            return self._by_id.get(id) or self.actions.point(id)
        codes, arm = self.actions.point(self.action_of[id])
        return Point(codes + self.context_of(id), arm)

    def context_of(self, id: int) -> tuple[float, ...]:
        return () if self.in_contexts is None else self.in_contexts.row(id)[1:]

    def locate(self, ids: Ints) -> Points:
        """With their contexts."""
        points = self.actions.points(self.action_indices(ids))
        if self.in_contexts is not None:
            points.codes = np.hstack([points.codes, self.in_contexts.matrix[ids, 1:]])
        return points

    def action_indices(self, ids: Ints) -> Ints:
        """Of each point's action."""
        return ids if self.in_contexts is None else np.asarray(self.in_contexts.actions)[ids]

    def played(self, most: int) -> Points:
        """The latest distinct actions that have results and lie in the space, the newest first."""
        actions = self.actions
        for start in (max(actions.size - 2 * most, 0), 0):  # the latest will nearly always do
            rows = slice(start, actions.size)
            usable = start + np.flatnonzero(
                np.logical_and(actions.results[rows], ~np.asarray(actions.is_outside[rows]))
            )
            if len(usable) >= most or not start:
                break
        return actions.points(usable[::-1][:most])

    def has_used(self, point: Point) -> bool:
        """Whether any trial that has not been retracted has these parameters."""
        action = self._by_arm.get(point.arm)
        if action is None:
            action = self.actions.find((*point.codes, point.arm) if self.is_by_arm else point.codes)
        return action is not None and self.actions.trials[action] > 0

    def _action(self, codes: tuple[float, ...], arm: int) -> int:
        known = self.actions.size
        index = self.actions.number_of((*codes, arm) if self.is_by_arm else codes)
        if index == known:
            self._place(index)
        return index

    def _place(self, index: int) -> None:
        """Set an action's arm, and whether it lies outside."""
        space, row = self.space, self.actions.row(index)
        arm = self.actions.arms[index] = int(row[-1]) if self.is_by_arm else space.find(row)
        self.actions.is_outside[index] = arm == NO_ARM and (space.rows is not None or not space.holds(row))
