"""Which points may be offered: not retired, not used up, and not given to failing."""

import numpy as np
from scipy.spatial.distance import cdist

from kernelbandits._numeric import Bools, Floats
from kernelbandits.inference.candidates import Candidates
from kernelbandits.spaces import Inputs
from kernelbandits.study.history import History
from kernelbandits.study.points import Action

FEW_ARMS = 64  # on so few, an arm is judged by its own failures only


class ArmsExhausted(ValueError):
    """Nothing is left to offer: every point is retired, unavailable, or used under `repeats=False`."""


class Offers:
    def __init__(self, history: History) -> None:
        self.history = history
        self._key: object = None
        self._condemned: list[Action] = []
        self._region: tuple[Floats, Floats] | None = None
        self._safe_arms: Bools | None = None

    def open_arms(self, available: Bools | None, unused: bool) -> Bools | None:
        """The mask of a listed space's arms that the user's rules allow; None for all."""
        history = self.history
        if history.space.rows is None or (available is None and not history.retired and not unused):
            return None
        mask = np.ones(len(history.space.rows), dtype=bool) if available is None else available.copy()
        mask[list(history.retired)] = False
        if unused:
            rows = (a.row if a.row >= 0 else history.space.find(a.codes) for a in history.actions.values())
            mask[[row for row in rows if row >= 0]] = False
        if not mask.any():
            raise ArmsExhausted(self.shortage(0, 1, available is not None))
        return mask

    def shortage(self, left: int, wanted: int, masked: bool) -> str:
        history = self.history
        rules = {"repeats=False": not history.setup.repeats, "retired arms": history.retired, "available=": masked}
        state = f"only {left:,} arms are left, and {wanted:,} were asked for" if left else "the arms are used up"
        return f"{state}, given {' and '.join(rule for rule, holds in rules.items() if holds)}"

    def arms(self, available: Bools | None, unused: bool) -> Bools | None:
        """As `open_arms`, less those given to failing, unless that would leave none."""
        mask, rows = self.open_arms(available, unused), self.history.space.rows
        if not self.history.failures.streaks or rows is None:
            return mask
        self._update()
        if self._safe_arms is None:
            self._safe_arms = ~self._in_region(rows) if len(rows) > FEW_ARMS else np.ones(len(rows), dtype=bool)
            self._safe_arms[[action.row for action in self._condemned if action.row >= 0]] = False
        safe = self._safe_arms if mask is None else self._safe_arms & mask
        return safe if safe.any() else mask

    def points(self, candidates: Candidates, unused: bool, wary: bool) -> Bools:
        """The same for points of a box that is not listed. Without `wary`, failures do not count."""
        history, mask = self.history, np.ones(len(candidates.rows), dtype=bool)
        if not unused and not history.failures.streaks:
            return mask
        keys = list(map(tuple, candidates.codes.tolist()))
        if unused:
            mask = np.array([key not in history.actions for key in keys], dtype=bool)
        if not wary:
            return mask
        self._update()
        condemned = {action.codes for action in self._condemned}
        return mask & ~self._in_region(candidates.codes) & np.array([key not in condemned for key in keys], dtype=bool)  # type: ignore[no-any-return]

    def _update(self) -> None:
        history = self.history
        streaks = history.failures.recent(len(history.trials))
        condemned = [streak.action for streak in streaks if streak.condemns]
        doomed = [streak.action for streak in streaks if not streak.action.results][-1024:]
        key = history.edition, [a.index for a in condemned], [a.index for a in doomed], len(history.results.seen)
        if key == self._key:
            return
        self._key, self._condemned, self._region, self._safe_arms = key, condemned, None, None
        if len(doomed) > 1:
            sound = [action for action in history.actions.values() if action.results][-1024:]
            tried = self._unit(np.array([action.codes for action in doomed + sound]))
            distances = cdist(tried[: len(doomed)], tried)
            np.fill_diagonal(distances, np.inf)
            confirmed = distances.argmin(axis=1) < len(doomed)
            if confirmed.any():
                self._region = tried[: len(doomed)][confirmed], tried[len(doomed) :]

    def _unit(self, codes: Floats) -> Floats:
        return Inputs(self.history.space, None, unit=True).features(codes)

    def _in_region(self, codes: Floats) -> Bools:
        """Near points that have only failed and whose nearest neighbour has too, with a margin towards sound ones."""
        inside = np.zeros(len(codes), dtype=bool)
        if self._region is not None:
            failed, sound = self._region
            for start in range(0, len(codes), 4096):
                points = self._unit(codes[start : start + 4096])
                bad, good = cdist(points, failed).min(axis=1), cdist(points, sound).min(axis=1, initial=0.5)
                inside[start : start + 4096] = (bad < good) | ((bad < 4 * good) & (bad < 0.2))
        return inside
