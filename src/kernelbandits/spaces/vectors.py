"""Vectors, such as embeddings. Inside a space, a vector `user` of n numbers is the n columns `user_0`, `user_1`, …"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelbandits._checks import shown, whole
from kernelbandits._numeric import Floats
from kernelbandits.spaces.columns import is_absent

MAX_VECTOR = 4096
_NUMBERED = re.compile(r"[_. \-\[]?([0-9]{1,9})\]?")


@dataclass(frozen=True)
class Vector:
    """A context of `size` numbers with no range, such as an embedding. It is given as a list or an array."""

    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", whole("a Vector's size", self.size, 1, MAX_VECTOR))


def numbered(name: str, size: int) -> list[str]:
    """The names of a vector's columns."""
    return [f"{name}_{place}" for place in range(size)]


def is_vector(value: Any) -> bool:
    """Whether a value is a sequence, and no text."""
    return isinstance(value, list | tuple) or (hasattr(value, "__array__") and np.ndim(value) > 0)


def read_vector(name: str, value: Any, size: int) -> Floats:
    """A user's vector as an array, with NaN for each number that is missing."""
    if type(value) is np.ndarray and value.shape == (size,) and value.dtype.kind == "f":
        return value.astype(float, copy=False)
    if is_absent(value):
        return np.full(size, np.nan)
    numbers = _as_floats(value)
    if numbers is None or numbers.ndim != 1:
        raise TypeError(f"{name} must be a flat list or array of {size:,} numbers, got {shown.repr(value)}")
    if len(numbers) != size:
        raise ValueError(f"{name} must have {size:,} numbers, got {len(numbers):,}")
    return numbers


def read_vectors(name: str, cells: Any, size: int) -> Floats:
    """A column of vectors as a matrix."""
    if isinstance(cells, np.ndarray) and cells.shape[1:] == (size,) and (matrix := _as_floats(cells)) is not None:
        return matrix
    matrix = np.empty((len(cells), size))
    for row, cell in enumerate(cells):
        matrix[row] = read_vector(f"row {row} of {name}", cell, size)
    return matrix


def place_in(name: str, header: str) -> int | None:
    """The number in a header that is spelled as `user_0`, `user0`, `user.0`, `user 0` or `user[0]`."""
    match = _NUMBERED.fullmatch(header, len(name)) if header.startswith(name) else None
    return int(match[1]) if match else None


def numbered_among(headers: Collection[str], name: str, size: int) -> list[str]:
    """The headers of a vector's numbers in a table, in order; none if it has no such columns.

    They may count from 0 or from 1. If all are there, a column of the vector's own name is something else, as an id.
    """
    found = sorted((place, header) for header in headers if (place := place_in(name, header)) is not None)
    if [place for place, _ in found] in (list(range(size)), list(range(1, size + 1))):
        return [header for _, header in found]
    if found and name not in headers:
        raise ValueError(
            f"{name} has {size:,} numbers, so its columns must run from {name}_0 to {name}_{size - 1}, or count from "
            f"1; got {len(found):,} columns, from {found[0][1]!r} to {found[-1][1]!r}"
        )
    return []


def unfolded_table(columns: Mapping[str, Any], sizes: Mapping[str, int], own: Collection[str] = ()) -> dict[str, Any]:
    """A table in which each of some vectors has its `numbered` columns, whether it had a list column or its own.

    The `own` names are those of other inputs, which are never taken for a vector's numbers.
    """
    table = dict(columns)
    for name, size in sizes.items():
        parts = [table.pop(header) for header in numbered_among(table.keys() - (set(own) - {name}), name, size)]
        if not parts and name in table:
            parts = list(read_vectors(name, table.pop(name), size).T)
        table.update(zip(numbered(name, size), parts, strict=False))
    return table


def _as_floats(value: Any) -> Floats | None:
    """None unless it holds only numbers, or gaps. NumPy would read text as numbers."""
    try:
        array = np.ma.filled(value.astype(float), np.nan) if np.ma.isMaskedArray(value) else np.asarray(value)
        if array.dtype.kind == "O" and not any(isinstance(cell, str | bytes) for cell in array.flat):
            return np.array([np.nan if is_absent(cell) else cell for cell in array.flat], float).reshape(array.shape)
    except (TypeError, ValueError, OverflowError):
        return None
    return array.astype(float, copy=False) if array.dtype.kind in "biuf" else None
