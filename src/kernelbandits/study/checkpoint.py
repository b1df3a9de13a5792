"""A ledger as bytes and back, so that a long study opens without a replay of its events.

The bytes are a NumPy archive of the ledger's columns, and of JSON for the rest. They are no part of the storage format,
since only the code that wrote them reads them. What follows from other things is left out: the settings from the
study's updates, and the clock and the datasets from the table of trials.
"""

import io
from dataclasses import astuple
from itertools import starmap
from typing import Any

import numpy as np

from kernelbandits._columns import Columns
from kernelbandits._sources import sources_digest
from kernelbandits.gp.fitting.fit import Hyperparameters
from kernelbandits.spaces import Arms, Choice
from kernelbandits.spaces.columns import Categories
from kernelbandits.spaces.distinct import DistinctRows
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.storage import codec
from kernelbandits.study import format2
from kernelbandits.study.ledger.events import Drift, Earlier, Key
from kernelbandits.study.ledger.failures import Streak
from kernelbandits.study.ledger.ledger import BeforeRetraction, Ledger

# Other code may draw other conclusions from the same events. This is read now, as an upgrade may replace the files.
VERSION = sources_digest(
    "_columns.py", "spaces/**/*.py", "study/checkpoint.py", "study/format?.py", "study/ledger/*.py"
)

# A checkpoint is due after …
LEAST_EVENTS = 2048  # … so many events, which take a few hundredths of a second to replay, …
LEAST_GROWTH = 1 / 128  # … and this share of all, so that checkpoints cost a fixed amount for each event

_SETS = ("expired", "defaulted", "retracted", "stopped", "retired")


def is_due(events: int, checkpointed: int) -> bool:
    return events - checkpointed >= max(LEAST_EVENTS, LEAST_GROWTH * events)


def encode(ledger: Ledger, first_space: object, updates: list[list[Any]]) -> bytes:
    """`updates` are the study's events of that kind, as they are stored."""
    trials, space = ledger.trials, ledger.points.space
    # A metric has a row for each trial, and does not count them itself.
    sizes = [(trials if table in trials.metrics else table).size for table in _tables(ledger)]
    arrays = {
        f"{place} {name}": _compact(column)
        for place, (table, size) in enumerate(zip(_tables(ledger), sizes, strict=True))
        for name, column in table.written(size).items()
        if name != "times" or np.any(trials.is_timed)
    }
    arrays |= {name: np.fromiter(getattr(ledger, name), np.int64) for name in _SETS}
    reasons = {reason: code for code, reason in enumerate(dict.fromkeys(trials.reasons))}
    arrays["reasons"] = _compact(np.fromiter(map(reasons.__getitem__, trials.reasons), np.int64, trials.size))
    state = {
        "updates": updates,
        "sizes": sizes,
        "plain": [[getattr(owner, name) for name in names] for owner, names in _plain_attributes(ledger)],
        "reasons": list(reasons),
        "labels": [
            each[: trials.size] if each.count(None) < len(each) else [] for each in (trials.blocks, trials.notes)
        ],
        "forecasts": [list(metric.forecasts.items()) for metric in trials.metrics],
        "fits": [data.fit and data.fit._asdict() for data in ledger.datasets],
        "pending": list(ledger.pending.items()),
        "before retraction": list(ledger.before_retraction.items()),
        "streaks": list(map(astuple, ledger.failures.streaks.values())),
        "drifts": list(map(astuple, ledger.drifts.values())),
        "earlier": list(map(astuple, ledger.earlier)),
        "others": {name: list(choice.others.values()) for name, choice in _open_choices(ledger).items()},
        "keys": [(each.key, each.request, each.trial, each.count) for each in ledger.keys.values()],
    }
    if isinstance(space, Arms) and space is not first_space:
        arrays["arms"] = space.rows
        state["categories"] = {name: c.values for name, c in space.columns.items() if isinstance(c, Categories)}
    archive = io.BytesIO()
    np.savez(archive, **arrays, state=np.frombuffer(codec.encode(state, dict), np.uint8))
    return archive.getvalue()


class Decoded:
    """What `encode` was given."""

    def __init__(self, body: bytes) -> None:
        self._arrays = np.load(io.BytesIO(body), allow_pickle=False)
        self._state = codec.decode(self._arrays["state"].tobytes())
        self.updates: list[list[Any]] = self._state["updates"]

    def restore(self, ledger: Ledger) -> None:
        """Into a ledger that has had no event."""
        state, arrays, trials, points = self._state, self._arrays, ledger.trials, ledger.points
        if isinstance(points.space, Arms) and "arms" in arrays:
            points.space = points.space._with_categories(state["categories"])._with_rows(arrays["arms"])
            ledger.goal = ledger.goal.now(points.space, points.context)
        ledger.apply(filter(None, (format2.decode(update, trials.names) for update in self.updates)))
        for name, choice in _open_choices(ledger).items():
            for value in state["others"][name]:
                choice.code(name, value, strict=False)

        for place, (table, size) in enumerate(zip(_tables(ledger), state["sizes"], strict=True)):
            columns = {key.split()[1]: arrays[key] for key in arrays if key.startswith(f"{place} ")}
            if isinstance(table, DistinctRows):
                table.numbers_of(columns.pop("cells", np.zeros(size * table.width)).reshape(size, table.width))
            table.reserve(size)
            table.size = size
            table.put(slice(size), **columns)
        if points.in_contexts:
            points.action_of = points.in_contexts.actions
        trials.reasons[: trials.size] = np.array(state["reasons"], dtype=object)[arrays["reasons"]].tolist()
        for column, labels in zip((trials.blocks, trials.notes), state["labels"], strict=True):
            column[: len(labels)] = labels  # type: ignore[index]
        for metric, data, forecasts, fit in zip(
            trials.metrics, ledger.datasets, state["forecasts"], state["fits"], strict=True
        ):
            metric.forecasts = dict(forecasts)
            data.fit = fit and Hyperparameters(**fit)

        for (owner, names), values in zip(_plain_attributes(ledger), state["plain"], strict=True):
            for name, value in zip(names, values, strict=True):
                setattr(owner, name, value)
        for name in _SETS:
            setattr(ledger, name, set(arrays[name].tolist()))
        ledger.pending = dict(state["pending"])
        ledger.before_retraction = {id: BeforeRetraction(*before) for id, before in state["before retraction"]}
        ledger.failures.streaks = {each.action: each for each in starmap(Streak, state["streaks"])}
        ledger.drifts = {each.metric: each for each in starmap(Drift, state["drifts"])}
        ledger.earlier = list(starmap(Earlier, state["earlier"]))
        ledger.apply(starmap(Key, state["keys"]))
        ledger.reset_clock()
        ledger.recount()


def _tables(ledger: Ledger) -> list[Columns]:
    trials, points = ledger.trials, ledger.points
    return [trials, *trials.metrics, points.actions, *filter(None, [points.in_contexts])]


def _open_choices(ledger: Ledger) -> dict[str, Choice]:
    """Those that take other values, whose codes are hashes."""
    columns = ledger.points.context.columns if ledger.points.context else {}
    return {name: column for name, column in columns.items() if takes_others(column)}


def _plain_attributes(ledger: Ledger) -> list[tuple[object, tuple[str, ...]]]:
    """Those that are JSON as they stand, by their owner."""
    return [
        (ledger, ("arrivals", "observed", "late", "refuted", "memos", "asks", "trials_at_last_tell", "last_untimed")),
        (ledger.turnover, ledger.turnover.__slots__),
        (ledger.failures, ("total", "run")),
        (ledger.points, ("trials_outside",)),
    ]


def _compact(column: Any) -> Any:
    """Integers in the smallest signed type that holds them. One that holds −1 − n holds n too."""
    if column.dtype.kind != "i":
        return column
    return column.astype(np.min_scalar_type(-1 - np.abs(column).max(initial=0)))
