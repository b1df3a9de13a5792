"""A space declared as a mapping of parameters."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._checks import shown
from kernelbandits._numeric import Floats, row_keys
from kernelbandits.spaces.columns import MISSING, Value, is_absent
from kernelbandits.spaces.conditions import Conditions
from kernelbandits.spaces.parameters import Choice, Parameter, Real
from kernelbandits.spaces.space import Space
from kernelbandits.spaces.vectors import Vector, numbered

MAX_PARAMETERS = 100
MAX_COLUMNS = 10_000  # with each number of a vector
MAX_LISTED = 20_000
TYPICAL_POINTS = 256  # at which the active parameters are counted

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
        conditions: Those of the parameters; None if all are always active.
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
        self.conditions = None
        if conditional := self.conditional:
            if what == "context":
                raise ValueError(
                    f"{conditional[0]} is a context, and takes no when=; leave it out where it has no value"
                )
            self._plain, self.conditions = None, Conditions(self.columns)
            if self.rows is not None:
                rows = self.conditioned(self.rows)
                self.rows = rows[np.sort(np.unique(row_keys(rows), return_index=True)[1])]
                self.size = len(self.rows)

    def meant(self, point: Any, what: str) -> list[Any]:
        """A value that is given for an inactive parameter is dropped unread."""
        if not self.conditions:
            return super().meant(point, what)
        values, codes = self.ordered(point, what), np.full(len(self.columns), MISSING)
        for name, i in self.conditions.order:
            column = self.columns[name]
            if not self.conditions.is_active(name, codes):
                values[i] = None
                continue
            if column.when and is_absent(values[i]) and None not in getattr(column, "values", ()):
                raise ValueError(f"{what} lacks a value for {name!r}, which it needs when {column.when}")
            values[i] = column.meant(name, values[i])
            codes[i] = column.code(name, values[i], strict=False)
        return values

    def codes(self, values: Iterable[Any], strict: bool = False) -> tuple[float, ...]:
        if not self.conditions:
            return super().codes(values, strict)
        values, codes = list(values), np.full(len(self.columns), MISSING)
        for name, i in self.conditions.order:
            if self.conditions.is_active(name, codes):
                codes[i] = self.columns[name].code(name, values[i], strict)
        return tuple(codes.tolist())

    def values(self, codes: Iterable[float]) -> list[Value]:
        """That of an inactive parameter is None."""
        pairs = zip(self.columns.values(), codes, strict=True)
        return [None if code == MISSING else column.value(code) for column, code in pairs]

    def params(self, codes: Iterable[float]) -> dict[str, Any]:
        if not self.conditions:
            return super().params(codes)
        pairs = zip(self.columns.items(), codes, strict=True)
        return {name: column.value(code) for (name, column), code in pairs if code != MISSING}

    @property
    def selectors(self) -> frozenset[str]:
        return self.conditions.selectors if self.conditions else frozenset()

    def off_centre(self, codes: Floats) -> Floats:
        if not self.conditions:
            return super().off_centre(codes)
        counts = (codes != MISSING) & ~self.is_category
        squares = np.square(2 * self.unit(codes) - 1).sum(axis=1, where=counts)
        return squares / np.maximum(counts.sum(axis=1), 1)  # type: ignore[no-any-return]

    @cached_property
    def usually_active(self) -> float:
        if not self.conditions:
            return len(self.columns)
        return float((self.sample(TYPICAL_POINTS, np.random.default_rng(0)) != MISSING).sum(axis=1).mean())

    def filled(self, codes: Floats) -> Floats:
        return self.conditions.filled(codes) if self.conditions else codes

    def conditioned(self, codes: Floats) -> Floats:
        return self.conditions.applied(codes) if self.conditions else codes

    def unit(self, codes: Floats) -> Floats:
        if self._plain is None:
            return super().unit(self.filled(codes))
        low, _, span = self._plain
        return (codes - low) / span

    def unit_or_code(self, codes: Floats) -> Floats:
        """An inactive number is ½, and an inactive category is one more, with the next code."""
        if not self.conditions:
            return super().unit_or_code(codes) if self._plain is None else self.unit(codes)
        inactive = [each.categories or 0.5 for each in self.columns.values()]
        return np.where(codes == MISSING, inactive, super().unit_or_code(self.filled(codes)))

    def from_unit(self, places: Floats) -> Floats:
        if self._plain is not None:
            low, high, span = self._plain
            return np.where(places >= 1, high, np.minimum(low + span * places, high))
        columns = list(self.columns.values())  # those of a vector are alike
        parts = (part if name in self.vectors else part.start for name, part in self.inputs.items())
        firsts = (columns[part.start] for part in self.inputs.values())
        codes = [first.from_unit(places[:, part]) for first, part in zip(firsts, parts, strict=True)]
        return self.conditioned(np.column_stack(codes))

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
    """Those of the boxes that have any of the changed parameters, with these.

    A `Choice` gains the values given, and every parameter keeps its condition.
    """

    def changed(name: str, old: Declared) -> Declared:
        new = changes.declared.get(name, old)
        if new is old or isinstance(old, Vector) or isinstance(new, Vector):
            return new
        return old.extended(new) if isinstance(old, Choice) and isinstance(new, Choice) else new.under(old.when)

    return {
        kind: type(box)({name: changed(name, old) for name, old in box.declared.items()})
        for kind, box in spaces.items()
        if isinstance(box, Box) and changes.columns.keys() & box.columns.keys()
    }
