"""A table's column read as one of a study's inputs, and whether a cell is a changed setting or mere rounding."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median_high
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits._phrases import notice
from kernelbandits._wording import advice, term, use
from kernelbandits.io.sheets.conditions import has_conditions, inactive_in, read_in_order
from kernelbandits.io.sheets.input_scales import input_on_scale
from kernelbandits.io.sheets.precision import Precision
from kernelbandits.io.sheets.scales import known_unit
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import Kind, category, says_missing
from kernelbandits.io.sheets.vectors import headers_of, vectors_in
from kernelbandits.io.tables import Number, Table, read_table
from kernelbandits.io.tables.cells import is_moment
from kernelbandits.io.tables.units import Unit
from kernelbandits.spaces import Real, Value, Vector
from kernelbandits.spaces.columns import Categories, Column, Numbers, identity
from kernelbandits.spaces.parameters import takes_others

_DATE = re.compile(r"\d\d?[-. ]+[A-Z][a-z]{2}|[A-Z][a-z]{2}[- ]\d\d")  # what Excel makes of 1-2
_SHORTENED = re.compile(r"\d([.,]\d+)?E\+\d\d")  # and of a long id


@dataclass(frozen=True)
class Format:
    """The options that say how to read a table."""

    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    percent: str | None = None

    def read(self, path: Path, expect: Iterable[str], data: bytes | None = None) -> Table:
        table = read_table(path, **asdict(self), expect=expect, data=data)
        for note in table.notes:
            notice(f"{table.source}: {note}")
        return table


def refuse_shortened(table: Table, row: int, header: str, id: Value) -> None:
    if _SHORTENED.fullmatch(str(id)) and not table.is_text(row, header):
        raise ValueError(
            f"{table.where(row, header)}: {id!r} is an id that a spreadsheet has shortened. "
            "Save the file again with that column as text."
        )


class Field:
    """One column of a table, as one input of a study. `unit` is the study's for that input.

    With `any_case`, a cell stands for the category from which it differs only in case or padding. In the column
    of a context or of a conditional parameter, a word such as NA is a blank.
    """

    def __init__(
        self,
        table: Table,
        header: str,
        column: Column,
        unit: Unit | None,
        any_case: bool = True,
        is_context: bool = False,
    ) -> None:
        self.table, self.header, self.column, self.cells = table, header, column, table.cells(header)
        self.headers = [header]
        if is_context or column.when:
            words = {cell for cell in set(self.cells) if says_missing(column, cell)}
            self.cells = [None if cell in words else cell for cell in self.cells]
        self._forms = table.forms(header)
        self._unit = unit
        self._any_case = any_case
        self._unit_is_known = isinstance(column, Categories) or known_unit(table, header, unit)
        self._seen: dict[object, Value] = {}

    def is_blank(self, row: int) -> bool:
        """Blank, in a column where that is not itself a value."""
        return self.cells[row] is None and not self._is_category(self.value(row))

    def _is_category(self, value: Value) -> bool:
        return isinstance(self.column, Categories) and identity(value) in self.column.positions

    def value(self, row: int) -> Value:
        """The cell's value. A number that is plainly an arm's level, rounded, becomes that level."""
        key = self._forms[row]
        if key not in self._seen:
            self._seen[key] = self._read(row, self.table.is_text(row, self.header))
        return self._seen[key]

    def required(self, row: int, advice: str = "") -> Value:
        if self.is_blank(row):
            where = self.table.where(row, self.header)
            needed = f", and it needs a value when {self.column.when}" if self.column.when else ""
            raise ValueError(f"{where}: the cell is blank{needed}. Fill it in, or delete the row.{advice}")
        return self.value(row)

    def _number(self, row: int) -> Number | None:
        if self.cells[row] is None:
            return None
        if isinstance(self.column, Categories):
            return self.table.number(row, self.header)
        return input_on_scale(self.table, row, self.header, self.column, self._unit, self._unit_is_known)

    def _read(self, row: int, is_text: bool) -> Value:
        if isinstance(self.column, Categories):
            value = category(self.column, self.cells[row], is_text, lambda: self._number(row), self._any_case)
            if takes_others(self.column):
                refuse_shortened(self.table, row, self.header, value)
            elif not self._is_category(value) and (is_moment(value) or _DATE.fullmatch(str(value))):
                raise ValueError(
                    f"{self.table.where(row, self.header)}: {value!r} is none of the study's values. "
                    "If a spreadsheet turned it into a date, type it again after an apostrophe."
                )
            return value
        if (number := self._number(row)) is None:
            return None
        at = bisect_left(self._levels, number.value)
        nearest = min(self._levels[max(at - 1, 0) : at + 1], key=lambda level: abs(level - number.value), default=None)
        if nearest is not None and self._plainly_rounded(number, nearest):
            return self.column.value(nearest)
        try:
            meant: float = self.column.meant("the value", number.value)
        except ValueError as error:
            raise ValueError(f"{self.table.where(row, self.header)}: {error}.") from None
        return number.value if meant == number.value else meant

    @cached_property
    def _levels(self) -> list[float]:
        return self.column.levels.tolist() if isinstance(self.column, Numbers) else []

    def _is_level(self, value: float) -> bool:
        if isinstance(self.column, Real) and self.column.step:
            return self.column.snap(np.array([float(value)])).item() == value
        return self._levels[bisect_left(self._levels, value) :][:1] == [value]

    def _is_slight(self, value: float, exact: float) -> bool:
        """Within a hundredth of the input's range; or if it has none, of the value."""
        if isinstance(self.column, Real) and not self.column.has_range:
            return math.isclose(value, exact, rel_tol=0.01)
        with np.errstate(all="ignore"):
            return bool(abs(np.diff(self.column.unit(np.array([value, exact], dtype=float))).item()) <= 0.01)

    def _plainly_rounded(self, number: Number, exact: float) -> bool:
        if math.isclose(number.value, exact, rel_tol=1e-14):  # 0.1 + 0.2 is saved as 0.3
            return True
        return number.digits >= 3 and number.is_rounding_of(exact) and self._is_slight(number.value, exact)

    @cached_property
    def _precision(self) -> tuple[int, int]:
        """The digits and the decimals that the column usually shows."""
        numbers = [number for row in range(len(self.cells)) if (number := self._number(row))]
        return median_high(n.digits for n in numbers), median_high(n.decimals for n in numbers)

    def shows(self, row: int, exact: Value, *, asked: bool = True) -> bool:
        """Whether the cell is `exact`, perhaps rounded. Coarse rounding counts only if `exact` was `asked` of this row.

        A spreadsheet rounds a whole column, so 0.5 among cells such as 0.4713 was typed by someone.
        """
        if identity(self.value(row)) == identity(exact):
            return True
        if isinstance(self.column, Categories) or not isinstance(exact, int | float):
            return False
        number = self._number(row)
        if number is None or not number.is_rounding_of(exact) or self._is_level(number.value):
            return False
        if (plainly := self._plainly_rounded(number, exact)) or not asked:
            return plainly
        digits, decimals = self._precision
        padded = number._replace(decimals=min(decimals, number.decimals + digits - number.digits))
        return padded.is_rounding_of(exact) and (padded.decimals >= 2 or self._is_slight(number.value, exact))


class VectorField:
    """The same for a vector, in a list column or in numbered ones. `known` holds those of the arms, if it is theirs."""

    def __init__(self, table: Table, headers: list[str], column: Vector, known: Floats | None) -> None:
        self.table, self.headers, self.header, self.column = table, headers, headers[0], column
        self.cells = vectors_in(table, headers, column.size)
        self._known = known
        self._seen: dict[tuple[float, ...], list[float]] = {}

    def is_blank(self, row: int) -> bool:
        return self.cells[row] is None

    def value(self, row: int) -> Any:
        """A vector that is an arm's, rounded, becomes the arm's."""
        vector = self.cells[row]
        if self._known is None or vector is None:
            return vector
        if None in vector:
            raise ValueError(
                f"{self.table.where(row, self.header)}: {term('an arm')}'s vector needs all of its numbers."
            )
        if (key := tuple(vector)) not in self._seen:
            nearest = self._known[(self._squares - 2 * self._known @ vector).argmin()].tolist()
            self._seen[key] = nearest if self.shows(row, nearest) else vector
        return self._seen[key]

    @cached_property
    def _squares(self) -> Floats:
        assert self._known is not None
        return np.einsum("ij,ij->i", self._known, self._known)  # type: ignore[no-any-return]

    def required(self, row: int, advice: str = "") -> Any:
        if self.is_blank(row):
            where = self.table.where(row, self.header)
            raise ValueError(f"{where}: the vector is blank. Fill it in, or delete the row.{advice}")
        return self.value(row)

    @cached_property
    def _precision(self) -> Precision:
        return Precision.of(self.cells)

    def shows(self, row: int, exact: Any, *, asked: bool = True) -> bool:
        """Whether the cells hold `exact`, perhaps rounded. If it was `asked` of this row, a blank changes nothing."""
        if (vector := self.cells[row]) == exact:
            return True
        if asked and vector and exact:
            vector = [own if number is None else number for number, own in zip(vector, exact, strict=True)]
        return self._precision.is_close(vector, exact)


AnyField: TypeAlias = Field | VectorField


def fields_of(
    schema: Schema,
    table: Table,
    columns: Mapping[str, Kind],
    headers: Mapping[str, str],
    as_written: Collection[str] = (),
    fixed: Mapping[str, Value] = MappingProxyType({}),
) -> dict[str, AnyField]:
    """Those of a study's inputs that the table has. `headers` names those that it calls something else.

    In the table's columns that are named in `as_written`, the case of a category counts. The cell of a parameter that
    is inactive, by its row and the `fixed` values, is blank whatever it holds. Where the row leaves that in doubt, the
    cell stays, since the row may name a trial that settles it.
    """
    if not has_conditions(schema.space):
        return _fields_of(schema, table, columns, headers, as_written)

    def read(name: str, inactive: list[int], doubtful: list[int]) -> Callable[[int], Value]:
        nonlocal table
        if name not in columns or (header := _header_of(name, table, columns, headers)) is None:
            return lambda row: fixed[name]
        if inactive:
            table = table.with_cells(header, dict.fromkeys(inactive))
        field = Field(table, header, schema.space.columns[name], schema.unit(name), header not in as_written)
        return lambda row: fixed[name] if field.is_blank(row) else field.value(row)

    read_in_order(schema.space, len(table), read)
    return _fields_of(schema, table, columns, headers, as_written)


def _fields_of(
    schema: Schema, table: Table, columns: Mapping[str, Kind], headers: Mapping[str, str], as_written: Collection[str]
) -> dict[str, AnyField]:
    fields: dict[str, AnyField] = {}
    others = [*schema.inputs, *schema.rewards.values(), *headers.values()]
    for name, column in columns.items():
        header = headers.get(name, name)
        if isinstance(column, Vector):
            if own := headers_of(table, header, column.size, others) or (name in headers and [table.find(header)]):
                rows, part = schema.space.rows, schema.space.vectors.get(name)
                fields[name] = VectorField(table, own, column, rows[:, part] if part and rows is not None else None)
        elif found := _header_of(name, table, columns, headers):
            fields[name] = Field(
                table, found, column, schema.unit(name), found not in as_written, name in schema.contexts
            )
    return fields


def _header_of(name: str, table: Table, columns: Collection[str], headers: Mapping[str, str]) -> str | None:
    if name not in headers and name not in table:
        return None
    header = table.find(headers.get(name, name))
    is_own = header == name or name in headers or header not in columns  # T is not t, where the study has both
    return header if is_own else None


def filled_in(
    schema: Schema, fields: Mapping[str, AnyField], row: int, fixed: Mapping[str, Value], *, has_options: bool = False
) -> dict[str, Value]:
    """A row's values, with the `fixed` ones and any descriptors that it leaves out.

    Another blank is a missing value in a context, and is refused in an active parameter. The inactive are left out.
    If the command `has_options` that give the `fixed` values, the refusal names them.
    """
    given = {**fixed, **{name: field.value(row) for name, field in fields.items() if not field.is_blank(row)}}
    implied = schema.descriptors.implied(given)
    inactive = inactive_in(schema.space, given)
    for name in inactive:
        given.pop(name, None)
    for name, field in fields.items():
        if name not in given and name not in implied and name not in inactive:
            if name in schema.contexts:
                given[name] = None
                continue
            remedy = advice(
                " If all its blanks stand for one value, such as 0, {}.", use("set", f"{name}=", then="VALUE")
            )
            field.required(row, remedy * has_options)
    return implied | given
