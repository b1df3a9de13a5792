"""Rows below the header that are not data."""

import re

from .cells import Cell, Row, Verbatim, filled_cells, fold, is_measurement
from .numerals import Number, parse

_TOTALS = frozenset({"total", "totals", "grand total"})
_SUMMARIES = _TOTALS | {"sum", "average", "mean"}
_UNIT = re.compile(
    r"\[\D.*\]|\(\D.*\)|-|units?|%|(wt|mol|vol) ?%|°[CFK]|deg ?[CF]?|[CK]|eq(uiv)?\.?|rpm|ppm|psi|lux|h|min"
    r"|[kMcmµμun]?(m|g|s|[lL]|M|mol|A|V|W|J|N|Pa|Hz|bar)[23²³]?(/\w+)?"
)


def data_rows(rows: list[Row], header: list[Cell], notes: list[str]) -> list[Row]:
    """Leave out repeats of the header, as in joined files, a row of units, and a closing row of totals."""
    body = [row for row in rows if row[1] != header] if len(filled_cells(header)) > 1 else rows
    if len(body) < len(rows):
        notes.append(f"Skipped {len(rows) - len(body)} repeat(s) of the header.")
    if len(body) > 1 and _are_units(body[0][1], [cells for _, cells in body[1:20]]):
        notes.append(f"Skipped row {body[0][0]}, which holds units.")
        body = body[1:]
    if len(body) > 1:
        number, cells = body[-1]
        index = next(index for index, cell in enumerate(cells) if cell is not None)
        label = fold(str(cells[index])).rstrip(":")
        if label in _SUMMARIES and not isinstance(cells[index], Verbatim):
            above = filled_cells([row[index] for _, row in body[:-1] if index < len(row)])
            if label in _TOTALS and len(body) > 2 and (all(map(is_measurement, above)) or _adds_up(body)):
                notes.append(f"Skipped row {number}, which is labelled {cells[index]!r}.")
                return body[:-1]
            notes.append(f"Row {number} is labelled {cells[index]!r} and was read as data; delete it if it is not.")
    return body


def _are_units(cells: list[Cell], below: list[list[Cell]]) -> bool:
    """Whether every cell is a unit, and several stand above columns of numbers."""
    if not all(type(cell) is str and _UNIT.fullmatch(cell) for cell in filled_cells(cells)):
        return False
    columns = [[row[index] for row in below if index < len(row)] for index, cell in enumerate(cells) if cell]
    numeric = sum(all(map(is_measurement, column)) for column in map(filled_cells, columns) if column)
    return numeric >= min(2, len(columns))


def _adds_up(body: list[Row]) -> bool:
    """Whether every number in the last row is the sum of those above it."""
    checks = []
    for index, cell in enumerate(body[-1][1]):
        if total := _number(cell):
            above = (_number(cells[index]) for _, cells in body[:-1] if index < len(cells))
            checks.append(total.is_rounding_of(sum(number.value for number in above if number)))
    return bool(checks) and all(checks)


def _number(cell: Cell) -> Number | None:
    return parse(str(cell), ".") or parse(str(cell), ",")
