"""A user's own times × sensors table."""

import re

import numpy as np

from kernelbandits.io.tables import MISSING, Table
from kernelbandits.io.tables.cells import is_moment

from .sensor_repair import Floats

_TIME_NAME = re.compile(
    r"(#\s*)?((date|time|datetime|timestamp|epoch|index|step|(second|minute|hour|day)s?)([ _]?(stamp|time|utc|m?s))?)"
    r"(\s*[(\[].*)?",
    re.I,
)
_NO_READING = MISSING | {"inf", "-inf", "#div/0!", "#value!"}


def read_matrix(table: Table, notes: list[str]) -> tuple[Floats, list[str]]:
    """The readings (NaN where missing) and the sensors' names, without columns of times or text."""
    notes.extend(table.notes)
    names = []
    for index, name in enumerate(table.names):
        if _is_label(table, name, first=index == 0):
            notes.append(f"Left out {name!r}, which holds times or text.")
        else:
            names.append(name)
    columns = [table.numbers(name, missing=_NO_READING) for name in names]
    readings = np.array(columns, dtype=np.float64).reshape(len(names), len(table)).T
    if table.header_row is not None:
        return readings, names
    if _starts_with_ids(readings):
        notes.append("Took the first row, of increasing whole numbers, for the sensors' names.")
        return readings[1:], [f"{value:.0f}" for value in readings[0]]
    return readings, [f"sensor {number}" for number in range(1, len(names) + 1)]


def _is_label(table: Table, name: str, *, first: bool) -> bool:
    cells = [cell for cell in table.cells(name) if cell is not None and str(cell).lower() not in _NO_READING]
    if _TIME_NAME.fullmatch(name) or (first and name.lower() == "t") or 2 * sum(map(is_moment, cells)) > len(cells):
        return True
    if cells and all(isinstance(cell, str) and re.match(r"(\d+[-/. ]*)?[^\W\d]{3}|\D*$", cell) for cell in cells):
        return True
    if not first or len(cells) < 3 or not name.startswith("column "):
        return False
    # With no name to go by, only a clock rises in steps this even.
    steps = np.diff(np.array(table.numbers(name, missing=_NO_READING), dtype=np.float64))
    steps = steps[~np.isnan(steps)]
    return len(steps) > 1 and bool((steps > 0).all() and np.isclose(steps, np.median(steps), rtol=0.05).mean() > 0.8)


def _starts_with_ids(readings: Floats) -> bool:
    if min(readings.shape) < 3:
        return False
    top, rest = readings[0], readings[1:]
    if not ((top % 1 == 0).all() and (np.diff(top) > 0).all()):
        return False
    counts = top[0] in (0, 1) and (np.diff(top) == 1).all()
    return bool(counts or (rest % 1 > 0).any(axis=1).all())
