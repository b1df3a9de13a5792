"""What the live page says of a mark when it is pointed at. The first line is a heading."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelbandits._censored import on_side
from kernelbandits._numeric import Floats, Ints
from kernelbandits._phrases import open_ended, to_precision
from kernelbandits._templates import as_cell
from kernelbandits.plot._labels import fitted
from kernelbandits.plot._scene import Record
from kernelbandits.spaces.columns import MISSING, Column

MAX_INPUTS, MAX_METRICS = 12, 6
MAX_TEXT = 80  # characters of a name or a value


def setting_details(params: Mapping[str, Any]) -> list[str]:
    lines = [f"{_short(name)}: {_short(value)}" for name, value in params.items()]
    return lines[:MAX_INPUTS] + [f"and {len(lines) - MAX_INPUTS:,} more settings"] * (len(lines) > MAX_INPUTS)


def estimate_details(name: str, mean: float, lower: float, upper: float) -> str:
    if math.isnan(mean):
        return ""
    mean_, lower_, upper_ = (to_precision(each, 10 * (upper - lower)) for each in (mean, lower, upper))
    return f"{_short(name)}: {open_ended(lower, upper) or f'{mean_} ({lower_} to {upper_})'}"


def trial_details(record: Record, ids: Ints, first: list[str]) -> dict[str, Any]:
    """A table for all the figures of a section, in which these inputs come `first`. An empty cell is not shown.

    Each column holds its distinct `texts`, and `which` of them each trial has, so a long category is sent once.
    """
    trials, goal = record.trials, record.trials.goal
    columns: list[tuple[str, list[str]]] = []
    if record.timed:
        columns.append(
            ("Date" if trials.has_dates else "Time", [_short(trials.shown_time(t)) for t in trials.times[ids].tolist()])
        )
    blocks = [trials.blocks[id] for id in ids.tolist()]
    if not record.timed or blocks != columns[0][1]:
        columns.append(
            ("Date" if trials.days is not None else "Group", ["" if b is None else _short(b) for b in blocks])
        )
    parts = [record.space, record.setup.context] if record.setup.context else [record.space]
    inputs = [name for part in parts for name in part.inputs if name not in part.vectors]
    places = {name: place for place, name in enumerate(goal.columns)}
    for name in inputs if len(inputs) <= MAX_INPUTS else list(dict.fromkeys([*first, *inputs]))[:MAX_INPUTS]:
        columns.append((name, _settings(goal.columns[name], trials.codes[ids, places[name]])))
    if goal.objective and len(goal.objective) == 1 and record.label not in goal.named:
        rewards = dict(
            zip(record.ids.tolist(), map(on_side, record.sides.tolist(), record.as_told.tolist()), strict=True)
        )
        columns.append((record.label, [_short(rewards.get(id, "")) for id in ids.tolist()]))
    if goal.named or not goal.objective:
        for name in list(dict.fromkeys([*goal.used, *goal.metrics]))[:MAX_METRICS]:
            told = zip(*(each[ids].tolist() for each in trials.told[name]), strict=True)
            columns.append((name if goal.named else record.label, [_result(*each) for each in told]))
    columns.append(("Result", np.where(trials.is_failed[ids], "failed", "").tolist()))
    columns.append(("Breaks", [_short("; ".join(trials.broken_by(id))) for id in ids.tolist()]))
    return {"ids": ids.tolist(), "columns": [_coded(name, cells) for name, cells in columns if any(cells)]}


def _settings(column: Column, codes: Floats) -> list[str]:
    texts = {code: "" if code == MISSING else _short(column.value(code)) for code in set(codes.tolist())}
    return [texts[code] for code in codes.tolist()]


def _result(value: float, side: int, pulls: int) -> str:
    if math.isnan(value):
        return ""
    return as_cell(on_side(side, value)) + (f" (the mean of {pulls:,})" if pulls > 1 else "")


def _coded(name: str, cells: list[str]) -> dict[str, Any]:
    places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
    which = [places[text] for text in cells] if len(places) < len(cells) else None
    return {"name": _short(name), "texts": list(places), "which": which}


def _short(value: object) -> str:
    text = as_cell(value)
    return text if len(text) <= MAX_TEXT and text.isprintable() else fitted(text, MAX_TEXT, 1)
