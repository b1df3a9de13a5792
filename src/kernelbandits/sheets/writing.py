"""Trials as tables."""

from collections.abc import Sequence

from kernelbandits import Trial
from kernelbandits.sheets.schema import Schema, inputs_of
from kernelbandits.sheets.values import to_cell
from kernelbandits.tables import Cell

Rows = tuple[list[str], list[list[Cell]]]


def sheet_of(schema: Schema, trials: Sequence[Trial]) -> Rows:
    """What the lab fills in."""
    return _rows(schema, trials, schema.check, [schema.check_of(trial) for trial in trials])


def export_of(schema: Schema, trials: Sequence[Trial]) -> Rows:
    """Trials with their states, and with their times if the user has given times."""
    names, rows = _rows(schema, trials, schema.state, [trial.state for trial in trials])
    if not schema.bandit.overview().timed:
        return names, rows
    return [*names, schema.time], [[*row, trial.time] for row, trial in zip(rows, trials, strict=True)]


def _rows(schema: Schema, trials: Sequence[Trial], second: str, cells: Sequence[Cell]) -> Rows:
    columns = schema.inputs
    rows: list[list[Cell]] = [
        [trial.id, cell, *(to_cell(columns[name], value) for name, value in inputs_of(trial).items()), trial.reward]
        for trial, cell in zip(trials, cells, strict=True)
    ]
    return [schema.id, second, *columns, schema.reward], rows
