"""A space declared as a mapping of parameters."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._checks import shown
from kernelbandits._numeric import Floats
from kernelbandits.spaces.parameters import Choice, Parameter, Real
from kernelbandits.spaces.space import Space
from kernelbandits.spaces.vectors import Vector, numbered

MAX_PARAMETERS = 100
MAX_COLUMNS = 10_000  # with each number of a vector
MAX_LISTED = 20_000

Declared: TypeAlias = Parameter | Vector


def product(axes: list[Floats]) -> Floats:
    """A row for each way to take one value from every axis. The last varies fastest."""
    rows = np.empty((1, 0))
    for axis in axes:
        rows = np.column_stack([np.repeat(rows, len(axis), axis=0), np.tile(axis, len(rows))])
    return rows


def _plain_ranges(parameters: list[Parameter]) -> tuple[Floats, Floats, Floats] | None:
    """The lows, the highs and the spans, if all are continuous and linear, and so need no loop over the columns."""
    plain = [each for each in parameters if isinstance(each, Real) and not each.log and each.size == math.inf]
    if len(plain) < len(parameters) or any(each.is_open for each in plain):
        return None
    low, high = np.array([[each.low for each in plain], [each.high for each in plain]])
    return low, high, high - low


class Box(Space):
    """The product of some parameters. A small finite one is listed, so that every point of it can be scored.

    Attributes:
        declared: The parameters as they were given. `columns` has a `Real` for each number of a `Vector`.
    """

    columns: dict[str, Parameter]

    def __init__(self, parameters: Any, what: str = "space") -> None:
        if not isinstance(parameters, Mapping):
            kinds = "Arms(table) or a dict" if what == "space" else "a dict"
            raise TypeError(f"{what} must be {kinds} of Real, Integer and Choice, got {shown.repr(parameters)}")
        if not 1 <= len(parameters) <= MAX_PARAMETERS:
            raise ValueError(f"{what} must have 1 to {MAX_PARAMETERS} parameters, got {len(parameters)}")
        for name, parameter in parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Parameter | Vector):
                raise TypeError(
                    f"{what} must map names to Real, Integer or Choice, got {name!r}: {shown.repr(parameter)}; "
                    "wrap a table of arms in Arms(...)"
                )
        self.declared: dict[str, Declared] = dict(parameters)
        self.columns, self.vectors = _columns_of(self.declared, what)
        self.size = math.prod(float(parameter.size) for parameter in self.columns.values())
        self._plain = _plain_ranges(list(self.columns.values()))
        self.rows = product([each.grid() for each in self.columns.values()]) if self.size <= MAX_LISTED else None

    def unit(self, codes: Floats) -> Floats:
        if self._plain is None:
            return super().unit(codes)
        low, _, span = self._plain
        return (codes - low) / span

    def unit_or_code(self, codes: Floats) -> Floats:
        return super().unit_or_code(codes) if self._plain is None else self.unit(codes)

    def from_unit(self, places: Floats) -> Floats:
        if self._plain is not None:
            low, high, span = self._plain
            return np.where(places >= 1, high, np.minimum(low + span * places, high))
        columns = list(self.columns.values())  # those of a vector are alike
        parts = (part if name in self.vectors else part.start for name, part in self.inputs.items())
        firsts = (columns[part.start] for part in self.inputs.values())
        return np.column_stack([first.from_unit(places[:, part]) for first, part in zip(firsts, parts, strict=True)])

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.from_unit(rng.random((count, len(self.columns))))

    def __repr__(self) -> str:
        return repr(self.declared)


def _columns_of(declared: Mapping[str, Declared], what: str) -> tuple[dict[str, Parameter], dict[str, slice]]:
    columns: dict[str, Parameter] = {}
    vectors = {}
    for name, parameter in declared.items():
        if isinstance(parameter, Parameter):
            columns[name] = parameter
            continue
        vectors[name] = slice(len(columns), len(columns) + parameter.size)
        if vectors[name].stop > MAX_COLUMNS:
            raise ValueError(f"{what} is limited to {MAX_COLUMNS:,} numbers, in all its vectors together")
        own = dict.fromkeys(numbered(name, parameter.size), Real())
        if taken := [each for each in own if each in declared]:
            raise ValueError(f"{taken[0]!r} names both an input and a number of the vector {name!r}; rename one")
        columns |= own
    return columns, vectors


def boxes_with(changes: Box, **spaces: Space | None) -> dict[str, Box]:
    """Those of the boxes that have any of the changed parameters, with these. A `Choice` gains the values given."""

    def changed(name: str, old: Declared) -> Declared:
        new = changes.declared.get(name, old)
        return old.extended(new) if new is not old and isinstance(old, Choice) and isinstance(new, Choice) else new

    return {
        kind: type(box)({name: changed(name, old) for name, old in box.declared.items()})
        for kind, box in spaces.items()
        if isinstance(box, Box) and changes.columns.keys() & box.columns.keys()
    }
