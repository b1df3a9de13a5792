"""Find the table among a file's rows: its header, its columns, and what is not data."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import NamedTuple

from kernelbandits._phrases import listed

from .cells import Cell, Row, Verbatim, filled_cells, fold, is_measurement
from .errors import TableError
from .grid import Grid
from .merging import Copies, fill, header_tiers, headings, joined_header, merged_values
from .trimming import data_rows
from .units import Unit, unit_from, unit_in_name

SEARCH_ROWS = 100
_ROWS_NAMED = 30  # in one note
_NO_NAME = re.compile(r"(Unnamed: \d+)?")


class Layout(NamedTuple):
    """The header and the data that were found in a grid of cells."""

    names: list[str]
    columns: list[list[Cell]]
    row_numbers: list[int]
    header_row: int | None
    skipped: list[int]
    """The numbers of the rows that are neither the header nor data."""
    units: list[Unit | None]
    """The unit that each column's name, or a row of units, gives it."""
    copies: Mapping[int, Copies] = {}
    """By column, the cells that were filled in from a merged cell."""


def count_matches(cells: Sequence[Cell], expect: Sequence[str]) -> int:
    """How many of the expected names are among these cells."""
    return len({fold(str(cell)) for cell in cells if cell is not None} & set(map(fold, expect))) if expect else 0


def arrange(
    grid: Grid, source: str, expect: Sequence[str], notes: list[str], *, need_header: bool, delimited: bool
) -> Layout:
    """Split rows that are not empty into names and columns, noting what is left out."""
    rows = grid.rows
    if merged := merged_values(rows, grid.merges, source):
        rows = [row for row in rows if filled_cells(row[1])]
    if not rows:
        raise TableError(f"{source}: the table is empty.")
    start = _find_start([cells for _, cells in rows[:SEARCH_ROWS]], expect)
    number, header = rows[start]
    named = count_matches(header, expect) > 0 or not all(map(is_measurement, filled_cells(header)))
    tiers = header_tiers(rows, start, merged, expect) if named and merged else range(start, start + 1)
    if tiers.start:
        notes.append(f"Skipped {tiers.start} row(s) of text above row {rows[tiers.start][0]}.")
    unit_cells: list[Cell] = []
    if named:
        body, unit_cells = data_rows(rows[tiers.stop :], header, notes)
        if merged:
            header, unit_tier = joined_header(rows[tiers.start : tiers.stop], merged, expect)
            unit_cells = unit_cells or unit_tier
        if titles := headings(body, header, merged):
            notes.append(f"Skipped the heading merged across the table in {_rows_named(sorted(titles))}.")
            body = [row for row in body if row[0] not in titles]
    elif need_header:
        raise TableError(f"{source}, row {number}: expected column names but found data. Add a row of names above it.")
    else:
        body, header = rows[start:], [None] * len(header)
    if named and body and all(len(cells) == len(header) + 1 for _, cells in body) and _counts_rows(body):
        header = [None, *header]  # R's write.table gives its row names no header cell
    if delimited:
        _check_widths(body, len(header), source)
    names: list[str] = []
    columns: dict[int, list[Cell]] = {}
    units: list[Unit | None] = []
    for index in range(max([len(header), *(len(cells) for _, cells in body)])):
        column = [cells[index] if index < len(cells) else None for _, cells in body]
        name = _name(header[index] if index < len(header) else None)
        only_widens = bool(merged) and names[-1:] == [name]  # the column before it, under one merged name
        if (not name or only_widens) and column.count(None) == len(column):
            continue
        if named and not name and not columns and _is_index(column):
            notes.append(f"Left out column {index + 1}, an index with no name.")
            continue
        names.append(name or f"column {index + 1}")
        columns[index] = column
        units.append(unit_in_name(name) or unit_from(unit_cells[index] if index < len(unit_cells) else None))
    numbers = [row for row, _ in body]
    skipped = sorted({row for row, _ in rows} - {number, *numbers}) if len(rows) > len(body) + named else []
    copies = dict(enumerate(fill(columns, numbers, merged).values()))
    hidden = (numbers[bisect_left(numbers, span.start) : bisect_left(numbers, span.stop)] for span in grid.hidden)
    if unseen := sorted(row for rows in hidden for row in rows):
        notes.append(f"Hidden or filtered out, but read like the others: {_rows_named(unseen)}.")
    return Layout(names, list(columns.values()), numbers, number if named else None, skipped, units, copies)


def _rows_named(numbers: list[int]) -> str:
    return f"row{'s' if len(numbers) > 1 else ''} {listed(numbers, _ROWS_NAMED)}"


def _name(cell: Cell) -> str:
    if isinstance(cell, Verbatim):
        return str(cell)
    name = "" if cell is None else " ".join(str(cell).split())
    return "" if _NO_NAME.fullmatch(name) else name


def _find_start(head: list[list[Cell]], expect: Sequence[str]) -> int:
    """The row with the most expected names; failing that, the first that is as wide as the data."""
    filled = [filled_cells(cells) for cells in head]
    matches = [count_matches(cells, expect) for cells in head]
    if most := max(matches):
        best = [index for index, count in enumerate(matches) if count == most]
        return max(best, key=lambda index: (not any(map(is_measurement, filled[index])), len(filled[index])))
    width = median_high(map(len, filled[len(filled) // 2 :]))
    remarks = [str(cells[0]).startswith("# ") for cells in filled]
    first = next(index for index, cells in enumerate(filled) if len(cells) >= width)
    while first + 1 < len(head) and remarks[first] and not _has_data(filled[first + 1]):
        first += 1
    # A header is narrower than its data where columns have no name; data is narrower where cells are blank.
    for index in range(first, -1, -1):
        if 2 * len(filled[index]) < width or (index < first and len(filled[index]) == 1 and head[index][0]):
            break
        if not _has_data(filled[index]):
            return index - 1 if index and _names_all_but_index(head[index - 1], head[index]) else index
    while first and all(map(is_measurement, filled[first - 1])) and _has_data(filled[first]):
        first -= 1
    if first and len(head[first - 1]) > 1 and len(filled[first - 1]) >= width - 1 and _has_data(filled[first]):
        return first - 1
    return first


def _has_data(cells: list[Cell]) -> bool:
    return any(map(is_measurement, cells))


def _names_all_but_index(upper: list[Cell], lower: list[Cell]) -> bool:
    return len(upper) == len(lower) > 1 and upper[0] is None and None not in upper[1:]


def _check_widths(body: list[Row], width: int, source: str) -> None:
    for number, cells in body:
        if len(cells) > width and (extra := filled_cells(cells[width:])):
            raise TableError(
                f"{source}, row {number}, column {cells.index(extra[0], width) + 1}: {extra[0]!r} lies beyond the "
                f"table's {width} columns. Put quotes around a cell that holds the separator, or name the column."
            )


def _counts_rows(body: list[Row]) -> bool:
    return body[0][1][-1] is not None and all(cells[0] == str(count) for count, (_, cells) in enumerate(body, 1))


def _is_index(column: list[Cell]) -> bool:
    return all(str(cell).isdecimal() for cell in column)
