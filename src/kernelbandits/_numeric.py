"""Array types, the mark for functions that Numba may compile, and the primitives that it replaces with loops."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas
from threadpoolctl import ThreadpoolController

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


axpy: Callable[[Floats, Floats, int, float], Any] = blas.daxpy
"""`axpy(x, y, n, a)` is y += a · x, in place, for contiguous vectors of length n."""


def add_outer(matrix: Floats, factor: float, left: Floats, right: Floats) -> None:
    """matrix += factor · left rightᵀ, in place, for a C-contiguous matrix."""
    if matrix.size:  # dgemm, because dger starts threads even on small matrices
        # By position, since keywords take longer than the work: keep matrix, transpose only `left`, and overwrite.
        blas.dgemm(1.0, right, factor * left, 1.0, matrix.T, False, True, True)


def add_outer_and_read(matrix: Floats, factor: float, left: Floats, right: Floats, index: int) -> None:
    """`add_outer`; then `left` becomes one column of the matrix, and `right` the products of that with each column."""
    if factor:
        add_outer(matrix, factor, left, right)
    left[:] = matrix[:, index]
    left.dot(matrix, right)  # the method, which skips the dispatch of `np.dot`


def erfc(x: Floats) -> Floats:
    from scipy import special

    return special.erfc(x)  # type: ignore[no-any-return]


def solve_lower(lower: Floats, right: Floats, transposed: bool = False) -> Floats:
    """lower⁻¹ right or lower⁻ᵀ right, for C-contiguous matrices, without copying `lower`."""
    if not right.size:
        return right.copy()
    if right.size == len(right):
        return blas.dtrsv(lower.T, right.ravel(), lower=0, trans=not transposed).reshape(right.shape)  # type: ignore[no-any-return]
    return blas.dtrsm(1.0, lower.T, right.T, side=1, lower=0, trans_a=transposed).T  # type: ignore[no-any-return]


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


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_limit_lock = threading.RLock()  # so that no thread mistakes another's limit for the user's setting


def _is_threaded() -> bool:
    return any((library.num_threads or 1) > 1 for library in _blas().lib_controllers)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread: on these sizes more are slower, and results would depend on their number.

    A limit may be the whole process's or one thread's, and threadpoolctl may let only the thread that set it lift it.
    So whoever sets it lifts it, and a thread that finds it set leaves it alone.
    """
    held = ExitStack()
    try:
        with _limit_lock:
            if _is_threaded():
                held.enter_context(_blas().limit())  # changes nothing, and puts the present setting back on exit
                _blas().limit(limits=1)
                if _is_threaded():  # another of the user's threads owns the setting
                    held.close()
        yield
    finally:
        with _limit_lock:
            held.close()


def or_none(number: float) -> float | None:
    return None if math.isnan(number) else number


def last_doubling(count: int, first: int) -> int:
    """The latest of 0, `first`, twice that and so on that `count` has reached. `first` is a power of two."""
    return 0 if count < first else 1 << count.bit_length() - 1
