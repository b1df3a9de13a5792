"""Columns of a table of arms that a name determines, as a ligand does its cone angle."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces.columns import Categories, Numbers, identity, plain_cell
from kernelbandits.spaces.space import Space


class _Determined(NamedTuple):
    """What one column of names determines. `first` holds each name's first row."""

    columns: list[str]
    first: dict[float, int]


class Descriptors:
    """An input is a descriptor of a column of names if it varies, but never between two arms of one name.

    Inputs are named as users name them, so a vector is one. Whole numbers are names for a vector that has no others.
    """

    def __init__(self, space: Space | None = None) -> None:
        self._columns = space.columns if space else {}
        self._inputs = space.inputs if space else {}
        self._vectors = space.vectors if space else {}
        self._rows: Floats = space.rows if space and space.rows is not None else np.empty((0, 0))
        self._found: dict[str, _Determined] = {}

    def of(self, name: str) -> list[str]:
        """The inputs that this column determines."""
        return self._determined(name).columns

    def of_any(self, names: Iterable[str]) -> set[str]:
        return {descriptor for name in names for descriptor in self.of(name)}

    def lacking(self, wanted: Iterable[str], present: Collection[str], *, others: bool) -> list[str]:
        """The `wanted` inputs that a table neither has nor may leave out.

        If it has `others` too, one of them may be a wanted one misspelt, so only evident descriptors are excused.
        """
        absent = [name for name in wanted if name not in present]
        excused = {each for name in present for each in (self.evident if others else self.of)(name)} if absent else ()
        return [name for name in absent if name not in excused]

    def evident(self, name: str) -> list[str]:
        """All of a column's descriptors if its names repeat, and otherwise the vectors, which nobody sets by hand.

        A name that is in a single row determines everything in any table.
        """
        repeats = 2 * len(self._determined(name).first) <= len(self._rows)
        return [each for each in self.of(name) if repeats or each in self._vectors]

    def implied(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The descriptors of those of the values that are names of arms."""
        implied: dict[str, Any] = {}
        for name, value in values.items():
            if self.of(name) and (row := self._first_row(name, value)) is not None:
                for descriptor in self.of(name):
                    codes = self._rows[row, self._inputs[descriptor]].tolist()
                    is_vector = descriptor in self._vectors
                    implied[descriptor] = codes if is_vector else self._columns[descriptor].value(codes[0])
        return implied

    def following(self, changes: Mapping[str, Any], given: Iterable[str]) -> dict[str, Any]:
        """The descriptors that change along with some names, less those `given`. A new name must give its own."""
        implied = self.implied(changes)
        wanted = self.of_any(changes) - set(given)
        for name, value in changes.items():
            if unknown := [each for each in self.of(name) if each in wanted and each not in implied]:
                raise ValueError(f"no arm has the {name} {value!r}, so give its {', '.join(unknown)} too")
        return {descriptor: value for descriptor, value in implied.items() if descriptor in wanted}

    def _first_row(self, name: str, value: Any) -> int | None:
        column = self._columns[name]
        if isinstance(column, Categories):
            return self._determined(name).first.get(column.positions.get(identity(plain_cell(name, value)), -1))
        return self._determined(name).first.get(column.code(name, value, strict=False))

    def _determined(self, name: str) -> _Determined:
        if name not in self._found:
            column = self._columns.get(name)
            if isinstance(column, Categories):
                self._found[name] = self._search(name, self._inputs)
            elif self._vectors and isinstance(column, Numbers) and column.integer:
                named = self.of_any(each for each in self._inputs if isinstance(self._columns.get(each), Categories))
                self._found[name] = self._search(name, [each for each in self._vectors if each not in named])
            else:
                return _Determined([], {})
        return self._found[name]

    def _search(self, name: str, among: Iterable[str]) -> _Determined:
        names = self._rows[:, self._inputs[name].start]
        distinct, first, which = np.unique(names, return_index=True, return_inverse=True)
        columns = []
        for other in among:
            codes = self._rows[:, self._inputs[other]]
            if other != name and (codes != codes[0]).any() and (codes == codes[first][which]).all():
                columns.append(other)
        return _Determined(columns, dict(zip(distinct.tolist(), first.tolist(), strict=True)))


NO_DESCRIPTORS = Descriptors()
