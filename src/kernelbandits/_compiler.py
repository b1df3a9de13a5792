"""Compiles a function with the `compilable` ones that it calls. This module imports Numba, so only long jobs use it."""

import hashlib
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable

from kernelbandits import _blas, _numeric
from kernelbandits._numeric import Floats
from kernelbandits._sources import package_digest

_SOURCES = package_digest(numba.__version__, np.__version__)
_registered: set[Callable[..., Any]] = set()
_compiled: dict[tuple[str, tuple[Any, ...]], Any] = {}
_lock = threading.RLock()


def _replaces(primitive: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    def register(loop: Callable[..., Any]) -> None:
        options = {"fastmath": {"contract"}, "error_model": "numpy"}
        overload(primitive, strict=False, jit_options=options)(lambda *types: loop)

    return register


@_replaces(_blas.add_outer_and_read)
def _add_outer_and_read(matrix: Floats, factor: float, left: Floats, right: Floats, index: int) -> None:
    """In one pass over the matrix. Four rows at a time share each load and store of the vectors.

    It is a fifth slower with a loop over the four, and a third slower with a rounded bound in place of `height - 3`.
    """
    height, width = matrix.shape
    old_right = right.copy()
    right[:] = 0.0
    for i in range(0, height - 3, 4):
        rows = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        step0, step1, step2, step3 = factor * left[i], factor * left[i + 1], factor * left[i + 2], factor * left[i + 3]
        for k in range(i, i + 4):
            left[k] = matrix[k, index] + factor * left[k] * old_right[index]
        left0, left1, left2, left3 = left[i], left[i + 1], left[i + 2], left[i + 3]
        for j in range(width):
            cell0 = rows[0][j] + step0 * old_right[j]
            cell1 = rows[1][j] + step1 * old_right[j]
            cell2 = rows[2][j] + step2 * old_right[j]
            cell3 = rows[3][j] + step3 * old_right[j]
            rows[0][j], rows[1][j], rows[2][j], rows[3][j] = cell0, cell1, cell2, cell3
            right[j] += left0 * cell0 + left1 * cell1 + left2 * cell2 + left3 * cell3
    for i in range(height - height % 4, height):
        step = factor * left[i]
        weight = left[i] = matrix[i, index] + step * old_right[index]
        for j in range(width):
            matrix[i, j] += step * old_right[j]
            right[j] += weight * matrix[i, j]


@_replaces(_blas.axpy)
def _axpy(x: Floats, y: Floats, n: int, a: float) -> None:
    for i in range(n):
        y[i] += a * x[i]


@_replaces(_numeric.erfc)
def _erfc(x: Floats) -> Floats:
    values = np.empty(len(x))
    for i in range(len(x)):
        values[i] = math.erfc(x[i])
    return values


def compiled(name: str, make: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
    """The function that `make` returns, free of the GIL, and compiled once for each `name` and types of arguments.

    The types are looked up at the first call, as that is slow, so later calls must have the same ones.
    """
    dispatcher = None

    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher is None:
            types = tuple(map(numba.typeof, arguments))
            with _lock:
                if (name, types) not in _compiled:
                    _compiled[name, types] = _compile(name, make(), types)
                dispatcher = _compiled[name, types]
        answer = dispatcher(*arguments)
        assert len(dispatcher.overloads) == 1, f"{name} was called with other types"
        return answer

    return call


def _compile(name: str, function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    """Numba names its cache files after the function, so that is renamed with a digest of the sources and the types.

    Without it, Numba would miss edits to other files than the function's own. It also writes its index before the
    code, so after a failed write, or two at once, the index could lead to code for other sources or other types.
    """
    for marked in set(_numeric.COMPILABLE) - _registered:
        register_jitable(error_model="numpy", forceinline=True)(marked)
        _registered.add(marked)
    digest = hashlib.sha256(f"{_SOURCES}{types}".encode()).hexdigest()[:16]  # Windows limits the length of a path
    function.__name__ = function.__qualname__ = f"{name}_{digest}"
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # there is nowhere to write a cache
        dispatcher = jit(cache=True)
        for _ in range(2):  # the second time without the files that may have been damaged
            try:
                dispatcher.compile(types)
                return dispatcher
            except Exception:  # damaged files raise errors of many kinds, and a fault in the code is raised again below
                for file in Path(dispatcher.stats.cache_path).glob(f"*.{function.__name__}-*"):
                    with suppress(OSError):
                        file.unlink()
    return jit()
