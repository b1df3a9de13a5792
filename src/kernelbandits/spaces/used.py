"""The distinct points that trials have used.

An *action* is a distinct choice of the parameters. A *point* is an action in a context, and has an id. Without
contexts the two are the same, and an action's index is its point's id.
"""

from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np

from kernelbandits._columns import Columns
from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces import Arms, Box, Value
from kernelbandits.spaces.points import NO_ARM, Point, Points

Where: TypeAlias = int | list[Value]
"""An arm's number, or the values of the parameters."""


@dataclass(slots=True, eq=False)
class Action:
    """A distinct choice of the parameters.

    Attributes:
        index: 0, 1, 2, … in the order first used.
        point: Its codes and its arm, without any context.
        row: What its trials show as their `arm`.
        in_space: False for a result that comes from elsewhere.
        trials: How many have used it, less those retracted.
        results: How many of those count as results.
    """

    index: int
    point: Point
    row: int | None
    params: dict[str, Value]
    in_space: bool
    trials: int = 0
    results: int = 0


class _Rows(Columns):
    """A matrix to which rows are added."""

    cells: memoryview

    def __init__(self, width: int) -> None:
        super().__init__(cells=[0.0] * width)
        self._width = width

    @property
    def matrix(self) -> Floats:
        return np.asarray(self.cells).reshape(-1, self._width)

    def append(self, row: tuple[float, ...]) -> None:
        if self.size == self.room:
            self.grow()
        self.matrix[self.size] = row
        self.size += 1


class UsedPoints:
    """Points are only added, so another thread may `locate` the ids that it knows.

    Attributes:
        space: As it is now. Every change to it leaves the codes of all values as they were.
        actions: By the arm's number on `Arms`, and otherwise by their codes.
        action_of: Each point's, by the point's id.
        trials_outside: The count of trials whose action is not in the space.
    """

    def __init__(self, space: Arms | Box, context: Box | None) -> None:
        self.space = space
        self.context = context
        self.actions: dict[int | tuple[float, ...], Action] = {}
        self.action_of: list[Action] = []
        self.trials_outside = 0
        self._is_by_arm = isinstance(space, Arms)
        self._ids: dict[tuple[float, ...], int] = {}  # by the action's index and the context
        self._action_codes = _Rows(len(space.columns))
        self._codes = _Rows(len(space.columns) + len(context.columns)) if context else self._action_codes

    def action_at(self, where: Where) -> Action:
        """It is added if it is new. On `Arms`, values that are none of the arms may add a category to the space."""
        if isinstance(where, int):
            return self.actions.get(where) or self._new_action(where)
        if isinstance(self.space, Arms):
            columns = {name: [value] for name, value in zip(self.space.columns, where, strict=True)}
            self.space = self.space._with_categories(columns)
        codes = self.space.codes(where)
        return self.actions.get(codes) or self._new_action(codes)

    def id_of(self, action: Action, context: tuple[float, ...]) -> int:
        """The id of an action in a context, which is new if they have not been used together."""
        if not context:
            return action.index
        id = self._ids.setdefault((action.index, *context), len(self.action_of))
        if id == len(self.action_of):
            self._codes.append(action.point.codes + context)
            self.action_of.append(action)
        return id

    def move_to(self, box: Box) -> None:
        """Place every action in a box with other ranges."""
        self.space = box
        for action in self.actions.values():
            action.point = Point(action.point.codes, box.find(action.point.codes))
            action.in_space = self._is_in_space(action.point)
        self.trials_outside = sum(action.trials for action in self.actions.values() if not action.in_space)

    def point(self, id: int) -> Point:
        """With its context."""
        point = self.action_of[id].point
        return point if self.context is None else Point(tuple(self._codes.matrix[id].tolist()), point.arm)

    def context_of(self, id: int) -> tuple[float, ...]:
        return self.point(id).codes[len(self.space.columns) :]

    def locate(self, ids: Ints) -> Points:
        """With their contexts."""
        actions = self.action_of
        arms = np.array([actions[id].point.arm for id in ids.tolist()], dtype=np.int64)
        return Points(self._codes.matrix[ids], arms)

    def action_indices(self, ids: Ints) -> Ints:
        """Of each point's action."""
        return ids if self.context is None else np.array([action.index for action in self.action_of], np.int64)[ids]

    def of_actions(self, actions: list[Action]) -> Points:
        arms = np.array([action.point.arm for action in actions], dtype=np.int64)
        return Points(self._action_codes.matrix[[action.index for action in actions]], arms)

    def played(self, most: int) -> Points:
        """The latest distinct actions that have results and lie in the space, the newest first."""
        usable = (action for action in reversed(self.actions.values()) if action.results and action.in_space)
        return self.of_actions(list(islice(usable, most)))

    def has_used(self, point: Point) -> bool:
        """Whether any trial that has not been retracted has these parameters."""
        action = self.actions.get(point.arm if self._is_by_arm else point.codes)
        return action is not None and action.trials > 0

    def _new_action(self, key: int | tuple[float, ...]) -> Action:
        space = self.space
        if isinstance(key, int):
            assert space.rows is not None and key >= 0
            point = Point(tuple(space.rows[key].tolist()), key)
        else:
            point = Point(key, NO_ARM if self._is_by_arm else space.find(key))
        row = key if isinstance(key, int) else None
        action = Action(len(self.actions), point, row, space.params(point.codes), self._is_in_space(point))
        self.actions[key] = action
        self._action_codes.append(point.codes)
        if self.context is None:
            self.action_of.append(action)
        return action

    def _is_in_space(self, point: Point) -> bool:
        return point.arm != NO_ARM or (self.space.rows is None and self.space.holds(point.codes))
