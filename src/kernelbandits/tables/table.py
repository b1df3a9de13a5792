"""A table that has been read: its columns as cells, numbers or inferred values."""

import difflib
import math
import re
from collections.abc import Collection

from .cells import ERROR_VALUES, Cell, Uncalculated, Verbatim, fold
from .errors import TableError
from .layout import Layout
from .marks import Marks
from .numerals import Number, is_numeral, parse, parse_plain

_CODE = re.compile(r"0\d+")


class Table:
    """Named columns of equal length. A ``row`` argument counts data rows from 0.

    Attributes:
        source: The file, and the sheet if it has sheets.
        names: Column names without padding. A column with data but no name is called ``column 3``.
        row_numbers: For each data row, its number as a spreadsheet shows it.
        header_row: The number of the row of names; None if there is none.
        notes: Sentences that say what was skipped or guessed.
    """

    def __init__(self, source: str, layout: Layout, notes: list[str], decimal: str | None, *, semicolons: bool) -> None:
        self.source = source
        self.names = tuple(layout.names)
        self.row_numbers = tuple(layout.row_numbers)
        self.header_row = layout.header_row
        self.notes = tuple(notes)
        self._columns = layout.columns
        self._decimal = decimal
        self._marks = Marks(layout.columns, semicolons=semicolons)
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._exact.setdefault(name, []).append(index)
            self._folded.setdefault(fold(name), []).append(index)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._folded

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name, ignoring case, padding and Unicode form."""
        return self.names[self._index(name)]

    def where(self, row: int | None = None, column: str | None = None) -> str:
        """The start of a message, such as ``log.csv, row 7, column 'Yield'``."""
        place = self.source if row is None else f"{self.source}, row {self.row_numbers[row]}"
        return place if column is None else f"{place}, column {self.find(column) if column in self else column!r}"

    def cells(self, column: str) -> list[Cell]:
        """A column as the file has it, without padding. Blank cells are None."""
        cells = self._columns[self._index(column)]
        for row, cell in enumerate(cells):
            if isinstance(cell, Uncalculated):
                self._check(row, column, cell)
        return [str(cell) if isinstance(cell, str) else cell for cell in cells]

    def is_text(self, row: int, column: str) -> bool:
        """Whether the file marks a cell as text, as in ``'007``."""
        return isinstance(self._columns[self._index(column)][row], Verbatim)

    def number(self, row: int, column: str, *, missing: Collection[str] = ()) -> Number | None:
        """One cell as a finite number with its precision; None if blank or one of the lower-case ``missing`` words."""
        index = self._index(column)
        cell = self._columns[index][row]
        if cell is None or str(cell).lower() in missing:
            return None
        self._check(row, column, cell)
        if isinstance(cell, str):
            number = parse(cell, self._decimal) if self._decimal else self._read(row, index, cell)
        else:
            number = parse(repr(cell), ".")
        if number is None or not math.isfinite(number.value):
            hint = f" with --decimal {self._decimal!r}" if number is None and is_numeral(str(cell)) else ""
            raise TableError(f"{self.where(row, column)}: {str(cell)[:80]!r} is not a finite number{hint}.")
        return number

    def numbers(self, column: str, *, missing: Collection[str] = ()) -> list[float | None]:
        """A column as finite floats; None where blank or one of the lower-case ``missing`` words."""
        return [None if value is None else float(value) for value in self._numeric(column, missing)]

    def values(self, column: str) -> list[Cell]:
        """A column as all ints, all floats or else all text; None where blank. Codes such as ``007`` are text."""
        cells = self._columns[self._index(column)]
        if all(map(_may_be_number, cells)):
            values = self._numeric(column, ())
            if float in map(type, values):
                return [None if value is None else float(value) for value in values]
            return list(values)
        for row, cell in enumerate(cells):
            self._check(row, column, cell)
        return [None if cell is None else str(cell) for cell in cells]

    def why_text(self, column: str) -> str | None:
        """A warning if ``values`` reads a column as text though most of its cells are numbers."""
        cells = self._columns[self._index(column)]
        texts = [row for row, cell in enumerate(cells) if not _may_be_number(cell)]
        if not texts or 2 * len(texts) >= len(cells) - cells.count(None):
            return None
        return f"{self.where(texts[0], column)}: {cells[texts[0]]!r} is not a number, so the column was read as text."

    def _index(self, name: str) -> int:
        found = self._exact.get(name) or self._folded.get(fold(name), [])
        if len(found) > 1:
            raise TableError(
                f"{self.source}, row {self.header_row}: {len(found)} columns are named {name!r}. Rename one."
            )
        if not found:
            close = difflib.get_close_matches(fold(name), self._folded, n=1)
            close = close or [other for other in self._folded if other.startswith(fold(name))]
            hint = f" Did you mean {self.names[self._folded[close[0]][0]]!r}?" if close else ""
            listed = ", ".join(map(repr, self.names[:30])) + (", …" if len(self.names) > 30 else "")
            raise TableError(f"{self.source}: there is no column {name!r}.{hint} The columns are {listed}.")
        return found[0]

    def _check(self, row: int, column: str, cell: Cell) -> None:
        if isinstance(cell, Uncalculated):
            raise TableError(
                f"{self.where(row, column)}: the formula {cell} has no saved value. "
                "Open the file in a spreadsheet program and save it again."
            )
        if cell in ERROR_VALUES and not isinstance(cell, Verbatim):
            raise TableError(f"{self.where(row, column)}: the cell holds the error {cell}. Mend it or leave it blank.")

    def _numeric(self, column: str, missing: Collection[str]) -> list[int | float | None]:
        index = self._index(column)
        cells = self._columns[index]
        quick = (self._decimal or self._marks.decimal_for(".", index)) == "."
        values: list[int | float | None] = []
        percentages = set()
        for row, cell in enumerate(cells):
            value = parse_plain(cell) if quick and isinstance(cell, str) and len(cell) < 300 else None
            if value is None and (number := self.number(row, column, missing=missing)):
                value = number.value
            if value:
                percentages.add(isinstance(cell, str) and cell.endswith("%"))
                if len(percentages) > 1:
                    raise TableError(f"{self.where(row, column)}: only some of the column has a % sign. Use one form.")
            values.append(value)
        return values

    def _read(self, row: int, index: int, text: str) -> Number | None:
        point, comma = parse(text, "."), parse(text, ",")
        if point is None or comma is None or point.value == comma.value:
            return point or comma
        mark = self._marks.decimal_for("," if "," in text else ".", index)
        if mark is None:
            raise TableError(
                f"{self.where(row, self.names[index])}: {text!r} is ambiguous. "
                f"Use --decimal point to read {point.value}, or --decimal comma to read {comma.value}."
            )
        return point if mark == "." else comma


def _may_be_number(cell: Cell) -> bool:
    if isinstance(cell, str):
        return not isinstance(cell, Verbatim) and is_numeral(cell) and not _CODE.fullmatch(cell)
    return not isinstance(cell, bool)
