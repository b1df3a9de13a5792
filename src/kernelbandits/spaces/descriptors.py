"""Columns of a table of arms that a name determines, as a ligand does its cone angle."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces.columns import Categories, Column, Value, identity, plain_cell


class _Determined(NamedTuple):
    """What one column of names determines. `first` holds each name's first row."""

    columns: list[str]
    first: dict[int, int]


class Descriptors:
    """A column is a descriptor of a column of names if it varies, but never between two arms of one name."""

    def __init__(self, columns: Mapping[str, Column], rows: Floats) -> None:
        self._columns = columns
        self._rows = rows
        self._places = {name: place for place, name in enumerate(columns)}
        self._found: dict[str, _Determined] = {}

    def of(self, name: str) -> list[str]:
        """The columns that this one determines."""
        return self._determined(name).columns

    def of_any(self, names: Iterable[str]) -> set[str]:
        return {descriptor for name in names for descriptor in self.of(name)}

    def lacking(self, wanted: Iterable[str], present: Collection[str], *, others: bool) -> list[str]:
        """The `wanted` columns that a table neither has nor may leave out.

        If it has `others` too, one of them may be a wanted one misspelt, so only evident descriptors are excused.
        """
        absent = [name for name in wanted if name not in present]
        excused = self.of_any(filter(self.are_evident, present) if others else present) if absent else set()
        return [name for name in absent if name not in excused]

    def are_evident(self, name: str) -> bool:
        """Whether a column has descriptors and its names repeat. A name in a single row determines it in any table."""
        return bool(self.of(name)) and 2 * len(self._determined(name).first) <= len(self._rows)

    def implied(self, values: Mapping[str, Any]) -> dict[str, Value]:
        """The descriptors of those of the values that are names of arms."""
        implied = {}
        for name, value in values.items():
            if self.of(name) and (row := self._first_row(name, value)) is not None:
                for descriptor in self.of(name):
                    code = float(self._rows[row, self._places[descriptor]])
                    implied[descriptor] = self._columns[descriptor].value(code)
        return implied

    def following(self, changes: Mapping[str, Any], given: Iterable[str]) -> dict[str, Value]:
        """The descriptors that change along with some names, less those `given`. A new name must give its own."""
        implied = self.implied(changes)
        wanted = self.of_any(changes) - set(given)
        for name, value in changes.items():
            if unknown := [each for each in self.of(name) if each in wanted and each not in implied]:
                raise ValueError(f"no arm has the {name} {value!r}, so give its {', '.join(unknown)} too")
        return {descriptor: value for descriptor, value in implied.items() if descriptor in wanted}

    def _first_row(self, name: str, value: Any) -> int | None:
        column = self._columns[name]
        assert isinstance(column, Categories)
        return self._determined(name).first.get(column.positions.get(identity(plain_cell(name, value)), -1))

    def _determined(self, name: str) -> _Determined:
        if not isinstance(self._columns.get(name), Categories):
            return _Determined([], {})
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> _Determined:
        names: Ints = self._rows[:, self._places[name]].astype(np.int64)
        distinct, first, which = np.unique(names, return_index=True, return_inverse=True)
        columns = []
        for other, place in self._places.items():
            codes = self._rows[:, place]
            if other != name and (codes != codes[0]).any() and (codes == codes[first][which]).all():
                columns.append(other)
        return _Determined(columns, dict(zip(distinct.tolist(), first.tolist(), strict=True)))


NO_DESCRIPTORS = Descriptors({}, np.empty((0, 0)))
