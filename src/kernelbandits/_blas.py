"""Direct calls of BLAS, some of which Numba replaces with loops, and the limit on its threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from scipy.linalg import blas
from threadpoolctl import ThreadpoolController

from kernelbandits._numeric import Floats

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


def solve_lower(lower: Floats, right: Floats, transposed: bool = False) -> Floats:
    """lower⁻¹ right or lower⁻ᵀ right, for C-contiguous matrices, without copying `lower`."""
    if not right.size:
        return right.copy()
    if right.size == len(right):
        return blas.dtrsv(lower.T, right.ravel(), lower=0, trans=not transposed).reshape(right.shape)  # type: ignore[no-any-return]
    return blas.dtrsm(1.0, lower.T, right.T, side=1, lower=0, trans_a=transposed).T  # type: ignore[no-any-return]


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
