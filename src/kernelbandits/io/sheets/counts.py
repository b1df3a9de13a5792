"""Columns of counts that group their thousands."""

import re
from collections.abc import Iterable

from kernelbandits.io.tables import Cell, Table
from kernelbandits.io.tables.numerals import parse

_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def with_counts_ungrouped(table: Table, headers: Iterable[str]) -> Table:
    """Read 12,450 and 12.450 in columns of counts as 12450, since a count cannot be 12.45.

    A column is left as it is if it may be whole numbers with three decimals, as with 12.000 and 3.000, or if another
    of the table's cells has the same mark before decimals.
    """
    columns: dict[tuple[str, ...], list[Cell]] = {}
    for header in headers:
        cells = table.as_saved(header)[0]
        grouped = {
            cell: match[1] for cell in set(cells) if isinstance(cell, str) and (match := _GROUPED.fullmatch(cell))
        }
        marks = set(grouped.values())
        may_be_decimals = all(cell is None or (cell in grouped and str(cell).endswith("000")) for cell in cells)
        if len(marks) == 1 and not may_be_decimals and not _marks_decimals(table, mark := marks.pop()):
            columns[header,] = [str(cell).replace(mark, "") if cell in grouped else cell for cell in cells]
    return table.rearranged(range(len(table)), columns) if columns else table


def _marks_decimals(table: Table, mark: str) -> bool:
    """Whether some cell, such as 0,5, can be read only with this as its decimal mark."""
    other = "," if mark == "." else "."
    cells = {cell for name in table.names for column in table.as_saved(name) for cell in column}
    return any(
        isinstance(cell, str) and mark in cell and parse(cell, mark) and not parse(cell, other) for cell in cells
    )
