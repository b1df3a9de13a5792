"""A table that has been read: its columns as cells, numbers or inferred values."""

import copy
import difflib
import math
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import filterfalse
from typing import NamedTuple

from kernelbandits._wording import advice, by_reader, named, sentences, use

from .cells import (
    ERROR_VALUES,
    Cell,
    ErrorValue,
    Float32,
    Percentage,
    Uncalculated,
    Verbatim,
    bound_in,
    filled_cells,
    fold,
)
from .errors import NotANumberError, TableError
from .layout import Layout
from .marks import Marks
from .numerals import Number, is_numeral, parse, parse_plain
from .units import Unit, is_quantity, split_unit

PERCENT_READINGS = ("fraction", "number", "implied")
_DECIMALS = {None: None, ".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
_READING = "|".join(PERCENT_READINGS)
_COLUMN_READING = re.compile(rf"(.+?)=\s*({_READING})\s*(?:,|$)")
_CODE = re.compile(r"0\d+")


class Notation(NamedTuple):
    """What is known of how a file writes numbers: its decimal mark, its separator, and what a % sign means."""

    decimal: str | None
    semicolons: bool
    percent: str | None
    percent_by_column: dict[str, str]


def percent_advice() -> str:
    number, fraction = use("percent", "number", verb="Add"), use("percent", "fraction", verb="")
    return advice("{} to read 85% as 85, or {} to read it as 0.85.", number, fraction)


def notation_of(source: str, decimal: str | None, percent: str | None) -> Notation:
    """From a user's options."""
    if decimal not in _DECIMALS:
        raise TableError(f"{source}: {named('decimal')} must be point or comma, not {decimal!r}.")
    if percent is None or percent in PERCENT_READINGS:
        return Notation(_DECIMALS[decimal], False, percent, {})
    if not percent or _COLUMN_READING.sub("", percent):
        raise TableError(
            f"{source}: {named('percent')} must be one of {', '.join(PERCENT_READINGS)}, or COLUMN=HOW with one of "
            f"those, not {percent!r}."
        )
    return Notation(_DECIMALS[decimal], False, None, dict(_COLUMN_READING.findall(percent)))


class Table:
    """Named columns of equal length. A ``row`` argument counts data rows from 0.

    Attributes:
        source: The file, and the sheet if it has sheets.
        names: Column names without padding. A column with data but no name is called ``column 3``.
        row_numbers: For each data row, its number as a spreadsheet shows it.
        header_row: The number of the row of names; None if there is none.
        notes: Sentences that say what was skipped or guessed.
        extras: What the file holds besides the table's values, in a few words each.
        percent: The user's reading of a % sign, if one was given for the whole table.
    """

    def __init__(self, source: str, layout: Layout, notation: Notation, notes: list[str], extras: list[str]) -> None:
        self.source = source
        self.header_row = layout.header_row
        self.notes = tuple(notes)
        self.extras = (*(f"row {number}" for number in layout.skipped), *extras)
        self.percent = notation.percent
        self._decimal = notation.decimal
        self._semicolons = notation.semicolons
        self._parts: dict[str, list[str]] = {}
        self._hold(layout)
        self._percent_by_column = {self.find(name): how for name, how in notation.percent_by_column.items()}

    def _hold(self, layout: Layout) -> None:
        self.names = tuple(layout.names)
        self.row_numbers = tuple(layout.row_numbers)
        self._columns = layout.columns
        self._stated_units = layout.units
        self._copies = layout.copies
        self._units: dict[int, list[Unit]] = {}
        self._marks = Marks(layout.columns, semicolons=self._semicolons)
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._exact.setdefault(name, []).append(index)
            self._folded.setdefault(fold(name), []).append(index)

    def stacked(self, columns: Sequence[str]) -> "Table":
        """With a row for each filled cell of some columns, which become the last one. Such rows share their number."""
        joined = [self._index(column) for column in columns]
        if len({unit.name for index in joined if (unit := self._stated_units[index])}) > 1:
            raise TableError(f"{self.source}: the columns {', '.join(map(repr, columns))} differ in their units.")
        rows: list[int] = []
        cells: list[Cell] = []
        repeats = {index: self._merged_repeats(index, index - 1 in joined) for index in joined}
        for row in range(len(self)):
            filled = filled_cells(self._columns[index][row] for index in joined if row not in repeats[index])
            rows += [row] * (len(filled) or 1)
            cells += filled or [None]
        return self.rearranged(rows, {tuple(columns): cells})

    def rearranged(self, rows: Sequence[int], columns: Mapping[tuple[str, ...], list[Cell]]) -> "Table":
        """With these rows, which may repeat, and with new cells for some groups of columns.

        Each group becomes one of the last columns, whose name joins theirs.
        """
        groups = [[self._index(column) for column in group] for group in columns]
        replaced = {index for group in groups for index in group}
        kept = [index for index in range(len(self.names)) if index not in replaced]
        joined = {" / ".join(self.names[index] for index in group): group for group in groups}
        sources = [*([index] for index in kept), *groups]
        are_same_rows = list(rows) == list(range(len(self)))
        table = copy.copy(self)
        table._hold(
            Layout(
                names=[*(self.names[index] for index in kept), *joined],
                columns=[*([self._columns[index][row] for row in rows] for index in kept), *columns.values()],
                row_numbers=[self.row_numbers[row] for row in rows],
                header_row=self.header_row,
                skipped=[],
                units=[self._stated_units[group[0]] for group in sources],
                copies={
                    place: self._copies.get(group[0], {})
                    for place, group in enumerate(sources)
                    if are_same_rows and len(group) == 1
                },
            )
        )
        table._parts = self._parts | {name: [self.names[index] for index in group] for name, group in joined.items()}
        return table

    def with_blank(self, name: str) -> "Table":
        """With one more column, which is blank."""
        table = copy.copy(self)
        blank: list[Cell] = [None] * len(self)
        names, columns, units = [*self.names, name], [*self._columns, blank], [*self._stated_units, None]
        table._hold(Layout(names, columns, list(self.row_numbers), self.header_row, [], units, self._copies))
        return table

    def with_cells(self, column: str, cells: Mapping[int, Cell]) -> "Table":
        """With other cells in some rows of a column."""
        table, index, columns = copy.copy(self), self._index(column), list(self._columns)
        columns[index] = [cells.get(row, cell) for row, cell in enumerate(columns[index])]
        names, numbers = list(self.names), list(self.row_numbers)
        table._hold(Layout(names, columns, numbers, self.header_row, [], self._stated_units, self._copies))
        return table

    def parts_of(self, column: str) -> list[str]:
        """The names that a column has in the file, which are several if it was joined from several."""
        return self._parts.get(self.find(column), [self.find(column)])

    def merged_repeats(self, column: str) -> set[int]:
        """The rows in which a column of results only repeats a merged cell, and so holds no result of its own.

        Raises:
            TableError: If a number is merged across different rows or columns, so that it is unclear whose it is.
        """
        return self._merged_repeats(self._index(column), follows_replicate=False)

    def _merged_repeats(self, index: int, follows_replicate: bool) -> set[int]:
        repeats = set()
        for row, is_from_above in self._copies.get(index, {}).items():
            if is_from_above:
                is_repeat = all(cells[row] in (None, cells[row - 1]) for cells in self._columns)
            else:
                is_repeat = follows_replicate
            if is_repeat:
                repeats.add(row)
            elif any(map(str.isdigit, str(self._columns[index][row]))):  # a word such as "failed" holds for each
                raise TableError(
                    f"{self.where(row, self.names[index])}: the cell is merged with that of a different "
                    f"{'row' if is_from_above else 'column'}, so it is not clear whose result it is. "
                    "Unmerge it, and write each result once."
                )
        return repeats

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
        return [_unmarked(cell) for cell in cells]

    def as_saved(self, column: str) -> list[list[Cell]]:
        """Every column of exactly this name, unchecked, and with `Verbatim` text still marked."""
        return [list(self._columns[index]) for index in self._exact[column]]

    def forms(self, column: str) -> list[Hashable]:
        """A key for each cell of a column, shared by those that are written alike."""
        keys: dict[tuple[type, Cell], int] = {}
        return [keys.setdefault((type(cell), cell), len(keys)) for cell in self._columns[self._index(column)]]

    def is_text(self, row: int, column: str) -> bool:
        """Whether the file marks a cell as text, as in ``'007``."""
        return isinstance(self._columns[self._index(column)][row], Verbatim)

    def is_empty(self, column: str) -> bool:
        """Whether every column of this name is blank."""
        return all(cell is None for index in self._exact[column] for cell in self._columns[index])

    def is_percentage(self, row: int, column: str) -> bool:
        return _is_percentage(self._columns[self._index(column)][row])

    def percent_in(self, column: str) -> str | None:
        """The user's reading of a % sign in one column, if there is one."""
        if not self._percent_by_column:
            return self.percent
        return next(filter(None, map(self._percent_by_column.get, self.parts_of(column))), None)

    def stated_unit(self, column: str) -> Unit | None:
        """The unit in a column's name, or in a row of units."""
        return self._stated_units[self._index(column)]

    def unit(self, column: str) -> Unit | None:
        """The one unit in a column's cells, if there is one and no other is stated."""
        units = self._units_in(self._index(column))
        named = self.stated_unit(column)
        return units[0] if len(units) == 1 and (named is None or named.name == units[0].name) else None

    def number(
        self, row: int, column: str, *, missing: Collection[str] = (), percent: str | None = None
    ) -> Number | None:
        """One cell as a finite number with its precision; None if blank or one of the lower-case ``missing`` words.

        The column's `unit` is left out. `percent` is a reading of the % sign to use in place of the user's.
        """
        index = self._index(column)
        cell = self._columns[index][row]
        if cell is None or str(cell).lower() in missing:
            return None
        self._check(row, column, cell)
        if isinstance(cell, str):
            text = self._without_unit(row, column, cell)
            number = self._read_with(self._decimal, index, text) if self._decimal else self._read(row, index, text)
        else:
            number = parse(repr(cell), ".")
        if number is None and is_numeral(str(cell)):
            mark = by_reader(programmer=named("decimal"), page="the decimal mark")
            raise TableError(f"{self._quote(row, column)} is not a finite number with {mark} {self._decimal!r}.")
        if number is None and (bound := bound_in(str(cell)))[0] and is_quantity(bound[1]):
            raise NotANumberError(f"{self._quote(row, column)} is a bound, which only a result may be.")
        if number is None or not math.isfinite(number.value):
            raise NotANumberError(f"{self._quote(row, column)} is not a finite number.")
        if isinstance(cell, Float32):
            number = Number(number.value, cell.DIGITS, number.decimals - number.digits + cell.DIGITS)
        return (
            number.shifted(2) if _is_percentage(cell) and (percent or self.percent_in(column)) == "number" else number
        )

    def numbers(self, column: str, *, missing: Collection[str] = (), percent: str | None = None) -> list[float | None]:
        """A column as finite floats; None where blank or one of the lower-case ``missing`` words."""
        return [None if value is None else float(value) for value in self._numeric(column, missing, percent)]

    def values(self, column: str) -> list[Cell]:
        """A column as all ints, all floats or else all text; None where blank. Codes such as ``007`` are text."""
        cells = self._columns[self._index(column)]
        if self._is_numeric(column):
            values = self._numeric(column, (), None)
            if float in map(type, values):
                return [None if value is None else float(value) for value in values]
            return list(values)
        for row, cell in enumerate(cells):
            self._check(row, column, cell)
        return [None if cell is None else str(cell) for cell in cells]

    def why_text(self, column: str) -> str | None:
        """A warning if ``values`` reads a column as text though most of its cells are numbers."""
        cells = self._columns[self._index(column)]
        if self._is_numeric(column):
            return None
        if all(map(_may_be_quantity, cells)):
            row = next(row for row in range(len(cells)) if not _may_be_bare(cells[row]))
            return f"{self._mixed_units(row, column)}, so it is text, with no order."
        texts = [row for row, cell in enumerate(cells) if not self._may_be_number(column, cell)]
        texts = [row for row in texts if not isinstance(cells[row], Verbatim)]  # which is meant to be text
        if not texts or 2 * len(texts) >= len(cells) - cells.count(None):
            return None
        return f"{self.where(texts[0], column)}: {cells[texts[0]]!r} is not a number, so the column is text."

    def _quote(self, row: int, column: str) -> str:
        return f"{self.where(row, column)}: {str(self._columns[self._index(column)][row])[:80]!r}"

    def _is_numeric(self, column: str) -> bool:
        cells = self._columns[self._index(column)]
        return all(self._may_be_number(column, cell) for _, cell in set(zip(map(type, cells), cells, strict=True)))

    def _may_be_number(self, column: str, cell: Cell) -> bool:
        return _may_be_bare(cell) or (_may_be_quantity(cell) and self.unit(column) is not None)

    def _units_in(self, index: int) -> list[Unit]:
        if index not in self._units:
            texts = dict.fromkeys(cell for cell in self._columns[index] if type(cell) is str)
            units: dict[str, Unit] = {}
            for _, unit in filter(None, map(split_unit, filterfalse(is_numeral, texts))):
                units.setdefault(unit.name, unit)
            self._units[index] = list(units.values())
        return self._units[index]

    def _without_unit(self, row: int, column: str, text: str) -> str:
        if type(text) is not str or is_numeral(text) or (quantity := split_unit(text)) is None:
            return text
        if self.unit(column) is None:
            raise TableError(f"{self._mixed_units(row, column)}. Write it in one unit.")
        return quantity[0]

    def _mixed_units(self, row: int, column: str) -> str:
        units = filter(None, [self.stated_unit(column), *self._units_in(self._index(column))])
        return f"{self.where(row, column)}: the column mixes the units {' and '.join(dict.fromkeys(map(str, units)))}"

    def _index(self, name: str) -> int:
        found = self._exact.get(name) or self._folded.get(fold(name), [])
        if len(found) > 1:
            place = self.source if self.header_row is None else f"{self.source}, row {self.header_row}"
            raise TableError(f"{place}: {len(found)} columns are named {name!r}. Rename one.")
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
                f"{self.where(row, column)}: the formula {cell and f'{cell} '}has no saved value. "
                "Open the file in a spreadsheet program, recalculate it (in LibreOffice, Ctrl+Shift+F9) and save it."
            )
        if isinstance(cell, ErrorValue) or (cell in ERROR_VALUES and not isinstance(cell, Verbatim)):
            raise NotANumberError(f"{self.where(row, column)}: the cell holds the error {cell}. Mend it or clear it.")

    def _numeric(self, column: str, missing: Collection[str], percent: str | None) -> list[int | float | None]:
        percent = percent or self.percent_in(column)
        index = self._index(column)
        cells = self._columns[index]
        quick = (self._decimal or self._marks.decimal_for(".", index)) == "."
        values: list[int | float | None] = []
        first_rows: dict[bool, int] = {}  # with a % sign, and without
        for row, cell in enumerate(cells):
            plain = quick and isinstance(cell, str) and len(cell) < 300 and cell not in missing
            value = parse_plain(str(cell)) if plain else None
            if value is None and (number := self.number(row, column, missing=missing, percent=percent)):
                value = number.value
            if value and percent is None and _is_percentage(cell) not in first_rows:
                first_rows[_is_percentage(cell)] = row
                if len(first_rows) > 1:
                    raise TableError(
                        f"{self.where(row, column)}: only some of the column has a % sign: row "
                        f"{self.row_numbers[first_rows[True]]} has, and row {self.row_numbers[first_rows[False]]} "
                        f"has not. {percent_advice()}".rstrip()
                    )
            values.append(value)
        return values

    def _read_with(self, mark: str, index: int, text: str) -> Number | None:
        """A spreadsheet with decimal commas keeps a CSV file's 1.5 as text, and saves it beside its own 1,234."""
        is_kept = mark == "," and "," not in text and self._marks.is_never_in_doubt(".", index)
        return parse(text, "." if is_kept else mark)

    def _read(self, row: int, index: int, text: str) -> Number | None:
        point, comma = parse(text, "."), parse(text, ",")
        if point is None or comma is None or point.value == comma.value:
            return point or comma
        mark = self._marks.decimal_for("," if "," in text else ".", index)
        if mark is None:
            as_point, as_comma = use("decimal", "point", verb="Use"), use("decimal", "comma", verb="")
            remedy = advice("{} to read {}, or {} to read {}.", as_point, point.value, as_comma, comma.value)
            raise TableError(sentences(f"{self.where(row, self.names[index])}: {text!r} is ambiguous.", remedy))
        return point if mark == "." else comma


def _unmarked(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return str(cell)
    return float(cell) if isinstance(cell, float) else cell


def _is_percentage(cell: Cell) -> bool:
    if isinstance(cell, str):
        return cell.endswith(("%", "％")) and is_numeral(cell)
    return isinstance(cell, Percentage)


def _may_be_bare(cell: Cell) -> bool:
    """Whether a cell is blank, or a number with no unit."""
    if isinstance(cell, str):
        return not isinstance(cell, Verbatim) and is_numeral(cell) and not _CODE.fullmatch(cell)
    return not isinstance(cell, bool)


def _may_be_quantity(cell: Cell) -> bool:
    """The same, with or without a unit."""
    return _may_be_bare(cell) or (type(cell) is str and split_unit(cell) is not None)
