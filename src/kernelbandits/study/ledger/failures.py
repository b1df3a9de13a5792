"""Which actions are given to failing. Chance, an outage and the passing of time all count in their favour."""

import math
from dataclasses import dataclass

CONDEMNING = 3  # failures in a row, for an action with no result
ALLOWED_PER_DOUBLING = 2  # more, for each doubling of its results, as chance alone makes long runs

# Failures in a row, of any actions, that are put down to an outage once a result ends them.
OUTAGE = 12
PROVEN_OUTAGE = 4  # if the result is of an action that failed among them

# A streak lapses when the study is so many times as long as at its last failure, and so many trials more.
LAPSE_FACTOR = 4
LAPSE_TRIALS = 500


@dataclass(slots=True)
class Streak:
    """An action's failures since its last result. `point_id` and the count of `trials` are as of the latest."""

    action: int
    point_id: int = 0
    trials: int = 0
    length: int = 0

    def condemns(self, results: int) -> bool:
        """Given the action's count of results."""
        return self.length >= CONDEMNING + ALLOWED_PER_DOUBLING * math.log2(1 + results)


class Failures:
    """The streaks by their action's index, the latest last."""

    def __init__(self) -> None:
        self.total = 0
        self.streaks: dict[int, Streak] = {}
        self.run: list[int] = []  # the actions that failed since the last result of any

    def fail(self, action: int, point_id: int, trials: int) -> None:
        streak = self.streaks.pop(action, None) or Streak(action)
        streak.point_id = point_id
        streak.trials = trials
        streak.length += 1
        self.streaks[action] = streak
        self.run.append(action)
        self.total += 1

    def succeed(self, action: int) -> None:
        if len(self.run) >= (PROVEN_OUTAGE if action in self.run else OUTAGE):
            for index in self.run:
                self.streaks[index].length -= 1
            self.streaks = {index: streak for index, streak in self.streaks.items() if streak.length}
        self.streaks.pop(action, None)
        self.run.clear()

    def withdraw(self, action: int) -> None:
        """Take back one failure, which was recorded by mistake."""
        self.total -= 1
        if streak := self.streaks.get(action):
            streak.length -= 1
            if not streak.length:
                del self.streaks[action]
        if action in self.run:
            self.run.remove(action)

    def recent(self, trials: int) -> list[Streak]:
        """The streaks that have not lapsed."""
        return [streak for streak in self.streaks.values() if trials < LAPSE_FACTOR * streak.trials + LAPSE_TRIALS]
