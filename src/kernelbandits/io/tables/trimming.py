"""Rows below the header that are not data."""

import re

from .cells import MISSING, Cell, Row, Verbatim, filled_cells, fold, is_measurement
from .numerals import Number, parse
from .units import is_unit

_TOTALS = frozenset({"total", "totals", "grand total"})
_SUMMARIES = _TOTALS | {"sum", "average", "mean"}
_IN_PLACE_OF_A_UNIT = re.compile(r"\[\D.*\]|\(\D.*\)|-|units?|%")
_COLUMN_KINDS = re.compile(
    r"(meta)?data|type|input|output|parameter|factor|feature|target|objective|response"
    r"|(int|float)\d*|integer|double|real|num(ber|eric(al)?)?|str(ing)?|text|categor(y|ical)|continuous|discrete"
)
# Words that stand for a setting or a result among numbers, so that a row with one is data.
_IN_PLACE_OF_A_NUMBER = re.compile(
    r"r\.?t\.?|room.*|ambient|reflux|overnight|o/?n|off|auto|default|unlimited|max|min|low|high|control|blank"
    r"|true|false|yes|no|traces?|n\.?[dr]\.?|fail.*|pending|tbd|.*\d.*"
)
_HOLDS_UNITS = "holds units"
_MOST_EXTRA_HEADERS = 3  # other names, kinds and units
_ROWS_BELOW = 20  # that show what kind of cells a column has


def data_rows(rows: list[Row], header: list[Cell], notes: list[str]) -> tuple[list[Row], list[Cell]]:
    """The rows of data, and the cells of a row of units if there is one.

    Left out are repeats of the header, as in joined files, further rows of header, and a closing row of totals.
    """
    body = [row for row in rows if row[1] != header] if len(filled_cells(header)) > 1 else rows
    if len(body) < len(rows):
        notes.append(f"Skipped {len(rows) - len(body)} repeat(s) of the header.")
    units: list[Cell] = []
    for _ in range(_MOST_EXTRA_HEADERS):
        what = len(body) > 1 and _more_header(body[0][1], [cells for _, cells in body[1:_ROWS_BELOW]])
        if not what:
            break
        notes.append(f"Skipped row {body[0][0]}, which {what}.")
        units = body[0][1] if what == _HOLDS_UNITS else units
        body = body[1:]
    return _without_totals(body, notes), units


def stands_for_unit(text: str) -> bool:
    """Whether a cell is what a row of units would hold."""
    return is_unit(text) or _IN_PLACE_OF_A_UNIT.fullmatch(text) is not None


def _without_totals(body: list[Row], notes: list[str]) -> list[Row]:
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


def _more_header(cells: list[Cell], below: list[list[Cell]]) -> str | None:
    """What a row is, if it belongs to the header: all of it is text, and some stands above columns of numbers."""
    if not all(type(cell) is str for cell in filled_cells(cells)):
        return None
    words = {index: str(cell) for index, cell in enumerate(cells) if cell}
    kinds = len(words) > 1 and all(_COLUMN_KINDS.fullmatch(word.lower()) for word in words.values())
    if kinds:
        below = [row for row in below if any(map(is_measurement, row))]  # units may come next
    columns = {index: filled_cells([row[index] for row in below if index < len(row)]) for index in words}
    numeric = [index for index, column in columns.items() if column and all(map(is_measurement, column))]
    if all(map(stands_for_unit, words.values())):
        return _HOLDS_UNITS if len(numeric) >= min(2, len(words)) else None
    if not numeric or any(words[index] in column for index, column in columns.items()):
        return None
    over_numbers = [words[index].lower() for index in numeric]
    settings = any(word in MISSING or _IN_PLACE_OF_A_NUMBER.fullmatch(word) for word in over_numbers)
    names = len(numeric) > 1 and len(below) > 1 and not settings
    return f"is a second header ({', '.join(list(words.values())[:5])})" if kinds or names else None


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
