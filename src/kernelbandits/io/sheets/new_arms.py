"""New arms: values that may be misspelt, rows that give only some settings, and points that the study has already."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats, row_keys
from kernelbandits._phrases import listed
from kernelbandits.io.sheets.fields import Field, fields_of
from kernelbandits.io.sheets.input_scales import check_input
from kernelbandits.io.sheets.scales import MOST_A_FRACTION
from kernelbandits.io.sheets.schema import Schema, point_of
from kernelbandits.io.sheets.values import Kind
from kernelbandits.io.tables import Table
from kernelbandits.io.tables.cells import fold, one_unicode_form
from kernelbandits.io.tables.numerals import is_numeral
from kernelbandits.io.tables.units import PERCENT
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.columns import Categories, Numbers, identity
from kernelbandits.study.transaction import Transaction

Point = dict[str, Any]

MAX_ADDED = 100_000  # combinations at once; each is looked up among the arms while other writers wait
_COMPARED = 100_000  # pairs of a new and a known value that are searched for typing errors


def split_known(schema: Schema, transaction: Transaction, points: Iterable[Point]) -> tuple[list[Point], list[int]]:
    """The points that are no arms yet, and the indices of those that are. Each comes once."""
    columns = schema.bandit.overview().space.columns  # with what others have added since the schema was made
    known = {name: column.positions for name, column in columns.items() if isinstance(column, Categories)}
    new: dict[Hashable, Point] = {}
    arms: dict[int, None] = {}
    for point in points:
        # To locate a new category would widen the whole space, once for each point.
        if any(identity(point[name]) not in positions for name, positions in known.items()):
            new[point_of(point)] = point
        elif isinstance(where := transaction.locate(point, "a new arm", outside=True), int):
            arms[where] = None
        else:
            new[repr(where)] = point
    return list(new.values()), list(arms)


def add_new(schema: Schema, transaction: Transaction, points: Iterable[Point]) -> list[int]:
    """Add the points that are no arms yet. Gives the indices of the new arms."""
    new, _ = split_known(schema, transaction, points)
    return transaction.add_arms(new) if new else []


def settings_in(schema: Schema, table: Table, kinds: Mapping[str, Kind], *, may_be_new: bool = False) -> list[Point]:
    """The filled cells of each row, for those of some inputs that the table has.

    If categories `may_be_new`, their case counts, so `CO` is not taken for the study's `Co`.
    """
    rows: list[Point] = [{} for _ in range(len(table))]
    for name, field in fields_of(schema, table, kinds, {}, table.names if may_be_new else ()).items():
        filled = [row for row in range(len(table)) if not field.is_blank(row)]
        values = [field.value(row) for row in filled]
        check_input(field.table, field.header, name, field.column, schema.scale(name), schema.bandit.trials)
        if may_be_new and isinstance(field, Field) and isinstance(field.column, Categories):
            values = one_unicode_form(values)
            if _holds_numbers(field.column):
                values = [_as_number(field, row, value) for row, value in zip(filled, values, strict=True)]
        if may_be_new and isinstance(field, Field) and schema.unit(name) == PERCENT:
            _refuse_bare_percentages(field, filled)
        for row, value in zip(filled, values, strict=True):
            rows[row][name] = value
    return rows


def _refuse_bare_percentages(field: Field, rows: Iterable[int]) -> None:
    """Beside arms of 5% and 10%, a new 20 would be 2,000%."""
    table, column = field.table, field.column
    if isinstance(column, Numbers):
        for row in rows:
            value = field.value(row)
            is_large = isinstance(value, int | float) and abs(value) > max(MOST_A_FRACTION, *map(abs, column.ends))
            if is_large and not table.is_percentage(row, field.header):
                raise ValueError(
                    f"{table.where(row, field.header)}: the other values have a % sign, so write {value}%."
                )


def _holds_numbers(column: Categories) -> bool:
    return any(type(value) in (int, float) for value in column.values)


def _as_number(field: Field, row: int, value: Value) -> Value:
    """Beside the categories 16 and 32, a new 64 is a number too."""
    assert isinstance(field.column, Categories)
    is_new_numeral = isinstance(value, str) and identity(value) not in field.column.positions and is_numeral(value)
    number = field.table.number(row, field.header) if is_new_numeral else None
    return number.value if number else value


def new_values(column: Categories, values: Iterable[Value]) -> list[Value]:
    """Each once."""
    return list({identity(value): value for value in values if identity(value) not in column.positions}.values())


def lookalikes(column: Categories, values: Iterable[Value]) -> Iterator[tuple[str, Value]]:
    """Each new category that is spelt nearly as a known one is, or differs from another new one in case or spacing."""

    def plain(value: Value) -> str:
        return fold(str(value)).replace(" ", "")

    spellings = {plain(value): value for value in column.values}
    for place, value in enumerate(each for each in new_values(column, values) if isinstance(each, str)):
        meant = spellings.setdefault(plain(value), value)
        if meant == value and not is_numeral(value) and place * len(column.values) < _COMPARED:
            meant = column.mistyped(value) or value
        if meant != value:
            yield value, meant


def with_descriptors(arms: Arms, given: Point) -> Point:
    """Some settings, with what follows from the names among them. A new name must bring its own descriptors."""
    descriptors = arms.descriptors
    implied = descriptors.implied(given)
    for name, value in given.items():
        if unknown := [each for each in descriptors.of(name) if each not in given and each not in implied]:
            raise ValueError(f"“{value}” is a new {name}, so give its {listed(unknown)} too.")
        for each, own in descriptors.implied({name: value}).items():
            if each in descriptors.evident(name) and given.get(each, own) != own:
                raise ValueError(f"The {each} of “{value}” is {own}, not {given[each]}. Leave it blank to use that.")
    point = implied | given
    for name in (name for name in arms.inputs if name not in point):
        if dependent := [each for each in descriptors.of(name) if each in point]:
            raise ValueError(f"The {dependent[0]} belongs to a {name}, so give the {name} too.")
    return point


def combined(arms: Arms, retired: Collection[int], rows: Sequence[Point]) -> list[Point]:
    """Each row with each combination of its lacking settings that the arms on offer have."""
    offered = np.delete(arms.rows, list(retired), axis=0) if len(retired) < len(arms) else arms.rows
    others: dict[frozenset[str], list[Point]] = {}
    points: list[Point] = []
    for row in rows:
        if (given := frozenset(row)) not in others:
            others[given] = _combinations(arms, offered, [name for name in arms.inputs if name not in given])
        if len(points) + len(others[given]) > MAX_ADDED:
            raise ValueError(f"At most {MAX_ADDED:,} candidates can be added at once. Add them in parts.")
        points += [other | row for other in others[given]]
    return points


def _combinations(arms: Arms, rows: Floats, names: list[str]) -> list[Point]:
    """The distinct values of some inputs together, in the order of the rows."""
    if not names:
        return [{}]
    _, firsts = np.unique(row_keys(np.hstack([rows[:, arms.inputs[name]] for name in names])), return_index=True)
    points = map(arms.params, rows[np.sort(firsts)[: MAX_ADDED + 1]].tolist())
    return [{name: point[name] for name in names} for point in points]
