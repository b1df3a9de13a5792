"""Decisions with their rewards as arrays, whether they come from a study or from a log outside it."""

import copy
import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.spaces import Arms, Context
from kernelbandits.spaces.goal import REWARD
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.study.ledger.events import ObserveAll
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.ledger.table import NEVER, RETRACTED, TOLD

Hashes = NDArray[np.uint64]
T = TypeVar("T")

NO_KEY = 0  # the hash of a key that is missing
CELLS_AT_ONCE = 2**21  # of the contexts in one batch
MAX_BATCH = 2**16  # rows


class Headers(NamedTuple):
    """The names of a log's columns. `reward` may map metrics to columns, and None says that there is no such column."""

    reward: str | Mapping[str, str] = REWARD
    probability: str = "probability"
    key: str | None = "key"
    time: str | None = "time"


@dataclass(frozen=True, eq=False)
class Rows:
    """A batch of decisions.

    Attributes:
        positions: Each one's place in its whole log, or its trial's id.
        ranks: A uniform number between 0 and 1 that follows from the position. A sample is the rows of the lowest.
        arms: `NO_ARM` for a trial at a point that is off the list.
        contexts: Their codes.
        context: What those stand for.
        rewards: With a column for each of the study's metrics. NaN is a missing value, as among the `probabilities`.
        keys: Their hashes, or `NO_KEY`.
    """

    positions: Ints
    ranks: Floats
    arms: Ints
    contexts: Floats
    context: Context | None
    rewards: Floats
    probabilities: Floats
    keys: Hashes

    def __len__(self) -> int:
        return len(self.positions)

    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "context"}

    def take(self, chosen: Bools) -> "Rows":
        return self if chosen.all() else replace(self, **{name: each[chosen] for name, each in self.arrays().items()})


class Summed:
    """A dataclass that adds up field by field, as what the parts of a log are reduced to must."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))


class Sample:
    """Rows that add up by being joined. Of the ids that a `Choice` does not list, only those of the rows are kept."""

    def __init__(self, rows: Rows) -> None:
        self._parts = [replace(rows, context=_with_others_of(rows))] if len(rows) else []
        self._none = rows.take(np.zeros(len(rows), dtype=bool))

    def __add__(self, other: "Sample") -> "Sample":
        joined = copy.copy(self)
        joined._parts = self._parts + other._parts
        return joined

    @property
    def rows(self) -> Rows:
        parts = [self._none, *self._parts]
        arrays = [each.arrays() for each in parts]
        joined: dict[str, Any] = {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
        rows = replace(self._none, **joined)
        return replace(rows, context=_with_others_of(rows, [each.context for each in self._parts]))


class StudyRows:
    """The results that count in a study, as they are now. Once made, it needs no lock.

    A result that is only a bound has no value in its `Rows`.

    Attributes:
        ids: Those of their trials.
        probabilities: Of every trial; NaN where it has none, or was retracted.
    """

    def __init__(self, ledger: Ledger) -> None:
        trials, self._points = ledger.trials, ledger.points
        states, size = np.asarray(trials.states[: trials.size]), trials.size
        counts = np.array([np.asarray(metric.arrivals[:size]) != NEVER for metric in trials.metrics]) & (states == TOLD)
        self.ids = np.flatnonzero(counts.any(axis=0))
        self.probabilities = np.where(states == RETRACTED, np.nan, trials.probabilities[:size])
        self._is_bound = counts & [np.asarray(metric.sides[:size]) != 0 for metric in trials.metrics]
        values = [np.asarray(metric.values[:size]) for metric in trials.metrics]
        self._rewards = np.where(counts & ~self._is_bound, values, np.nan).T
        self._point_ids = np.array(trials.point_ids[:size], dtype=np.int64)
        self._keys = trials.keys[:size]

    def share_of(self, rows: int) -> float:
        return min(rows / max(len(self.ids), 1), 1.0)

    def keys(self, ids: Iterable[int]) -> Hashes:
        """The hashes of those that some trials have, in ascending order."""
        return np.sort(hashes_of(filter(None, map(self._keys.__getitem__, ids))))

    def having(self, metrics: list[int]) -> Ints:
        """The ids of those that have all the metrics at these places."""
        return np.flatnonzero(~np.isnan(self._rewards[:, metrics]).any(axis=1))

    def bounded(self, metrics: list[int]) -> Ints:
        """The ids of those in which any of these is only a bound."""
        return np.flatnonzero(self._is_bound[metrics].any(axis=0))

    def total(self, summarise: Callable[[Rows], T]) -> T | None:
        """The sum over its batches; None if there is no row."""
        step = rows_at_once(self._points.context)
        parts = (summarise(self.at(self.ids[start : start + step])) for start in range(0, len(self.ids), step))
        return reduce(add, parts) if len(self.ids) else None

    def at(self, ids: Ints) -> Rows:
        """Any trials."""
        points, context = self._points.locate(self._point_ids[ids]), self._points.context
        contexts = points.codes[:, len(self._points.space.columns) :]
        keys = hashes_of(map(self._keys.__getitem__, ids.tolist()))
        return Rows(
            ids, ranks_of(ids), points.arms, contexts, context, self._rewards[ids], self.probabilities[ids], keys
        )


def add_results(ledger: Ledger, rows: Rows, pulls: Floats | float = 1.0) -> None:
    """To a ledger that is no study's own."""
    space, context = ledger.goal.space, ledger.goal.context
    assert space.rows is not None
    for name in ledger.goal.named_inputs if context and rows.context else ():
        if takes_others(column := ledger.goal.columns[name]):
            column.others |= rows.context.columns[name].others  # type: ignore[union-attr]
    measures = np.stack(np.broadcast_arrays(rows.rewards, pulls, np.nan), axis=-1)
    if len(measures):
        ledger.apply(
            [ObserveAll(rows.arms if isinstance(space, Arms) else space.rows[rows.arms], rows.contexts, measures)]
        )


def rows_at_once(context: Context | None) -> int:
    return min(CELLS_AT_ONCE // len(context.columns), MAX_BATCH) if context else MAX_BATCH


def hashes_of(keys: Iterable[str | None]) -> Hashes:
    digests = (
        hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=8).digest() if key else bytes(8)
        for key in keys
    )
    return np.frombuffer(b"".join(digests), "<u8")


def mixed(numbers: NDArray[Any]) -> Hashes:
    """SplitMix64's hash of each (Steele, Lea and Flood 2014)."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)  # type: ignore[no-any-return]


def ranks_of(positions: Ints) -> Floats:
    return (mixed(positions) >> np.uint64(11)) * 2.0**-53


def is_among(hashes: Hashes, ascending: Hashes) -> Bools:
    if not len(ascending):
        return np.zeros(len(hashes), dtype=bool)
    return ascending.take(ascending.searchsorted(hashes), mode="clip") == hashes  # type: ignore[no-any-return]


def _with_others_of(rows: Rows, sources: list[Context | None] | None = None) -> Context | None:
    """A copy of their context that knows only the other values which they have, from its own or from some `sources`."""
    if rows.context is None or not any(map(takes_others, rows.context.columns.values())):
        return rows.context
    context = Context.for_new_study(rows.context.declared)
    for codes, (name, column) in zip(rows.contexts.T, context.columns.items(), strict=True):
        if takes_others(column):
            for source in filter(None, sources or [rows.context]):
                known = source.columns[name].others  # type: ignore[attr-defined]
                wanted = known if sources else filter(known.__contains__, codes.tolist())
                column.others |= {code: known[code] for code in wanted}
    return context
