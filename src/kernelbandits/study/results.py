"""The results received, in order, and the moments at which they stopped looking like those before."""

import math
from array import array

import numpy as np

from kernelbandits._numeric import Floats, Ints

HUGE = 1e300  # rewards are held within this, so that their differences stay finite
SLACK, CLIP, ALARM = 1.5, 5.0, 10.0  # of the jump detector, in standard deviations


class Results:
    """Rewards are signed so that more is better.

    `surprise` is the count of results when one last fell far outside the range of all before, or revealed a jump.
    `jumps` are the times at which f changed at a stroke.
    """

    def __init__(self) -> None:
        self.sites, self.rewards, self.times = array("q"), array("d"), array("d")
        self.seen: set[int] = set()
        self.surprise = 0
        self.jumps: list[float] = []
        self._low, self._high = math.inf, -math.inf
        self._sums, self._onsets = [0.0, 0.0], [0.0, 0.0]

    def __len__(self) -> int:
        return len(self.sites)

    def append(self, site: int, reward: float, time: float) -> None:
        if not self._low <= reward <= self._high:
            reward, span = min(max(reward, -HUGE), HUGE), self._high - self._low
            if not self._low - span <= reward <= self._high + span:
                self.surprise = len(self.sites) + 1
            self._low, self._high = min(self._low, reward), max(self._high, reward)
        self.sites.append(site)
        self.rewards.append(reward)
        self.times.append(time)
        self.seen.add(site)

    def watch(self, error: float, time: float) -> bool:
        """Feed the latest result's standardised forecast error to a two-sided CUSUM; true if it reveals a jump."""
        error = min(max(error, -CLIP), CLIP)
        for side, signed in enumerate((error, -error)):
            self._onsets[side] = min(self._onsets[side], time) if self._sums[side] else time
            self._sums[side] = max(self._sums[side] + signed - SLACK, 0.0)
            if self._sums[side] > ALARM:
                self.jumps.append(max([self._onsets[side], *self.jumps[-1:]]))
                self.surprise, self._sums = len(self.sites), [0.0, 0.0]
                return True
        return False

    def between(self, start: int, stop: int) -> tuple[Ints, Floats, Floats]:
        """Sites, rewards and times."""
        part = slice(max(start, 0), stop)
        return np.array(self.sites[part], dtype=np.int64), np.array(self.rewards[part]), np.array(self.times[part])
