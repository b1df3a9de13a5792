"""The inputs that are seen and not chosen. Any of them may be missing, and a number may lie outside its range."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from kernelbandits._checks import hint, shown
from kernelbandits._numeric import Floats
from kernelbandits.spaces.box import Box
from kernelbandits.spaces.columns import MAX_NUMBER, MISSING, Value, is_absent
from kernelbandits.spaces.parameters import Choice, Parameter, Real, takes_others
from kernelbandits.spaces.vectors import numbered, read_vector


class Context(Box):
    """A value that is missing is None, and has the code `MISSING`. A `Choice` that lists None has its own code for it.

    Every round passes through here with all of its numbers, so those that need no closer look get none.
    """

    def __init__(self, parameters: Any, what: str = "context") -> None:
        super().__init__(parameters, what)
        columns = enumerate(self.columns.items())
        self._coded = [(i, name, each) for i, (name, each) in columns if not isinstance(each, Real) or each.step]
        self._readers = [(name, each, *_plain_range(each)) for name, each in self.declared.items()]
        self._scalars = [(name, low, high) for name, _, low, high in self._readers if name not in self.vectors]
        self._scalar_places = np.array([self.inputs[name].start for name, _, _ in self._scalars], dtype=np.intp)

    @classmethod
    def for_new_study(cls, parameters: Any) -> "Context":
        """The other values that a `Choice` meets belong to one study, so it gets a copy of each such `Choice`."""
        declared = Box(parameters, "context").declared.items()
        return cls({name: Choice(each.values, True) if takes_others(each) else each for name, each in declared})

    def checked(self, context: Any) -> list[Value]:
        """The values of a user's context, one for each column."""
        if type(context) is not dict or not context.keys() <= self.declared.keys():
            context = self._folded(context)
        values: list[Value] = []
        for name, declared, low, high in self._readers:
            value = context.get(name)
            if isinstance(value, float) and low <= value <= high:
                values.append(float(value) + 0.0)
            elif isinstance(declared, Parameter):
                values.append(self.value_at(name, self.code_at(name, value)))
            else:
                values += _vector_values(name, read_vector(name, value, declared.size))
        return values

    def row(self, context: Any) -> Floats:
        """The `codes` of a user's context as an array. A vector never becomes a list on the way."""
        if type(context) is not dict or not context.keys() <= self.declared.keys():
            context = self._folded(context)
        row = np.empty(len(self.columns))
        for name, part in self.vectors.items():
            numbers = row[part] = read_vector(name, context.get(name), part.stop - part.start)
            if not math.isfinite(np.vdot(numbers, numbers)):
                row[part] = [MISSING if value is None else value for value in _vector_values(name, numbers)]
        if self._scalars:
            row[self._scalar_places] = [
                value
                if isinstance(value := context.get(name), float) and low <= value <= high
                else self.code_at(name, value)
                for name, low, high in self._scalars
            ]
        return row

    def code_at(self, name: str, value: Any) -> float:
        """The code of a user's new value in one column."""
        column = self.columns[name]
        if isinstance(column, Choice) and (position := column.position_of(value)) is not None:
            return position
        is_blank_id = isinstance(value, str) and not value and takes_others(column)  # as a sheet would read it back
        return (
            _code_of_missing(column)
            if is_blank_id or is_absent(value)
            else column.code_meant(name, value, strict=False)
        )

    def value_at(self, name: str, code: float) -> Value:
        return None if code == MISSING else self.columns[name].value(code)

    def codes(self, values: Iterable[Any], strict: bool = False) -> tuple[float, ...]:
        """Of values that have been `checked`."""
        codes = list(values)
        for i, name, column in self._coded:
            codes[i] = _code_of_missing(column) if codes[i] is None else column.code(name, codes[i], False)
        return tuple(MISSING if code is None else code for code in codes) if None in codes else tuple(codes)

    def values(self, codes: Iterable[float]) -> list[Value]:
        values: list[Any] = list(codes)
        for i, name, _ in self._coded:
            values[i] = self.value_at(name, values[i])
        return [None if value == MISSING else value for value in values] if MISSING in values else values

    def _folded(self, context: Any) -> dict[str, Any]:
        """A context that may give a vector by its numbered columns, as a row of a table does."""
        if not isinstance(context, Mapping):
            raise TypeError(f"context must be a mapping with the keys {list(self.declared)}, got {shown.repr(context)}")
        for name in context:
            if name not in self.columns and name not in self.declared:
                raise ValueError(f"context has the unknown name {name!r}; {hint(name, self.declared)}")
        folded = {name: value for name, value in context.items() if name in self.declared}
        for name, size in self.vector_sizes.items():
            if given := [context[each] for each in numbered(name, size) if each in context]:
                if name in folded:
                    raise ValueError(f"context gives {name} twice, as a whole and by its numbers")
                folded[name] = given
        return folded


def _plain_range(declared: object) -> tuple[float, float]:
    """Within which a float stands for itself."""
    if not isinstance(declared, Real) or declared.step or (declared.log and not declared.has_range):
        return math.inf, -math.inf
    return max(declared.low, -MAX_NUMBER), min(declared.high, MAX_NUMBER)


def _code_of_missing(column: Parameter) -> float:
    position = column.position_of(None) if isinstance(column, Choice) else None
    return MISSING if position is None else position


def _vector_values(name: str, numbers: Floats) -> list[Value]:
    values = cast(list[Value], (numbers + 0.0).tolist())
    if np.abs(numbers).max() <= MAX_NUMBER:
        return values
    if len(wild := np.flatnonzero(np.abs(numbers) > MAX_NUMBER)):
        place = wild.item(0)
        raise ValueError(
            f"{name} must hold finite numbers within ±{MAX_NUMBER:g}, got {values[place]} at index {place}"
        )
    return [None if is_absent(value) else value for value in values]
