"""Which actions are given to failing. Chance, an outage and the passing of time all count in their favour."""

import math
from dataclasses import dataclass

from kernelbandits.study.points import Action

OUTAGE = 12  # failures in a row that are put down to an outage once a result ends them


@dataclass(slots=True)
class Streak:
    """An action's failures since its last result; `site` and `trials` are as of the latest."""

    action: Action
    site: int = 0
    trials: int = 0
    length: int = 0

    @property
    def condemns(self) -> bool:
        """Three failures condemn a new point. A proven one is allowed more, as chance alone makes long runs."""
        return self.length >= 3 + 2 * math.log2(1 + self.action.results)


class Failures:
    def __init__(self) -> None:
        self.total = 0
        self.streaks: dict[int, Streak] = {}
        self._run: list[int] = []  # the actions that failed since the last result of any

    def fail(self, action: Action, site: int, trials: int) -> None:
        streak = self.streaks.pop(action.index, None) or Streak(action)
        streak.site, streak.trials, streak.length = site, trials, streak.length + 1
        self.streaks[action.index] = streak
        self._run.append(action.index)
        self.total += 1

    def succeed(self, action: Action) -> None:
        if len(self._run) >= OUTAGE or (len(self._run) >= 4 and action.index in self._run):
            for index in self._run:
                self.streaks[index].length -= 1
            self.streaks = {index: streak for index, streak in self.streaks.items() if streak.length}
        self.streaks.pop(action.index, None)
        self._run.clear()

    def recent(self, trials: int) -> list[Streak]:
        """The streaks that still count. One lapses when the study is four times as long, and 500 trials more."""
        return [streak for streak in self.streaks.values() if trials < 4 * streak.trials + 500]
