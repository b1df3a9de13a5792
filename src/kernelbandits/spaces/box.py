"""A space declared as a mapping of parameters."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelbandits._checks import shown
from kernelbandits._numeric import Floats
from kernelbandits.spaces.parameters import Choice, Parameter, Real
from kernelbandits.spaces.space import Space

MAX_PARAMETERS = 100
MAX_LISTED = 20_000


def product(axes: list[Floats]) -> Floats:
    """A row for each way to take one value from every axis. The last varies fastest."""
    rows = np.empty((1, 0))
    for axis in axes:
        rows = np.column_stack([np.repeat(rows, len(axis), axis=0), np.tile(axis, len(rows))])
    return rows


def _plain_ranges(parameters: list[Parameter]) -> tuple[Floats, Floats, Floats] | None:
    """The lows, the highs and the spans, if all are continuous and linear, and so need no loop over the columns."""
    plain = [each for each in parameters if isinstance(each, Real) and not each.log and each.size == math.inf]
    if len(plain) < len(parameters):
        return None
    low, high = np.array([[each.low for each in plain], [each.high for each in plain]])
    return low, high, high - low


class Box(Space):
    """The product of some parameters. A small finite one is listed, so that every point of it can be scored."""

    columns: dict[str, Parameter]

    def __init__(self, parameters: Any, what: str = "space") -> None:
        if not isinstance(parameters, Mapping):
            kinds = "Arms(table) or a dict" if what == "space" else "a dict"
            raise TypeError(f"{what} must be {kinds} of Real, Integer and Choice, got {shown.repr(parameters)}")
        if not 1 <= len(parameters) <= MAX_PARAMETERS:
            raise ValueError(f"{what} must have 1 to {MAX_PARAMETERS} parameters, got {len(parameters)}")
        for name, parameter in parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Parameter):
                raise TypeError(
                    f"{what} must map names to Real, Integer or Choice, got {name!r}: {shown.repr(parameter)}; "
                    "wrap a table of arms in Arms(...)"
                )
        self.columns = dict(parameters)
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
        return np.column_stack([p.from_unit(places[:, i]) for i, p in enumerate(self.columns.values())])

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.from_unit(rng.random((count, len(self.columns))))

    def __repr__(self) -> str:
        return repr(self.columns)


def boxes_with(changes: Box, **spaces: Space | None) -> dict[str, Box]:
    """Those of the boxes that have any of the changed parameters, with these. A `Choice` gains the values given."""

    def changed(name: str, old: Parameter) -> Parameter:
        new = changes.columns.get(name, old)
        is_extended = new is not old and isinstance(old, Choice) and isinstance(new, Choice)
        return Choice([*old.values, *new.values]) if is_extended else new  # type: ignore[attr-defined]

    return {
        kind: Box({name: changed(name, old) for name, old in box.columns.items()})
        for kind, box in spaces.items()
        if isinstance(box, Box) and changes.columns.keys() & box.columns.keys()
    }
