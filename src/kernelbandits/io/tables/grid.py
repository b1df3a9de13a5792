"""What every format of workbook gives for a sheet, and the cell for a stored value."""

import datetime
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from .cells import Cell, Percentage, Row, Verbatim, trim, unguarded

_LITERALS = re.compile(r'"[^"]*"|[\\_*].')  # in a number format, a % among these does not multiply by 100
_ENDS_IN_ZERO = re.compile(r"\d+[.,]\d+0")
TEXT_FORMAT = "@"


class Merge(NamedTuple):
    """Cells that are shown as one. Rows have the file's numbers, and columns count from 0."""

    rows: range
    columns: range


class Grid(NamedTuple):
    """The rows that are not empty, the merged cells, and the numbers of the hidden rows."""

    rows: list[Row]
    merges: Sequence[Merge] = ()
    hidden: Sequence[range] = ()


def cell_from(value: object, number_format: str = "") -> Cell:
    """The cell for a workbook's value. Dates become text, as a text file would have them.

    Whole sheets are often formatted as Text, so a numeral in that format is marked as text only if it would lose a
    digit as a number, as the version 3.10 would.
    """
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return Percentage(value) if _shows_percent(number_format) else value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if (guarded := unguarded(str(value))) is not None:  # as a CSV file has it that was saved as a workbook
        return guarded
    text = trim(str(value))
    return Verbatim(text) if number_format == TEXT_FORMAT and _ENDS_IN_ZERO.fullmatch(text) else text or None


def whole_if_exact(number: float) -> int | float:
    """For the formats that store every number as a float."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def keep_apart(rows: list[Row]) -> None:
    """Mark as text the strings that a column has both with and without trailing zeros, such as 3.1 and 3.10."""
    padded = {
        (index, cell)
        for _, cells in rows
        for index, cell in enumerate(cells)
        if type(cell) is str and _ENDS_IN_ZERO.fullmatch(cell)
    }
    shortened = {(index, cell.rstrip("0")) for index, cell in padded}
    for _, cells in rows if padded else ():
        for index, cell in enumerate(cells):
            if type(cell) is str and (index, cell) in shortened:
                cells[index] = Verbatim(cell)


@lru_cache(maxsize=256)
def _shows_percent(number_format: str) -> bool:
    return "%" in _LITERALS.sub("", number_format)
