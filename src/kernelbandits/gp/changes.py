"""Detectors of results that have stopped looking like those before."""

import math

import numpy as np

from kernelbandits._numeric import Floats

# The CUSUM, in standard deviations of a forecast.
SLACK = 1.5  # errors below this add nothing, as a fitted model is often a little wrong
CLIP = 5.0  # one outlier is not a jump
ALARM = 10.0  # three gross errors in a row are

OUTLYING = 3.0  # standard deviations from the mean of the earlier rewards
RUN_LENGTH = 3  # outliers in a row
FIRST_ESTIMATE = 64  # results before that mean is first estimated; until then fits are frequent anyway
GROWTH = 1.25  # of the count of results before it is estimated again; one alarm in between will do


class JumpDetector:
    """Page's two-sided CUSUM on the errors of forecasts, which finds where f changed at a stroke.

    Attributes:
        times: Those of the jumps found. Each is the earliest time since its sum was last 0.
        last_found_at: The `moment` at which the latest was found. A forecast made before that says nothing new.
    """

    def __init__(self, known: float | None = None) -> None:
        self.times = [] if known is None else [known]
        self.last_found_at = 0
        self._sums = {1: 0.0, -1: 0.0}
        self._onsets = {1: 0.0, -1: 0.0}

    def add(self, error: float, time: float, moment: int) -> bool:
        """Take one standardised error. Gives whether it reveals a jump."""
        error = min(max(error, -CLIP), CLIP)
        for side, total in self._sums.items():
            self._onsets[side] = min(self._onsets[side], time) if total else time
            self._sums[side] = max(total + side * error - SLACK, 0.0)
            if self._sums[side] > ALARM:
                self.times.append(max([self._onsets[side], *self.times[-1:]]))
                self.last_found_at = moment
                self._sums = dict.fromkeys(self._sums, 0.0)
                return True
        return False


class OutlierRuns:
    """Finds a few rewards in a row that are unlike all before. `last` counts the rewards up to the latest run."""

    def __init__(self) -> None:
        self.last = 0
        self._read = 0
        self._run = range(0)  # the rows of the latest outliers that followed each other
        self._usual = -math.inf, math.inf
        self._next_estimate = FIRST_ESTIMATE

    def read(self, rewards: "memoryview[float]", count: int) -> None:
        """Go on to the first `count` rewards."""
        while self._read < count:
            start, stop = self._read, min(count, self._next_estimate)
            rows = (start,) if stop == start + 1 else self._outliers(rewards, start, stop)  # one is not worth screening
            for row in rows:
                if not self._usual[0] <= rewards[row] <= self._usual[1]:
                    self._run = range(self._run.start if row == self._run.stop else row, row + 1)
                    if len(self._run) == RUN_LENGTH:
                        self.last = row + 1
                        self._usual = -math.inf, math.inf
            self._read = stop
            if stop == self._next_estimate:
                self._usual = _usual_range(np.asarray(rewards[:stop]))
                self._next_estimate = int(GROWTH * stop)

    def _outliers(self, rewards: "memoryview[float]", start: int, stop: int) -> list[int]:
        some = np.asarray(rewards[start:stop])
        return (start + np.flatnonzero((some < self._usual[0]) | (some > self._usual[1]))).tolist()


def _usual_range(rewards: Floats) -> tuple[float, float]:
    size = float(np.abs(rewards).max()) or 1.0
    scaled = rewards / size  # so that no square overflows
    mean, radius = size * float(scaled.mean()), size * OUTLYING * float(scaled.std())
    return mean - radius, mean + radius
