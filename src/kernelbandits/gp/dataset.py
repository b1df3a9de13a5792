"""One metric's results in the order received. This is all that its model sees of a study."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._censored import Bound
from kernelbandits._columns import Columns
from kernelbandits._numeric import Bools, Floats, Ints, firsts_and_inverse, stable_order
from kernelbandits.gp.changes import JumpDetector
from kernelbandits.gp.fitting.fit import Hyperparameters
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series
from kernelbandits.spaces.used import UsedPoints

HUGE = 1e300  # rewards are held within this, so that their differences stay finite
BULK = 64  # so many results with no ask between them are quicker to take in at once than one by one
IMPORT_SHARE = 1 / 8  # of the results; a bulk of so many is likely to be a log, whose rows may be in any order

LEAST_PULLS = 10  # before rewards that are all 0 or 1 are taken to stay so
WHOLE = 1e-6  # the rounding error that is allowed in a count of events, which is a mean times its pulls
LEAST_SHARED = 1 / 3  # of the results, that must repeat an earlier one's time; fewer are stamps that met by chance
MAX_TIMES = 1024  # distinct ones that may each have an effect; every ask passes over them all

FIRST_PART = 4096  # results in `_extend_ranges`; with fewer, Python's time would outweigh the sort


class Result(NamedTuple):
    """One row. `error` is its standard error, or NaN; `block` is its block's number, or `NO_BLOCK`.

    `side` is 1 or −1 if the result is known only to lie above or below the `reward`, and otherwise 0.
    """

    point_id: int
    reward: float
    weight: float
    time: float
    error: float
    block: int
    side: int


class Told(NamedTuple):
    """Many results as they were told, in the order received. The columns hold the arguments of `Dataset.append`.

    Attributes:
        errors: NaN where there is no standard error.
        sides: Those of the values that are bounds, as told; 0 for the others.
        blocks: None if no result is in a block.
        forecasts: The mean and the standard deviation that were expected, by the trial's id.
    """

    trial_ids: Ints
    point_ids: Ints
    values: Floats
    pulls: Ints
    errors: Floats
    sides: Ints
    blocks: Sequence[object] | None
    times: Floats
    asks: Ints
    is_timed: Bools
    forecasts: Mapping[int, tuple[float, float]]


class _SoFar(Columns):
    """Of each point, its `turn`: 1 for the first to get a result, and 0 if it has none. Of each action, its range.

    There are never more actions than points, so the two can share a table.
    """

    turns: memoryview
    lows: "memoryview[float]"
    highs: "memoryview[float]"

    def __init__(self) -> None:
        super().__init__(turns=0, lows=math.inf, highs=-math.inf)


class Dataset(Columns):
    """It has a column for each field of a `Result`, and three more.

    `trial_ids` holds the id of each result's trial. Results that were told the same time have the same number in
    `time_blocks`, and those told none have `NO_BLOCK`. A result `is_extreme` if its reward lay outside the range of all
    earlier ones of its action.

    Rows are only added. After a correction the study fills a new dataset, and leaves this one to whoever is reading it.

    Attributes:
        points: What the ids of points stand for. All the metrics of a study share them.
        sign: 1 or −1, by which the user's values are multiplied so that more is better.
        total_weight: The sum of the weights.
        has_errors: Whether any result has a standard error.
        has_blocks: Whether any is in a block.
        has_bounds: Whether any is censored.
        varied: Whether any two rewards differ.
        may_be_binary: Whether each could be the mean of pulls that pay 0 or 1.
        is_binary: Whether that is so for `LEAST_PULLS` or more, other than single pulls that are all equal.
        shares_times: Whether many results were told the same time as another, as days or batches are.
        drifts: Whether f has been found to change over time.
        distinct: The count of the points that have a result.
        new_kind_at: The size when `has_errors`, `has_blocks`, `has_bounds`, `is_binary` or `shares_times` last changed.
        surprise_at: The size when a reward last fell far outside the range of all before, or revealed a jump.
        bulk_end: The size at the end of the last run of `BULK` or more results with no ask between them.
        import_end: The same for the last such run that made up `IMPORT_SHARE` of the results.
        as_expected_from: The row from which every result has been one pull at the point that was asked, and so has
            shrunk the variance as its fantasy did. None unless the study keeps track of that.
        fit: The latest hyperparameters that the study has recorded.
    """

    point_ids: memoryview
    rewards: "memoryview[float]"
    weights: "memoryview[float]"
    times: "memoryview[float]"
    errors: "memoryview[float]"
    blocks: memoryview
    sides: memoryview
    trial_ids: memoryview
    time_blocks: memoryview
    is_extreme: memoryview

    def __init__(self, points: UsedPoints, sign: float, changed_at: float | None = None) -> None:
        """`changed_at` is the time at which f was found to have changed, if it was."""
        of_results = {
            "point_ids": 0,
            "rewards": 0.0,
            "weights": 1.0,
            "times": 0.0,
            "errors": np.nan,
            "blocks": NO_BLOCK,
            "sides": np.int8(0),
        }
        super().__init__(**of_results, trial_ids=0, time_blocks=NO_BLOCK, is_extreme=False)
        self.points = points
        self.sign = sign
        self.total_weight = 0.0
        self.has_errors = False
        self.has_blocks = False
        self.has_bounds = False
        self.varied = False
        self.may_be_binary = True
        self.is_binary = False
        self.shares_times = False
        self.drifts = changed_at is not None
        self.distinct = 0
        self.new_kind_at = 0
        self.surprise_at = 0
        self.bulk_end = 0
        self.import_end = 0
        self.as_expected_from: int | None = None
        self.fit: Hyperparameters | None = None
        self.jumps = JumpDetector(changed_at)
        self._so_far = _SoFar()
        self._low, self._high = math.inf, -math.inf
        self._block_numbers: dict[str, int] = {}
        self._time_numbers: dict[float, int] = {}
        self._timed = 0  # results that were told a time
        self._asks = 0  # before the latest result
        self._run_start = 0  # the size at the last ask

    @property
    def span(self) -> float:
        """From the least reward to the greatest."""
        return self._high - self._low

    @property
    def extent(self) -> tuple[float, float]:
        """The least value and the greatest, as told."""
        return (self._low, self._high) if self.sign > 0 else (-self._high, -self._low)

    @property
    def side(self) -> float:
        """1 if no value as told is below 0; otherwise −1 if none is above; otherwise, or with no results, 0."""
        least, most = self.extent
        return 0.0 if not self.size else 1.0 if least >= 0 else -1.0 if most <= 0 else 0.0

    def append(
        self,
        trial: int,
        point_id: int,
        measure: tuple[float, float, float | None],
        block: object,
        time: float,
        asks: int,
        is_timed: bool = False,
    ) -> bool:
        """Add a result. Gives whether it `is_extreme`.

        The `measure` is a mean in the user's sign, the count of its pulls, and its standard error or None.
        `block` is any label, or None. `asks` is the count of trials just after the latest ask. Unless the result
        `is_timed`, its `time` is only the clock's.
        """
        row = self.size
        if row == self.room:
            self.grow()
        told, n, sem = measure
        value = told.limit if isinstance(told, Bound) else told
        reward = self.sign * value
        so_far, action = self._so_far, self.points.action_of[point_id]
        if point_id >= so_far.room:
            so_far.reserve(point_id + 1)
        is_extreme = not so_far.lows[action] <= reward <= so_far.highs[action]
        if is_extreme:
            reward = min(max(reward, -HUGE), HUGE)
            self._note_extreme(action, reward)
        if not so_far.turns[point_id]:
            so_far.turns[point_id] = self.distinct = self.distinct + 1
        self.trial_ids[row] = trial
        self.point_ids[row] = point_id
        self.rewards[row] = reward
        self.times[row] = time
        if n != 1 or sem is not None or block is not None:
            self._add_details(n, sem, block)
        if isinstance(told, Bound):
            self.sides[row] = int(self.sign) * told.side
            if not self.has_bounds:
                self.has_bounds, self.new_kind_at = True, row + 1
        self.total_weight += n
        self.size = row + 1
        if self.may_be_binary:
            events = value * n
            is_plain = sem is None and not self.has_bounds
            self.may_be_binary = is_plain and 0 <= value <= 1 and abs(events - round(events)) <= WHOLE * (n > 1)
            is_telling = self.total_weight >= LEAST_PULLS and (self.varied or self.total_weight > self.size)
            if self.is_binary != (self.may_be_binary and is_telling):
                self.is_binary = not self.is_binary
                self.new_kind_at = self.size
        if is_timed:
            self._add_time(time)
        if asks != self._asks:
            self._asks = asks
            self._run_start = row
        elif self.size - self._run_start >= BULK:
            self.bulk_end = self.size
            if self.size - self._run_start >= IMPORT_SHARE * self.size:
                self.import_end = self.size
        return is_extreme

    def extend(self, told: Told) -> None:
        """Add many results, just as `append` and `compare_with_forecast` would.

        It works on whole arrays, except for the labels of blocks and the forecasts.
        """
        if not len(told.values):
            return
        rows = slice(self.size, self.size + len(told.values))
        self.reserve(rows.stop)
        self._so_far.reserve(self.points.size)
        rewards = self.sign * told.values
        has_error = ~np.isnan(told.errors) & ((told.errors != 0) | (told.pulls == 1))
        self.put(
            rows,
            trial_ids=told.trial_ids,
            point_ids=told.point_ids,
            rewards=rewards.clip(-HUGE, HUGE),
            weights=told.pulls,
            times=told.times,
            errors=np.where(has_error, told.errors, np.nan),
            sides=int(self.sign) * told.sides,
        )
        totals = self.total_weight + np.cumsum(told.pulls, dtype=float)
        self._extend_turns(told.point_ids)
        self._extend_ranges(rows, rewards)
        self._extend_binary(told, totals, is_varied=self._extend_span(rows))
        if not self.has_errors:
            self.has_errors = self._track_flag(False, np.logical_or.accumulate(has_error))
        if not self.has_bounds:
            self.has_bounds = self._track_flag(False, np.logical_or.accumulate(told.sides != 0))
        if told.blocks is not None:
            self.put(rows, blocks=[NO_BLOCK if block is None else self._block_number(block) for block in told.blocks])
            if not self.has_blocks:
                in_block = np.asarray(self.blocks[rows]) != NO_BLOCK
                self.has_blocks = self._track_flag(False, np.logical_or.accumulate(in_block))
        if told.is_timed.any():
            self._extend_times(np.flatnonzero(told.is_timed), told.times[told.is_timed])
        self._extend_runs(told.asks)
        self.size, self.total_weight = rows.stop, totals.item(-1)
        for i, trial in enumerate(told.trial_ids.tolist()) if told.forecasts else ():
            if trial in told.forecasts:
                self._watch_for_jump(rows.start + i, totals.item(i), told.asks.item(i), *told.forecasts[trial])

    def compare_with_forecast(self, mean: float, std: float) -> None:
        """Watch for a jump by the latest result, given the forecast that was made when its trial was asked."""
        self._watch_for_jump(self.size - 1, self.total_weight, self._asks, mean, std)

    def one(self, row: int) -> Result:
        columns = self.point_ids, self.rewards, self.weights, self.times, self.errors, self.blocks, self.sides
        return Result._make(column[row] for column in columns)

    def series(self, stop: int, memory: int | None = None, by_time: bool = False) -> Series:
        """The first `stop` results, or the last `memory` of those. With `by_time`, each time is a block."""
        return self.series_at(slice(0 if memory is None else max(stop - memory, 0), stop), by_time)

    def series_at(self, rows: slice | Ints, by_time: bool = False) -> Series:
        blocks = self.time_blocks if by_time else self.blocks
        columns = self.point_ids, self.rewards, self.weights, self.times, self.errors, blocks, self.sides
        return Series.of(*(np.asarray(column.toreadonly())[rows] for column in columns))

    def sample(self, stop: int, memory: int | None = None, by_time: bool = False) -> Sample:
        """The same, with all else that a fit needs."""
        return Sample(self.series(stop, memory, by_time), self.points.locate, list(self.jumps.times))

    def sample_at(self, rows: slice | Ints, by_time: bool = False) -> Sample:
        return Sample(self.series_at(rows, by_time), self.points.locate, list(self.jumps.times))

    def censored_ends(self, stop: int) -> list[tuple[int, float]]:
        """The side and the limit, as told, of each end of the first `stop` results beyond which only bounds lie."""
        rewards, sides = np.asarray(self.rewards[:stop]), np.asarray(self.sides[:stop])
        ends = [(side, (side * rewards).max(initial=-math.inf, where=sides == side)) for side in (-1, 1)]
        return [
            (int(self.sign) * side, self.sign * side * float(end))
            for side, end in ends
            if end > -math.inf and not (side * rewards[sides == 0] > end).any()
        ]

    def fresh(self) -> range:
        """The rows of the latest results that came with no ask between them; at most `BULK`."""
        return range(max(self._run_start, self.size - BULK), self.size)

    def first_seen(self, count: int) -> Ints:
        """The ids, in ascending order, of the first `count` points to get a result."""
        turns = np.asarray(self._so_far.turns)
        return np.flatnonzero((turns > 0) & (turns <= count))

    def _note_extreme(self, action: int, reward: float) -> None:
        so_far = self._so_far
        so_far.lows[action] = min(so_far.lows[action], reward)
        so_far.highs[action] = max(so_far.highs[action], reward)
        self.is_extreme[self.size] = True
        if not self._low - self.span <= reward <= self._high + self.span:
            self.surprise_at = self.size + 1
        self._low = min(self._low, reward)
        self._high = max(self._high, reward)
        self.varied = self._low < self._high

    def _add_time(self, time: float) -> None:
        numbers = self._time_numbers
        if len(numbers) > MAX_TIMES:
            return
        self._timed += 1
        self.time_blocks[self.size - 1] = numbers.setdefault(time, len(numbers))
        shares_times = _are_shared(self._timed, len(numbers))
        if shares_times != self.shares_times:
            self.shares_times = shares_times
            self.new_kind_at = self.size

    def _add_details(self, n: float, sem: float | None, block: object) -> None:
        row = self.size
        self.weights[row] = n
        if sem is not None and (sem or n == 1):  # several pulls with no error at all were equal by chance
            self.errors[row] = sem
            if not self.has_errors:
                self.has_errors = True
                self.new_kind_at = row + 1
        if block is not None:
            self.blocks[row] = self._block_number(block)
            if not self.has_blocks:
                self.has_blocks = True
                self.new_kind_at = row + 1

    def _block_number(self, block: object) -> int:
        """By its text, since a sheet cannot tell plate 7 from plate "7"."""
        return self._block_numbers.setdefault(str(block), len(self._block_numbers))

    def _watch_for_jump(self, row: int, total_weight: float, asks: int, mean: float, std: float) -> None:
        """`total_weight` and `asks` are as they were just after this row was added."""
        _, reward, weight, time, error, block, side = self.one(row)
        is_after_last_jump = self.trial_ids[row] >= self.jumps.last_found_at
        if block == NO_BLOCK and is_after_last_jump and not side:  # a block's effect would pass for a jump
            lightness = max(total_weight / (row + 1) / weight, 1.0)  # a forecast is for a usual result
            std = max(std * math.sqrt(lightness), 0.0 if math.isnan(error) else error)
            if self.jumps.add((reward - mean) / std, time, asks):
                self.surprise_at = max(self.surprise_at, row + 1)

    # The steps of `extend`. While they run, `size` is as it was before.

    def _track_flag(self, before: bool, flags: Bools, places: Ints | None = None) -> bool:
        """The last of a flag's values after each new result, or after those at some `places` among them.

        `new_kind_at` is moved up to its last change.
        """
        if len(changes := np.flatnonzero(np.diff(flags, prepend=before))):
            last = changes.item(-1) if places is None else places.item(changes[-1])
            self.new_kind_at = max(self.new_kind_at, self.size + last + 1)
        return bool(flags[-1])

    def _extend_turns(self, point_ids: Ints) -> None:
        turns = np.asarray(self._so_far.turns)
        unseen = point_ids[turns[point_ids] == 0]
        new = unseen[np.sort(firsts_and_inverse(unseen)[0])]
        turns[new] = self.distinct + 1 + np.arange(len(new))
        self.distinct += len(new)

    def _extend_ranges(self, rows: slice, unclipped: Floats) -> None:
        """Set the range of each action's rewards, and `is_extreme`.

        Few results lie outside their action's range so far, and only those few need sorting. So they are taken in parts
        that double, each of which screens the next.
        """
        rewards, is_extreme = np.asarray(self.rewards[rows]), np.asarray(self.is_extreme[rows])
        actions = self.points.action_indices(np.asarray(self.point_ids[rows]))
        lows, highs = np.asarray(self._so_far.lows), np.asarray(self._so_far.highs)
        start = 0
        while start < len(rewards):
            part = slice(start, 2 * start + FIRST_PART)
            is_outside = (unclipped[part] < lows[actions[part]]) | (unclipped[part] > highs[actions[part]])
            places = start + np.flatnonzero(is_outside)
            places = places[stable_order(actions[places])]
            own = actions[places]
            for side, ends in ((-1, lows), (1, highs)):
                # The end of its action's range on this side, after each result and before it.
                after = np.maximum(_running_highest(side * rewards[places], own), side * ends[own])
                before = np.where(np.diff(own, prepend=-1), side * ends[own], np.roll(after, 1))
                is_extreme[places] |= side * unclipped[places] > before
                is_last = np.diff(own, append=-1) != 0
                ends[own[is_last]] = side * after[is_last]
            start = part.stop

    def _extend_span(self, rows: slice) -> Bools:
        """Set the range of all the rewards, and `surprise_at`. Gives `varied` as it was after each new result."""
        rewards = np.asarray(self.rewards[rows])
        lows, highs = (
            np.minimum.accumulate(np.r_[self._low, rewards]),
            np.maximum.accumulate(np.r_[self._high, rewards]),
        )
        spans = (highs - lows)[:-1]
        if len(surprises := np.flatnonzero((rewards < lows[:-1] - spans) | (rewards > highs[:-1] + spans))):
            self.surprise_at = self.size + surprises.item(-1) + 1
        self._low, self._high = lows.item(-1), highs.item(-1)
        self.varied = self._low < self._high
        return (lows < highs)[1:]

    def _extend_binary(self, told: Told, totals: Floats, is_varied: Bools) -> None:
        if not self.may_be_binary:
            return
        events = told.values.clip(0, 1) * told.pulls
        is_whole = np.abs(events - events.round()) <= WHOLE * (told.pulls > 1)
        is_plain = np.isnan(told.errors) & (told.sides == 0)
        may_be = np.logical_and.accumulate(is_plain & (told.values >= 0) & (told.values <= 1) & is_whole)
        is_telling = (totals >= LEAST_PULLS) & (is_varied | (totals > self.size + 1 + np.arange(len(totals))))
        self.may_be_binary = bool(may_be[-1])
        self.is_binary = self._track_flag(self.is_binary, may_be & is_telling)

    def _extend_times(self, places: Ints, times: Floats) -> None:
        """Set `time_blocks` and `shares_times`, given the places among the new results of those told a time."""
        known = self._time_numbers
        if (distinct := len(known)) > MAX_TIMES:
            return
        _, firsts, which = np.unique(times, return_index=True, return_inverse=True)
        numbers = np.zeros(len(firsts), dtype=np.int64)
        for first in np.sort(firsts)[: MAX_TIMES + 1].tolist():
            numbers[which[first]] = known.setdefault(times.item(first), len(known))
            if len(known) > MAX_TIMES:
                places, which = places[: first + 1], which[: first + 1]
                break
        np.asarray(self.time_blocks)[self.size + places] = numbers[which]
        counts = np.maximum(np.maximum.accumulate(numbers[which]) + 1, distinct)
        are_shared = _are_shared(self._timed + 1 + np.arange(len(places)), counts)
        self.shares_times = self._track_flag(self.shares_times, are_shared, places)
        self._timed += len(places)

    def _extend_runs(self, asks: Ints) -> None:
        starts = self.size + np.flatnonzero(np.diff(asks, prepend=self._asks))
        bounds = np.r_[self._run_start, starts, self.size + len(asks)]
        ends, lengths = bounds[1:], np.diff(bounds)
        self.bulk_end = int(ends[lengths >= BULK].max(initial=self.bulk_end))
        self.import_end = int(ends[lengths >= np.maximum(BULK, IMPORT_SHARE * ends)].max(initial=self.import_end))
        self._asks, self._run_start = asks.item(-1), bounds.item(-2)


def _are_shared(results: Any, times: Any) -> Any:
    """Whether so many results, which were told so many distinct times, come in days or batches."""
    return (results - times >= LEAST_SHARED * results) & (times <= MAX_TIMES)


def _running_highest(values: Floats, groups: Ints) -> Floats:
    """Within each of some ascending groups. Complex numbers are ordered by their real parts first."""
    return np.maximum.accumulate(groups + 1j * values).imag
