"""What tables of arms and boxes share: named columns, and the way from users' values to codes and back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._checks import hint, shown
from kernelbandits._numeric import Bools, Floats, row_keys
from kernelbandits._phrases import listed
from kernelbandits.spaces.columns import Column, Value
from kernelbandits.spaces.vectors import Vector, numbered, read_vector, unfolded_table


class Space:
    """Each column holds one number or one category.

    Attributes:
        rows: Every point's codes where the space is small enough to list, and otherwise None.
        vectors: The columns of each vector. Users see those *folded* into one list, under the vector's name.
    """

    columns: Mapping[str, Column]
    rows: Floats | None
    vectors: Mapping[str, slice]

    @property
    def vector_sizes(self) -> dict[str, int]:
        return {name: part.stop - part.start for name, part in self.vectors.items()}

    @cached_property
    def inputs(self) -> dict[str, slice]:
        """The columns of each input as users name it, in order."""
        starts = {part.start: name for name, part in self.vectors.items()}
        names, inputs, place = list(self.columns), {}, 0
        while place < len(names):
            name = starts.get(place, names[place])
            inputs[name] = self.vectors.get(name, slice(place, place + 1))
            place = inputs[name].stop
        return inputs

    @property
    def kinds(self) -> dict[str, Column | Vector]:
        """What each of the `inputs` is."""
        sizes = self.vector_sizes
        return {name: Vector(sizes[name]) if name in sizes else self.columns[name] for name in self.inputs}

    def input_of(self, column: str) -> str:
        """The name by which users know a column, which is its vector's if it has one."""
        name = column.rpartition("_")[0]
        return name if name in self.vectors and column in self.columns and column not in self.inputs else column

    def is_one_point(self, given: Any) -> bool:
        """Whether it is a mapping of values, and not of columns."""
        return isinstance(given, Mapping) and all(np.ndim(given[name]) <= (name in self.vectors) for name in given)

    def unfolded(self, point: Mapping[str, Any]) -> Mapping[str, Any]:
        """A point with a value for each column of its vectors."""
        for name, size in self.vector_sizes.items():
            if name in point:
                numbers = [None if n != n else n for n in read_vector(name, point[name], size).tolist()]
                rest = {key: value for key, value in point.items() if key != name}
                point = dict(zip(numbered(name, size), numbers, strict=True)) | rest
        return point

    def unfolded_table(self, columns: Mapping[str, Any], others: Iterable[str] = ()) -> dict[str, Any]:
        """The same for a table, whose numbered columns may be spelled in other ways. The `others` are not such."""
        return unfolded_table(columns, self.vector_sizes, [*self.inputs, *others])

    def ordered(self, point: Any, what: str) -> list[Any]:
        """A mapping's values in the order of the columns. One that has a condition may be left out, and is None."""
        if not isinstance(point, Mapping):
            raise TypeError(f"{what} must be a mapping with the keys {list(self.inputs)}, got {shown.repr(point)}")
        point = self.unfolded(point)
        for name in point:
            if name not in self.columns:
                raise ValueError(f"{what} has the unknown name {name!r}; {hint(name, self.inputs)}")
        if missing := [name for name, column in self.columns.items() if name not in point and not column.when]:
            given = set(map(self.input_of, point))
            names = dict.fromkeys(name if self.input_of(name) in given else self.input_of(name) for name in missing)
            raise ValueError(f"{what} lacks a value for {listed(list(map(repr, names)))}")
        return [point.get(name) for name in self.columns]

    def meant(self, point: Any, what: str) -> list[Any]:
        """The values of a user's new point, in order. See `Column.meant`."""
        values = self.ordered(point, what)
        return [column.meant(name, value) for (name, column), value in zip(self.columns.items(), values, strict=True)]

    def codes(self, values: Iterable[Any], strict: bool = False) -> tuple[float, ...]:
        return tuple(c.code(name, v, strict) for (name, c), v in zip(self.columns.items(), values, strict=True))

    def holds(self, codes: Iterable[float]) -> bool:
        """Whether a point lies within the declared ranges and on their steps."""
        try:
            self.codes(self.values(codes), strict=True)
        except ValueError:
            return False
        return True

    def values(self, codes: Iterable[float]) -> list[Value]:
        return [column.value(code) for column, code in zip(self.columns.values(), codes, strict=True)]

    def params(self, codes: Iterable[float]) -> dict[str, Any]:
        """A point as users see it. A vector is a list, or None if all of it is missing."""
        values = self.values(codes)
        if not self.vectors:
            return dict(zip(self.columns, values, strict=True))
        return {
            name: values[part] if name in self.vectors and set(values[part]) != {None} else values[part.start]
            for name, part in self.inputs.items()
        }

    @property
    def conditional(self) -> list[str]:
        """The names of the parameters that may be inactive."""
        return [name for name, column in self.columns.items() if column.when]

    @property
    def selectors(self) -> frozenset[str]:
        """The names of the parameters that decide whether others are active."""
        return frozenset()

    @property
    def usually_active(self) -> float:
        """The mean count of the columns that are active at a point."""
        return len(self.columns)

    def filled(self, codes: Floats) -> Floats:
        """With each inactive parameter in the middle of its range."""
        return codes

    def conditioned(self, codes: Floats) -> Floats:
        """Valid codes, from those of points that have been moved, so that other parameters may now be active."""
        return codes

    @cached_property
    def is_category(self) -> Bools:
        """For each column."""
        return np.array([bool(column.categories) for column in self.columns.values()])

    def unit(self, codes: Floats) -> Floats:
        return np.column_stack([column.unit(codes[:, i]) for i, column in enumerate(self.columns.values())])

    def unit_or_code(self, codes: Floats) -> Floats:
        """As `unit`, but a category keeps its code."""
        scaled = codes.copy()
        for i, column in enumerate(self.columns.values()):
            if not column.categories:
                scaled[:, i] = column.unit(codes[:, i])
        return scaled

    def off_centre(self, codes: Floats) -> Floats:
        """For each point, from 0 in the middle of every range to 1 in a corner. Categories have no middle."""
        offsets = 2 * self.unit(codes)[:, ~self.is_category] - 1
        return (offsets**2).sum(axis=1) / max(offsets.shape[1], 1)  # type: ignore[no-any-return]

    @cached_property
    def _row_numbers(self) -> dict[bytes, int]:
        assert self.rows is not None
        keys = row_keys(self.rows[::-1]).tolist()
        return dict(zip(keys, range(len(keys) - 1, -1, -1), strict=True))

    def find(self, codes: Sequence[float] | Floats) -> int:
        """The first row with these codes, or -1."""
        return -1 if self.rows is None else self._row_numbers.get(np.array(codes, dtype=float).tobytes(), -1)
