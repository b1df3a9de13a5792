"""A log outside the study, read in passes. Each pass reduces every partition to sums, on Dask if there is a client."""

import math
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._numeric import Floats
from kernelbandits._sources import sources_digest
from kernelbandits.gp.model import bounds_of, has_link
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.goal import Goal
from kernelbandits.study.clock import time_of
from kernelbandits.study.decisions import checked_time
from kernelbandits.study.ledger.measurement import measures_of
from kernelbandits.study.logs.files import Partition, partitions_of
from kernelbandits.study.logs.reading import BadRow, Reader, numbers_in, refuse
from kernelbandits.study.logs.rows import Hashes, Headers, Rows, is_among, ranks_of, rows_at_once
from kernelbandits.study.setup import Setup

T = TypeVar("T")

STRETCHES = 8  # that a share of the rows comes from, since a log may be in order of time
TASKS_AHEAD = 2  # for each of the cluster's threads; their sums wait in memory for their turn
SOURCES = sources_digest("frozen/*.py", "spaces/**/*.py", "study/freezing/*.py", "study/logs/*.py")
_NO_KEYS = np.empty(0, np.uint64)


class _Survey(NamedTuple):
    """Of a partition. `first_non_binary` has the position of each metric's first reward that is neither 0 nor 1."""

    rows: int
    earliest: float
    latest: float
    has_blanks: bool
    first_non_binary: dict[int, int]


class _Wanted(NamedTuple):
    """The rows that a pass reads: those whose ranks are `low` or more, among the first `length` of every `period`."""

    low: float
    period: int
    length: int

    def overlaps(self, start: int, stop: int) -> bool:
        return start % self.period < self.length or start // self.period < (stop - 1) // self.period


@dataclass(frozen=True)
class _Reading:
    """All that a worker needs to make `Rows` of a partition.

    Attributes:
        defaults: The default reward of each metric, or NaN.
        ranges: The least and the greatest reward that each one's likelihood allows.
        needed_context: The names of the context's columns that cannot be missing, by their places.
        without: The hashes of the keys whose rows are left out, in ascending order.
        defaulted: Those among them whose results in the study are default rewards.
        closed_until: Rows of a later time are left out, since their windows are open.
        sampled: The positions of rewards other than 0 and 1 that every sample has, lest its fit take all for clicks.
    """

    goal: Goal
    headers: Headers
    metrics: Collection[str]
    has_probabilities: bool
    defaults: Floats
    ranges: Floats
    needed_context: dict[int, str]
    without: Hashes
    defaulted: Hashes
    closed_until: float = math.inf
    sampled: tuple[int, ...] = ()
    sources: str = SOURCES

    def survey(self, partition: Partition, start: int) -> _Survey:
        rows, earliest, latest, has_blanks, odd = 0, math.inf, -math.inf, False, dict[int, int]()
        with self._opened(partition) as reader:
            is_timed = bool(reader.time) and not np.isnan(self.defaults).all()
            columns = [*reader.rewards.values(), *reader.marks, *filter(None, [reader.time] * is_timed)]
            wanted = [self.goal.metrics.index(name) for name in reader.rewards]
            for batch in partition.batches(list(dict.fromkeys(columns)), rows_at_once(None)):
                with _naming_rows(partition, rows + np.arange(len(batch))):
                    reader.refuse_bounds(batch)
                    values = reader.values(batch)[:, wanted]
                    times = reader.times(batch) if is_timed else np.empty(0)
                earliest, latest = np.fmin.reduce(times, initial=earliest), np.fmax.reduce(times, initial=latest)
                has_blanks |= bool(np.isnan(values).any())
                for place, is_odd in enumerate((np.nan_to_num(values) != 0).T & (values != 1).T):
                    if is_odd.any():
                        odd.setdefault(place, rows + int(is_odd.argmax()))
                rows += len(batch)
        return _Survey(rows, earliest, latest, has_blanks, odd)

    def total(self, summarise: Callable[[Rows], T], wanted: _Wanted, partition: Partition, start: int) -> Any:
        with one_thread(), self._opened(partition) as reader:
            return _sum(map(summarise, filter(len, self._batches(reader, wanted, partition, start))))

    def _batches(self, reader: Reader, wanted: _Wanted, partition: Partition, start: int) -> Iterator[Rows]:
        is_timed = bool(reader.time) and self.closed_until < math.inf
        probability = reader.required(self.headers.probability) if self.has_probabilities else None
        needs_keys = not wanted.low or len(self.without)  # only a pass over the whole log reads them otherwise
        others = [probability, reader.key if needs_keys else None, reader.time if is_timed else None]
        columns = list(dict.fromkeys([*reader.inputs, *reader.rewards.values(), *filter(None, others)]))
        done = 0
        for batch in partition.batches(columns, rows_at_once(self.goal.context)):
            numbers, done = np.arange(done, done + len(batch)), done + len(batch)
            ranks = np.where(np.isin(start + numbers, self.sampled), 0.0, ranks_of(start + numbers))
            kept = (ranks >= wanted.low) & ((start + numbers) % wanted.period < wanted.length)
            with _naming_rows(partition, numbers):
                if is_timed:
                    refuse(np.isnan(times := reader.times(batch)), "the time is blank, so its window is not known")
                    kept &= times <= self.closed_until
            if not kept.any():
                continue
            batch, numbers = batch if kept.all() else batch.filter(kept), numbers[kept]
            with _naming_rows(partition, numbers):
                contexts, context = reader.contexts(batch)
                for place, name in self.needed_context.items():
                    refuse(contexts[:, place] == MISSING, f"the context lacks a value for {name!r}")
                probabilities = _probabilities(probability, batch)
                keys = reader.keys(batch) if needs_keys else np.zeros(len(batch), np.uint64)
                arms, rewards = reader.arms(batch), self._rewards(reader, batch)
                is_news = (np.nan_to_num(rewards - self.defaults) != 0).any(axis=1) & is_among(keys, self.defaulted)
                refuse(is_news, "the study has counted the default reward for this key; record the log's rewards in it")
            rows = Rows(start + numbers, ranks[kept], arms, contexts, context, rewards, probabilities, keys)
            yield rows.take(~is_among(keys, self.without))

    def _rewards(self, reader: Reader, batch: Any) -> Floats:
        rewards = reader.values(batch)
        is_read = np.isin(self.goal.metrics, list(reader.rewards))
        rewards = np.where(np.isnan(rewards) & is_read, self.defaults, rewards)
        problem = "the reward is blank; drop such rows, or give the study a default_reward if a blank means none came"
        refuse(np.isnan(np.fmax.reduce(rewards, axis=1)), problem)
        for name, column, (low, high) in zip(self.goal.metrics, rewards.T, self.ranges.tolist(), strict=True):
            refuse((column < low) | (column > high), f"under its likelihood, {name} lies between {low:g} and {high:g}")
        return rewards

    @contextmanager
    def _opened(self, partition: Partition) -> Iterator[Reader]:
        if self.sources != SOURCES:
            raise ValueError("a Dask worker has another version of kernelbandits; install the same one, and restart it")
        try:
            yield Reader(self.goal, self.headers, self.metrics, partition.headers())
        except ValueError as error:
            raise ValueError(str(error) if partition.name in str(error) else f"{partition.name}: {error}") from None


class Log:
    """Its rows have the columns of these `metrics`. See `_Reading` for `without` and `defaulted`.

    Under a default reward, a blank stands for that. If the log has blanks, all rows within a window of its latest time
    are left out, since their rewards may be yet to come.
    """

    def __init__(
        self,
        setup: Setup,
        goal: Goal,
        log: Any,
        headers: Headers,
        metrics: Collection[str],
        *,
        has_probabilities: bool = False,
        without: Hashes = _NO_KEYS,
        defaulted: Hashes = _NO_KEYS,
    ) -> None:
        self._partitions = partitions_of(log, goal.space.conditional)
        default = setup.default_reward
        measures = [None] * len(goal.metrics) if default is None else measures_of(goal.named, default)
        defaults = np.array([measure[0] if measure else math.nan for measure in measures])
        links = (replace(model, bounds=None) if has_link(model) else None for model in setup.models.values())
        ranges = np.array([bounds_of(model) if model else (-math.inf, math.inf) for model in links])
        needed = {place: name for place, (name, _) in setup.needed_context.items()}
        reading = _Reading(goal, headers, metrics, has_probabilities, defaults, ranges, needed, without, defaulted)

        surveys = list(_each(reading.survey, [(partition, 0) for partition in self._partitions]))
        *self._starts, self._size = accumulate((each.rows for each in surveys), initial=0)
        if not self._size:
            raise ValueError("the log has no rows")
        odd = {
            place: start + row
            for each, start in zip(surveys[::-1], self._starts[::-1], strict=True)
            for place, row in each.first_non_binary.items()
        }
        self._reading = replace(reading, sampled=tuple(odd.values()))
        if default is not None and headers.time and any(each.has_blanks for each in surveys):
            self._reading = replace(self._reading, closed_until=_closed_until(surveys, setup, headers.time))

    def share_of(self, rows: int) -> float:
        return min(rows / self._size, 1.0)

    def total(self, summarise: Callable[[Rows], T], low: float = 0.0, share: float = 1.0) -> T | None:
        """The sum over batches of the rows whose ranks are `low` or more; None if there is no such row.

        With a `share`, it is over that share of the log in a few stretches, and the other partitions are not read.
        """
        period = math.ceil(self._size / STRETCHES)
        wanted = _Wanted(low, period, math.ceil(share * period))
        spans = zip(self._partitions, pairwise([*self._starts, self._size]), strict=True)
        read = [(partition, start) for partition, (start, stop) in spans if wanted.overlaps(start, stop)]
        return _sum(_each(partial(self._reading.total, summarise, wanted), read))  # type: ignore[no-any-return]


def _closed_until(surveys: list[_Survey], setup: Setup, header: str) -> float:
    """The latest time of a decision whose window has closed."""
    earliest, latest = min(each.earliest for each in surveys), max(each.latest for each in surveys)
    if latest < earliest:
        raise ValueError(
            f"the log has blank rewards and no times in a column {header!r}, so it is not known whose windows are "
            "still open. Name the column with time=, or pass time=None if all have closed"
        )
    until = cast(float, checked_time(float(latest), setup.expire_after)) - cast(float, time_of(setup.expire_after))
    if until < earliest:
        raise ValueError(
            f"the log has blank rewards, and spans less than one window of expire_after={setup.expire_after}, so "
            "every window may still be open. Pass time=None if all have closed"
        )
    return until


def _each(task: Callable[[Partition, int], T], partitions: list[tuple[Any, int]]) -> Iterator[T]:
    """Each comes with its first position. They keep their order, so that their sum is always rounded alike."""
    client = _client()
    if client is None:
        for partition, start in partitions:
            yield task(partition.compute(scheduler="sync") if hasattr(partition, "compute") else partition, start)
        return
    delayed, ahead = sys.modules["dask"].delayed, TASKS_AHEAD * max(sum(client.nthreads().values()), 1)
    futures: deque[Any] = deque()
    for partition, start in partitions:
        futures.append(client.compute(delayed(task, pure=False)(delayed(partition, traverse=False), start)))
        if len(futures) > ahead:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


def _client() -> Any:
    """Dask's present one, or None."""
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def _sum(parts: Iterable[Any]) -> Any:
    there = (part for part in parts if part is not None)
    return reduce(add, there, first) if (first := next(there, None)) is not None else None


def _probabilities(name: str | None, batch: Any) -> Floats:
    if name is None:
        return np.full(len(batch), np.nan)
    numbers = numbers_in(name, batch[name])
    refuse(~((numbers > 0) & (numbers <= 1)), f"{name}, the probability of the decision, must be above 0 and at most 1")
    return numbers


@contextmanager
def _naming_rows(partition: Partition, numbers: Any) -> Iterator[None]:
    try:
        yield
    except BadRow as error:
        raise ValueError(f"row {partition.first + numbers[error.row]} of {partition.name}: {error}") from None
