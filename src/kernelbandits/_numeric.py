"""Array types, the mark for functions that Numba may compile, and helpers that need only NumPy."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
F = TypeVar("F", bound=Callable[..., Any])

COMPILABLE: list[Callable[..., Any]] = []

CATEGORY_SQUARE = 2.0  # the squared distance between two categories, as it would be one-hot


def compilable(function: F) -> F:
    """Mark a function as written in Numba's subset of NumPy. It stays plain Python, and Numba is not imported."""
    COMPILABLE.append(function)
    return function


def erfc(x: Floats) -> Floats:
    from scipy import special

    return special.erfc(x)  # type: ignore[no-any-return]


def aligned(matrix: Floats) -> Floats:
    """A copy that starts on a cache line, so that vector loads and stores do not straddle two."""
    buffer = np.empty(matrix.size + 8)
    start = -buffer.ctypes.data % 64 // 8
    copy = buffer[start : start + matrix.size].reshape(matrix.shape)
    copy[:] = matrix
    return copy


def column_norms(matrix: Floats) -> Floats:
    """The squared length of each column."""
    return np.einsum("ij,ij->j", matrix, matrix)  # type: ignore[no-any-return]


def firsts_and_inverse(keys: Ints) -> tuple[Ints, Ints]:
    """The index and the inverse that `np.unique` would give. The inverse may be `keys` itself."""
    if not len(keys) or keys.min() < 0 or (highest := keys.max()) >= len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    first = np.full(highest + 1, len(keys))  # small keys need no sort
    np.minimum.at(first, keys, np.arange(len(keys)))
    is_used = first < len(keys)
    return (first, keys) if is_used.all() else (first[is_used], (is_used.cumsum() - 1).take(keys))


def unique_ids(ids: Ints) -> Ints:
    """`np.unique` of numbers that count from 0, without a sort."""
    return np.flatnonzero(np.bincount(ids))


def spaced(count: int, most: int) -> Ints:
    """At `most` so many of the positions up to `count`, evenly spaced."""
    return np.arange(count) if count <= most else np.linspace(0, count - 1, most).astype(np.int64)


def stable_order(keys: Ints) -> Ints:
    """A stable `argsort` of keys that are not negative. NumPy has a radix sort for the smallest types."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def row_keys(X: Floats) -> Any:
    """Each row as one value, whose `item` is the row's bytes."""
    return np.ascontiguousarray(X).view(f"V{8 * X.shape[1]}").ravel()


def or_none(number: float) -> float | None:
    return None if math.isnan(number) else number


def last_doubling(count: int, first: int) -> int:
    """The latest of 0, `first`, twice that and so on that `count` has reached. `first` is a power of two."""
    return 0 if count < first else 1 << count.bit_length() - 1
