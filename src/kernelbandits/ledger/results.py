"""One metric's results in the order received, and the moments at which they stopped looking like those before."""

import math
import struct
from array import array
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Ints
from kernelbandits.ledger.events import Fit
from kernelbandits.posterior.pooling import NO_BLOCK, Series

HUGE = 1e300  # rewards are held within this, so that their differences stay finite
BULK = 64  # so many results with no ask between them are quicker to take in at once than one by one

# A few rewards in a row that are unlike all before call for a fit, however long the history.
STANDOUT = 3.0  # standard deviations from the mean of the earlier rewards
STANDOUTS = 3  # in a row
FIRST_NORM = 64  # results; until then fits are frequent anyway
NORM_GROWTH = 1.25  # of the count before the norm is taken again; one such fit in between will do

# The detector of jumps, in standard deviations of a forecast.
SLACK = 1.5  # errors below this add nothing, as a fitted model is often a little wrong
CLIP = 5.0  # one outlier is not a jump
ALARM = 10.0  # three gross errors in a row are

_RECORD = struct.Struct("=qddddq")  # a `Result`
_FIELDS = np.dtype("i8, f8, f8, f8, f8, i8")


class Result(NamedTuple):
    """One of them. `error` is its standard error, or NaN; `block` is its block's number, or `NO_BLOCK`."""

    point_id: int
    reward: float
    weight: float
    time: float
    error: float
    block: int


class Results:
    """They are only added to, so another thread may read as many as it knows to be there.

    Attributes:
        sign: 1 or −1, which has turned the user's values into ones of which more is better.
        weight: The sum of their weights.
        has_errors: Whether any has a standard error.
        has_blocks: Whether any is in a block.
        new_kind: The count of results when the later of those two turned true.
        seen: The ids of the points that have a result.
        surprise: The count of results when one last fell far outside the range of all before, ended a run of standouts,
            or revealed a jump.
        jumps: The times at which f changed at a stroke.
        bulk: The count at the end of the last run of `BULK` or more results with no ask between them.
        fit: The latest fit that was recorded.
    """

    def __init__(self, sign: float) -> None:
        self.sign = sign
        self.count = 0
        self.weight = 0.0
        self.has_errors = False
        self.has_blocks = False
        self.new_kind = 0
        self.seen: set[int] = set()
        self.surprise = 0
        self.jumps: list[float] = []
        self.bulk = 0
        self.fit: Fit | None = None
        self._records = bytearray()
        self._in_order_seen = array("q")
        self._asks = 0  # before the latest result
        self._run_start = 0  # the count at the last ask
        self._low = math.inf
        self._high = -math.inf
        self._usual_low = -math.inf
        self._usual_high = math.inf
        self._next_norm = FIRST_NORM
        self._standouts = 0
        self._rises = _Cusum()
        self._falls = _Cusum()

    @property
    def varied(self) -> bool:
        """Whether any two rewards differ."""
        return self.surprise > 1

    @property
    def span(self) -> float:
        """From the least reward to the greatest."""
        return self._high - self._low

    @property
    def side(self) -> float:
        """1 if no value as told is below 0; otherwise −1 if none is above; otherwise, or with no results, 0."""
        least, most = sorted((self.sign * self._low, self.sign * self._high))
        return 1.0 if least >= 0 else -1.0 if most <= 0 else 0.0

    def append(
        self, point_id: int, reward: float, weight: float, time: float, error: float, block: int, asks: int
    ) -> None:
        """Add a `Result`. `asks` is any count that each ask raises."""
        if not self._low <= reward <= self._high:
            reward = min(max(reward, -HUGE), HUGE)
            self._widen(reward)
        if point_id not in self.seen:
            self.seen.add(point_id)
            self._in_order_seen.append(point_id)
        if asks != self._asks:
            self._asks = asks
            self._run_start = self.count
        self._records += _RECORD.pack(point_id, reward, weight, time, error, block)
        self.count += 1
        self.weight += weight
        if not self.has_errors and not math.isnan(error):
            self.has_errors = True
            self.new_kind = self.count
        if not self.has_blocks and block != NO_BLOCK:
            self.has_blocks = True
            self.new_kind = self.count
        if self.count - self._run_start >= BULK:
            self.bulk = self.count
        self._standouts = 0 if self._usual_low <= reward <= self._usual_high else self._standouts + 1
        if self._standouts == STANDOUTS:
            self.surprise = self.count
            self._usual_low, self._usual_high = -math.inf, math.inf
        if self.count == self._next_norm:
            self._take_norm()

    def _take_norm(self) -> None:
        reach = max(-self._low, self._high) or 1.0
        rewards = self.series(self.count).values / reach  # within ±1, so that no square overflows
        mean = reach * float(rewards.mean())
        radius = reach * STANDOUT * float(rewards.std())
        self._usual_low = mean - radius
        self._usual_high = mean + radius
        self._next_norm = int(NORM_GROWTH * self.count)

    def _widen(self, reward: float) -> None:
        span = self.span
        if not self._low - span <= reward <= self._high + span:
            self.surprise = self.count + 1
        self._low = min(self._low, reward)
        self._high = max(self._high, reward)

    def watch(self, error: float, time: float) -> bool:
        """Take the latest result's standardised error of forecast; true if it reveals a jump."""
        error = min(max(error, -CLIP), CLIP)
        for side, signed in ((self._rises, error), (self._falls, -error)):
            if side.add(signed, time) > ALARM:
                self.jumps.append(max([side.onset, *self.jumps[-1:]]))
                self.surprise = self.count
                self._rises.total = self._falls.total = 0.0
                return True
        return False

    def one(self, index: int) -> Result:
        return tuple.__new__(Result, _RECORD.unpack_from(self._records, index * _RECORD.size))  # `_make` is slower

    def series(self, stop: int, memory: int | None = None) -> Series:
        """The first `stop` results, or the last `memory` of those."""
        start = 0 if memory is None else max(stop - memory, 0)
        records = np.frombuffer(self._records[start * _RECORD.size : stop * _RECORD.size], _FIELDS)
        return Series.of(*(records[name].copy() for name in _FIELDS.names or ()))

    def fresh(self, stop: int) -> range:
        """The indices below `stop` of the latest results that came with no ask between them; at most `BULK`."""
        return range(max(self._run_start, stop - BULK), stop)

    def first_seen(self, count: int) -> Ints:
        """The ids, in ascending order, of the first `count` points to get a result."""
        return np.sort(np.array(self._in_order_seen[:count], dtype=np.int64))


class _Cusum:
    """Page's sum of the errors in one direction. `onset` is the earliest time since it was last 0."""

    def __init__(self) -> None:
        self.total = 0.0
        self.onset = 0.0

    def add(self, error: float, time: float) -> float:
        self.onset = min(self.onset, time) if self.total else time
        self.total = max(self.total + error - SLACK, 0.0)
        return self.total
