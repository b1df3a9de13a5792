"""Trials as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelbandits import Trial
from kernelbandits._censored import to_json
from kernelbandits._phrases import to_precision
from kernelbandits.io.sheets.schema import Schema, inputs_of
from kernelbandits.io.sheets.values import to_cell
from kernelbandits.io.tables import Cell
from kernelbandits.spaces import Value
from kernelbandits.spaces.vectors import numbered
from kernelbandits.study.trials import as_exported, detail_columns, explanation_columns, note_names, reward_columns

Rows = tuple[list[str], list[list[Any]]]
"""Names and rows. A vector is one cell, until it is `spread` for a file."""


def spread(names: Sequence[str], rows: Sequence[Sequence[Any]], vectors: Mapping[str, int]) -> Rows:
    """The table with a column for each number of the `vectors`, which are given with their sizes."""
    wide = list(map(list, rows))
    headers = list(names)
    for place, name in reversed(list(enumerate(names))):
        if size := vectors.get(name):
            headers[place : place + 1] = numbered(name, size)
            for row in wide:
                row[place : place + 1] = row[place] or [None] * size
    return headers, wide


def sheet_of(schema: Schema, trials: Sequence[Trial], explain: bool = False) -> Rows:
    """What the lab fills in."""
    columns = _columns(schema, trials, schema.check, [schema.check_of(trial) for trial in trials])
    columns |= {schema.details[role]: [None] * len(trials) for role in schema.declared}
    return _rows(columns | _explanation(schema, trials) if explain else columns)


def export_of(schema: Schema, trials: Sequence[Trial], explain: bool = False) -> Rows:
    """Trials with their states, and with whichever of times, details and notes any of them has."""
    trials = list(map(as_exported, trials))
    columns = _columns(schema, trials, schema.state, [trial.state for trial in trials])
    if schema.bandit.overview().timed:
        columns[schema.time] = [trial.time for trial in trials]
    for (name, metric), cells in detail_columns(trials, schema.setup.goal.named).items():
        columns[schema.detail_header(name, metric)] = cells
    if explain:
        columns |= _explanation(schema, trials)
    for name in note_names(trials):
        columns[schema.note_header(name)] = [trial.notes.get(name) for trial in trials]
    return _rows(columns)


def allocation_of(schema: Schema, arms: Sequence[Mapping[str, Value]], shares: Sequence[float], block: Cell) -> Rows:
    """The shares to publish, with room for what came of them. Each of the `arms` includes any context."""
    blank: list[Cell] = [None] * len(arms)
    columns = _input_columns(schema, arms)
    columns[schema.share] = list(shares)
    if block is not None:
        columns[schema.details["block"]] = [block] * len(arms)
    return _rows(columns | dict.fromkeys([schema.details["n"], *schema.rewards.values()], blank))


def _columns(schema: Schema, trials: Sequence[Trial], second: str, cells: list[Cell]) -> dict[str, list[Cell]]:
    told = reward_columns(trials, list(schema.rewards))
    return {
        schema.id: [trial.id for trial in trials],
        second: cells,
        **_input_columns(schema, list(map(inputs_of, trials))),
        **{schema.rewards[metric]: list(map(to_json, cells)) for metric, cells in told.items()},
    }


def _explanation(schema: Schema, trials: Sequence[Trial]) -> dict[str, list[Cell]]:
    """The numbers are rounded, as people read them."""
    means, stds, reasons = explanation_columns(trials).values()
    rounded = [[_rounded(*pair) for pair in zip(numbers, stds, strict=True)] for numbers in (means, stds)]
    return dict(zip(schema.explanation.values(), [*rounded, reasons], strict=True))


def _rounded(value: float | None, spread: float) -> Cell:
    return None if value is None else float(to_precision(value, spread))


def _input_columns(schema: Schema, points: Sequence[Mapping[str, Value]]) -> dict[str, list[Cell]]:
    return {name: [to_cell(column, point.get(name)) for point in points] for name, column in schema.inputs.items()}


def _rows(columns: Mapping[str, list[Cell]]) -> Rows:
    return list(columns), list(map(list, zip(*columns.values(), strict=True)))
