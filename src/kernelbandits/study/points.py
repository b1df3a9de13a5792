"""The distinct points that trials have used. An action is what was chosen; a site is an action in a context."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces import Value


@dataclass(slots=True)
class Action:
    """`row` is its row in a listed space, or -1. `average` is that of its rewards, signed so that more is better."""

    index: int
    row: int
    codes: tuple[float, ...]
    params: dict[str, Value]
    offerable: bool
    trials: int = 0
    results: int = 0
    average: float = 0.0


class Sites:
    """Sites by number, with their codes (parameters, then context) in one array."""

    def __init__(self, width: int) -> None:
        self.actions: list[Action] = []
        self.rows: list[int] = []
        self._numbers: dict[tuple[int, tuple[float, ...]], int] = {}
        self._codes = np.empty((16, width))

    def __len__(self) -> int:
        return len(self.actions)

    def number(self, action: Action, context: tuple[float, ...]) -> int:
        site = self._numbers.get((action.index, context))
        if site is None:
            site = self._numbers[action.index, context] = len(self.actions)
            if site == len(self._codes):
                self._codes = np.vstack([self._codes, np.empty_like(self._codes)])
            self._codes[site] = action.codes + context
            self.actions.append(action)
            self.rows.append(action.row)
        return site

    def points(self, sites: Ints) -> tuple[Floats, Ints]:
        """The codes and rows of some sites."""
        rows = self.rows
        return self._codes[sites], np.array([rows[site] for site in sites.tolist()], dtype=np.int64)
