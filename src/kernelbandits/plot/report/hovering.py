"""What the live page says of a trial or an estimate when it is pointed at."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelbandits._censored import on_side
from kernelbandits._numeric import Floats, Ints
from kernelbandits._templates import as_cell
from kernelbandits.plot._chart import Detail
from kernelbandits.plot._labels import fitted
from kernelbandits.plot._scene import Record
from kernelbandits.plot.report.notation import Band, Notation, Quantity, as_written
from kernelbandits.spaces.columns import MISSING, Column

MAX_INPUTS, MAX_METRICS = 12, 6
MAX_TEXT = 80  # characters of a name or a value

Cells = tuple[str, list[str]]
"""A column's name, and its text for each trial."""


def quantity_named(notation: Notation, name: str) -> Quantity:
    """An objective or a metric. Any other name has no unit."""
    plain = as_written(name)
    return next(
        (q for q in (*notation.objectives, *notation.metrics.values()) if q.name in (name, plain)), Quantity(name)
    )


def describe(notation: Notation, detail: Detail) -> str:
    """Some lines, of which the first is a heading."""
    settings = list(notation.values(detail.params).items())
    lines = [detail.heading, *(f"{_short(name)}: {_short(value)}" for name, value in settings[:MAX_INPUTS])]
    lines += [f"and {len(settings) - MAX_INPUTS:,} more settings"] if len(settings) > MAX_INPUTS else []
    for name, figures in detail.estimates.items():
        quantity, band = quantity_named(notation, name), Band(*figures)
        interval = "" if band.is_open else " ({} to {})".format(*quantity.ends(band))
        lines.append(f"{_short(quantity.name)}: {quantity.mean(band)}{interval}")
    return "\n".join(lines)


def trial_table(record: Record, notation: Notation, ids: Ints, drawn: Sequence[str]) -> dict[str, Any]:
    """For plots.js, which leaves out an empty cell. Of too many inputs, it has first those that are `drawn`.

    Each column holds its distinct `texts`, and `which` of them each trial has, so a long category is sent once.
    """
    trials = record.trials
    limits = {text: notation.limit(text) for text in trials.broken}
    columns = [
        *_when(record, ids),
        *_inputs(record, notation, ids, drawn),
        *_results(record, notation, ids),
        ("Result", np.where(trials.is_failed[ids], "failed", "").tolist()),
        ("Breaks", [_short("; ".join(map(limits.__getitem__, trials.broken_by(id)))) for id in ids.tolist()]),
    ]
    return {"ids": ids.tolist(), "columns": [_coded(name, cells) for name, cells in columns if any(cells)]}


def _when(record: Record, ids: Ints) -> list[Cells]:
    trials = record.trials
    times = [_short(trials.shown_time(time)) if record.timed else "" for time in trials.times[ids].tolist()]
    blocks = ["" if trials.blocks[id] is None else _short(trials.blocks[id]) for id in ids.tolist()]
    blocks = ["" if block == time else block for block, time in zip(blocks, times, strict=True)]
    return [("Date" if trials.has_dates else "Time", times), ("Block" if trials.days is None else "Date", blocks)]


def _inputs(record: Record, notation: Notation, ids: Ints, drawn: Sequence[str]) -> list[Cells]:
    columns = record.trials.goal.columns
    parts = [record.space, record.setup.context] if record.setup.context else [record.space]
    names = [name for part in parts for name in part.inputs if name not in part.vectors]
    if len(names) > MAX_INPUTS:
        names = list(dict.fromkeys([*(name for name in drawn if name in names), *names]))[:MAX_INPUTS]
    codes = dict(zip(columns, record.trials.codes[ids].T, strict=True))
    return [(name, _values(notation, name, columns[name], codes[name])) for name in names]


def _values(notation: Notation, name: str, column: Column, codes: Floats) -> list[str]:
    texts = {code: _short(notation.exact_value(name, column.value(code))) for code in {*codes.tolist()} - {MISSING}}
    return [texts.get(code, "") for code in codes.tolist()]


def _results(record: Record, notation: Notation, ids: Ints) -> list[Cells]:
    """The metrics, after the objective if that is more than one of them."""
    goal, columns = record.trials.goal, []
    aim, *others = notation.objectives
    if not others and aim.name not in notation.names_of(goal.metrics):
        values, sides = np.full(len(record.trials.times), np.nan), np.zeros(len(record.trials.times), dtype=int)
        values[record.ids], sides[record.ids] = record.as_told, record.sides
        columns.append((aim.name, [_result(aim, values.item(id), sides.item(id), 1) for id in ids.tolist()]))
    for name in list(dict.fromkeys([*goal.used, *goal.metrics]))[:MAX_METRICS]:
        metric, told = (
            notation.metrics[name],
            zip(*(each[ids].tolist() for each in record.trials.told[name]), strict=True),
        )
        columns.append((metric.name, [_result(metric, *each) for each in told]))
    return columns


def _result(quantity: Quantity, value: float, side: int, pulls: int) -> str:
    if math.isnan(value):
        return ""
    return quantity.exact(on_side(side, value)) + (f" (the average of {pulls:,})" if pulls > 1 else "")


def _coded(name: str, cells: list[str]) -> dict[str, Any]:
    places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
    which = [places[text] for text in cells] if len(places) < len(cells) else None
    return {"name": _short(name), "texts": list(places), "which": which}


def _short(value: object) -> str:
    text = value if isinstance(value, str) else as_cell(value)
    return text if len(text) <= MAX_TEXT and text.isprintable() else fitted(text, MAX_TEXT, 1)
