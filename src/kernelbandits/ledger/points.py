"""The distinct actions and points that trials have used."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces import Value
from kernelbandits.spaces.points import Point, Points

FIRST_ROOM = 16  # rows; the room doubles when it is full


@dataclass(slots=True, eq=False)
class Action:
    """A distinct choice of the parameters.

    Attributes:
        index: 0, 1, 2, … in the order first used.
        point: Its codes and its arm, without any context.
        row: What its trials show as their `arm`.
        offerable: Whether it lies in the space. A result may come from elsewhere.
        trials: How many have used it.
        results: How many of those count as results.
    """

    index: int
    point: Point
    row: int | None
    params: dict[str, Value]
    offerable: bool
    trials: int = 0
    results: int = 0


class GrowingRows:
    """A matrix to which rows are added, at a fixed cost each. Rows that were read stay as they are."""

    def __init__(self, width: int) -> None:
        self._room = np.empty((FIRST_ROOM, width))
        self._count = 0

    @property
    def rows(self) -> Floats:
        return self._room[: self._count]

    def append(self, row: tuple[float, ...]) -> None:
        if self._count == len(self._room):
            self._room = np.vstack([self._room, np.empty_like(self._room)])
        self._room[self._count] = row
        self._count += 1


class PointTable:
    """Points by id. It only grows, so another thread may `locate` the ids that it knows."""

    def __init__(self, parameters: int, contexts: int) -> None:
        self.actions: list[Action] = []
        self._ids: dict[tuple[float, ...], int] = {}  # by the action's index and the context
        self._codes = GrowingRows(parameters + contexts)
        self._has_context = contexts > 0

    def id_of(self, action: Action, context: tuple[float, ...]) -> int:
        """The id of an action in a context, which is new if they have not been used together."""
        id = self._ids.setdefault((action.index, *context), len(self.actions))
        if id == len(self.actions):
            self._codes.append(action.point.codes + context)
            self.actions.append(action)
        return id

    def point(self, id: int) -> Point:
        action = self.actions[id]
        return Point(tuple(self._codes.rows[id].tolist()), action.point.arm) if self._has_context else action.point

    def locate(self, ids: Ints) -> Points:
        actions = self.actions
        return Points(self._codes.rows[ids], np.array([actions[id].point.arm for id in ids.tolist()], dtype=np.int64))
