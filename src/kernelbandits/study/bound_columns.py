"""The bounds in a frame's column of results: as objects, as text such as `>60`, or marked in a column beside it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kernelbandits._censored import Bound, from_json, on_side, side_marked, side_of
from kernelbandits._checks import shown
from kernelbandits.spaces.columns import is_absent
from kernelbandits.spaces.goal import REWARD
from kernelbandits.study.trials import bound_column


def with_bounds(columns: Mapping[str, Any], name: str, is_alone: bool) -> Any:
    """The cells of the column of this name, with each bound as a `Bound`. It `is_alone` if no other result is read."""
    cells = columns[name]
    if _has_text(cells) and any(isinstance(from_json(cell), Bound) for cell in cells):
        cells = list(map(_from_text, cells))
    is_reward = name == REWARD or (is_alone and REWARD not in columns)
    for header in (bound_column(name), *[bound_column(None)] * is_reward):
        marks = columns.get(header, ())
        if _has_text(marks) and any(map(side_marked, marks)):  # a column with no sign in it is the user's own
            return [_marked(cell, mark, header) for cell, mark in zip(cells, marks, strict=True)]
    return cells


def _has_text(cells: Any) -> bool:
    kind = getattr(getattr(cells, "dtype", None), "kind", "O")
    return kind == "U" or (kind == "O" and any(issubclass(each, str) for each in set(map(type, cells))))


def _from_text(cell: Any) -> Any:
    """One bound makes a whole column text in Polars, in Arrow and in a CSV file, its exact results too."""
    with suppress(ValueError):
        return float(cell) if isinstance(cell, str) else cell
    return from_json(cell)


def _marked(cell: Any, mark: Any, header: str) -> Any:
    side = side_marked(mark)
    if not (side or is_absent(mark) or mark in ("", "=")):
        raise ValueError(f"the column {header!r} marks bounds, so it must hold >, < or nothing, got {shown.repr(mark)}")
    if side * side_of(cell) < 0:
        raise ValueError(f"the column {header!r} has {mark!r} beside the result {cell}")
    return on_side(side, cell) if side and not isinstance(cell, Bound) else cell
