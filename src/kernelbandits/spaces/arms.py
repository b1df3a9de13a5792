"""A finite space: one arm per row of a table."""

import copy
import datetime
from collections.abc import Collection, Mapping, Sized
from typing import Any

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._checks import finite_array, shown
from kernelbandits._numeric import Floats
from kernelbandits.spaces.columns import Categories, Column, Numbers, identity, plain_cell
from kernelbandits.spaces.descriptors import Descriptors
from kernelbandits.spaces.frames import Labels, index_digest, is_index, named_columns
from kernelbandits.spaces.space import Space
from kernelbandits.spaces.vectors import Vector, is_vector, numbered, read_vectors

MAX_ARMS = 1_000_000
MAX_CELLS = 50_000_000


class Arms(Space):
    """A finite list of choices, one per row. `len(arms)` counts them and `arms[i]` gives one's parameters.

    Args:
        table: An (N, d) array, whose columns are named `x0`, `x1`, …; a mapping of columns; a list of mappings;
            or a pandas or Polars frame. A column that holds anything but numbers is a set of categories, and so is
            an unordered pandas `Categorical`. A column of lists or arrays is a vector, such as an embedding.
            Arms are numbered by position, whatever the frame's index.
    """

    rows: Floats

    def __init__(self, table: Any) -> None:
        cells = _columns_of(table)
        count = len(next(iter(cells.values()), ()))
        _check_size(count, len(cells))
        cells, self.vectors = _with_vectors_unfolded(cells)
        read = {name: _read(name, column) for name, column in cells.items()}
        self.columns = {name: column for name, (column, _) in read.items()}
        self.rows = np.column_stack([codes for _, codes in read.values()])
        self.rows.flags.writeable = False
        self._index_digest: int | None = table._index_digest if isinstance(table, Arms) else index_digest(table)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, arm: int) -> dict[str, Any]:
        return self.params(self.rows[arm].tolist())

    def __repr__(self) -> str:
        return f"Arms({len(self):,} rows of {shown.repr(list(self.inputs))})"

    def table(self) -> dict[str, list[Any]]:
        """The arms as a mapping of columns."""
        table = {}
        for name, part in self.inputs.items():
            if column := self.columns.get(name):
                values = map(column.value, self.rows[:, part.start].tolist())
                table[name] = (Labels if column.categories else list)(values)
            else:
                table[name] = self.rows[:, part].tolist()
        return table

    @cached_property
    def descriptors(self) -> Descriptors:
        return Descriptors(self)

    def _check_positions(self, chosen: Any, what: str) -> None:
        """Refuse a pandas Index or mask that may mean other rows by its labels than it does by position."""
        if is_index(chosen) and self._index_digest is not None:
            raise ValueError(
                f"{what} is a pandas Index, but the arms came from a frame whose labels are not its rows' positions, "
                "as after sorting or filtering; pass a mask over that frame, such as frame['price'] < 20"
            )
        if is_index(getattr(chosen, "index", None)) and np.asarray(chosen).dtype == bool:
            digest = index_digest(chosen)
            shuffled = digest is not None and set(chosen.index) == set(range(len(self)))
            if digest != self._index_digest and (shuffled or self._index_digest is not None):
                raise ValueError(
                    f"{what} is a mask whose index is not that of the frame the arms came from; take it from that "
                    "frame, or if its rows are in the arms' order, add .to_numpy()"
                )

    def _with_categories(self, table: Mapping[str, Any]) -> "Arms":
        """The same arms, able to encode the categories of `table` too; `self` if none is new."""
        grown = {}
        for name, column in self.columns.items():
            if isinstance(column, Categories):
                values = {identity(value): value for value in (plain_cell(name, cell) for cell in table[name])}
                if new := [value for key, value in values.items() if key not in column.positions]:
                    grown[name] = Categories([*column.values, *new])
        if not grown:
            return self
        arms = copy.copy(self)
        arms.columns = {**self.columns, **grown}
        return arms

    def _all_meant(self, table: Any, what: str) -> dict[str, Any]:
        """The columns of a user's table of points, with any descriptors that it leaves out. See `Column.meant`."""
        cells = self.unfolded_table(_columns_of(table, list(self.columns)))
        _check_size(len(next(iter(cells.values()), ())), len(cells))
        if len(cells) < len(self.columns):
            points = (self._completed(dict(zip(cells, row, strict=True))) for row in zip(*cells.values(), strict=True))
            rows = [self.ordered(point, what) for point in points]
            cells = dict(zip(self.columns, zip(*rows, strict=True), strict=True))
        ordered = zip(self.columns.items(), self.ordered(cells, what), strict=True)
        return {name: column.all_meant(name, values) for (name, column), values in ordered}

    def _completed(self, point: Mapping[str, Any]) -> Mapping[str, Any]:
        """The point, unfolded, with any descriptors that it leaves out."""
        point = self.unfolded(point)
        return point if len(point) >= len(self.columns) else {**self.unfolded(self.descriptors.implied(point)), **point}

    def _lacking(self, columns: Collection[str], *, others: bool) -> list[str]:
        """`Descriptors.lacking` for a table that has been unfolded."""
        return self.descriptors.lacking(self.inputs, set(map(self.input_of, columns)), others=others)

    def _extended(self, table: Any) -> "Arms":
        """These arms followed by the rows of `table`."""
        cells = self.unfolded_table(_columns_of(table, list(self.columns)))
        ordered = self.ordered(cells, "the table of new arms")
        _check_size(len(ordered[0]), len(ordered))
        _check_size(len(self) + len(ordered[0]), len(ordered))
        wider = self._with_categories(cells)
        return wider._with_rows(np.vstack([self.rows, [wider.codes(row) for row in zip(*ordered, strict=True)]]))

    def _with_rows(self, rows: Floats) -> "Arms":
        """Other arms, given their codes in these columns."""
        arms = Arms.__new__(Arms)
        arms._index_digest = self._index_digest
        arms.vectors = self.vectors
        arms.rows = rows
        arms.rows.flags.writeable = False
        arms.columns = {
            name: Numbers(arms.rows[:, i], column.integer) if isinstance(column, Numbers) else column
            for i, (name, column) in enumerate(self.columns.items())
        }
        return arms


def _check_size(rows: int, columns: int) -> None:
    if not rows or not columns:
        raise ValueError(f"arms need at least one row and one column, got {rows} rows of {columns} columns")
    if rows > MAX_ARMS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"arms are limited to {MAX_ARMS:,} rows and {MAX_CELLS:,} cells, got {rows:,} rows of {columns:,} "
            "columns; declare a dict of parameters instead"
        )


def _columns_of(table: Any, names: list[str] | None = None) -> dict[str, Any]:
    if isinstance(table, Arms):
        return table.table()
    if (named := named_columns(table, "the table of arms")) is not None:
        return named
    if isinstance(table, Sized) and not isinstance(table, np.ndarray):
        _check_size(len(table), 1)
    array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if array.ndim not in (1, 2):
        raise ValueError(f"arms must be an (N, d) array, a mapping of columns or a frame, got shape {array.shape}")
    array = array[:, None] if array.ndim == 1 else array
    _check_size(*array.shape)
    names = names if names and len(names) == array.shape[1] else [f"x{i}" for i in range(array.shape[1])]
    return dict(zip(names, array.T, strict=True))


def _with_vectors_unfolded(cells: dict[str, Any]) -> tuple[dict[str, Any], dict[str, slice]]:
    """The columns, with one for each number of a vector; and the columns of each vector."""
    columns: dict[str, Any] = {}
    vectors = {}
    for name, column in cells.items():
        if not is_vector(column[0]):
            columns[name] = column
            continue
        size = Vector(len(column[0])).size
        vectors[name] = slice(len(columns), len(columns) + size)
        _check_size(len(column), vectors[name].stop)
        own = dict(zip(numbered(name, size), read_vectors(name, column, size).T, strict=True))
        if taken := [each for each in own if each in cells]:
            raise ValueError(f"{taken[0]!r} names both a column and a number of the vector {name!r}; rename one")
        columns |= own
    return columns, vectors


def _read(name: str, cells: Any) -> tuple[Column, Floats]:
    """A column's kind and codes."""
    what = f"column {name!r} of the arms"
    if isinstance(cells[0], datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        raise TypeError(f"{what} holds dates or durations; convert it to numbers")
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
        integer = cells.dtype.kind != "f"
    else:
        labelled = isinstance(cells, Labels)
        cells = [plain_cell(f"row {row} of {what}", cell) for row, cell in enumerate(cells)]
        kinds = set(map(type, cells))
        if not labelled and type(None) in kinds and kinds & {int, float} and not kinds & {str, bool}:
            raise ValueError(f"{what} has no value in row {cells.index(None)}; give a finite number or drop the row")
        if labelled or not kinds <= {int, float}:
            column = Categories(list({identity(cell): cell for cell in cells}.values()))
            return column, np.array([column.positions[identity(cell)] for cell in cells], dtype=float)
        integer = kinds == {int}
    codes = finite_array(what, cells, 1) + 0.0
    if integer and np.abs(codes).max() >= 2**53:
        raise ValueError(f"{what} holds whole numbers past 2**53, which floats cannot tell apart; make them text")
    return Numbers(codes, integer), codes
