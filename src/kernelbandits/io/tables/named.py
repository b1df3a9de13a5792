"""Columns from the formats that name and type their values, and so need no search for a header."""

import json
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from kernelbandits._phrases import listed

from .cells import Cell, Verbatim
from .errors import TableError
from .layout import Layout
from .units import unit_in_name

Path: TypeAlias = tuple[str, ...]
"""The name of a value, after those of the objects that it lies in."""


def cell_of(value: Any) -> Cell:
    """Text stays text, and a list is written as a vector is in a sheet. NaN is blank, as in a data frame."""
    if isinstance(value, str):
        return Verbatim(value) if value else None
    if value is None or isinstance(value, int | float):
        return value if value == value else None
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str) if value else None
    return Verbatim(value.hex() if isinstance(value, bytes) else value)


def layout_of(columns: Mapping[Path, list[Cell]], row_numbers: list[int], source: str, notes: list[str]) -> Layout:
    """A nested value has its inner name, unless some row has two of that name. It then has its path, with dots."""
    if not columns:
        raise TableError(f"{source}: the table is empty.")
    objects = {path[:depth] for path in columns for depth in range(1, len(path))}
    by_name: dict[str, list[Path]] = {}
    for path, cells in columns.items():
        if path not in objects or cells.count(None) < len(cells):  # else it is an object that is null in some rows
            by_name.setdefault(path[-1], []).append(path)
    named: list[tuple[str, list[Cell]]] = []
    for name, paths in by_name.items():
        if len(paths) == 1:
            named.append((name, columns[paths[0]]))
            continue
        filled = [(row, cell) for path in paths for row, cell in enumerate(columns[path]) if cell is not None]
        if max(Counter(row for row, _ in filled).values(), default=1) == 1:
            named.append((name, list(map(dict(filled).get, range(len(row_numbers))))))
        else:
            dotted = list(map(".".join, paths))
            named += zip(dotted, map(columns.__getitem__, paths), strict=True)
            notes.append(f"Several values are named {name!r}, so their columns are {listed(dotted)}.")
    names = [name for name, _ in named]
    return Layout(names, [cells for _, cells in named], row_numbers, None, [], list(map(unit_in_name, names)))
