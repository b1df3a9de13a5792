"""Compiles functions marked `compilable`. Importing this module imports Numba, so only long jobs do."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import overload, register_jitable

from kernelbandits import _numeric
from kernelbandits._numeric import Floats
from kernelbandits._sources import package_digest

_DIGEST = package_digest(numba.__version__, np.__version__)[:16]  # short, since Windows limits the length of a path
_registered: set[Callable[..., Any]] = set()
_compiled: dict[str, Any] = {}
_lock = threading.RLock()


def _replaces(primitive: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    def register(loop: Callable[..., Any]) -> None:
        options = {"fastmath": {"contract"}, "error_model": "numpy"}
        overload(primitive, strict=False, jit_options=options)(lambda *types: loop)

    return register


@_replaces(_numeric.add_outer_and_read)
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


@_replaces(_numeric.axpy)
def _axpy(x: Floats, y: Floats, n: int, a: float) -> None:
    for i in range(n):
        y[i] += a * x[i]


@_replaces(_numeric.erfc)
def _erfc(x: Floats) -> Floats:
    values = np.empty(len(x))
    for i in range(len(x)):
        values[i] = math.erfc(x[i])
    return values


class _OnlyACache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, which on its own ends the run if a file is damaged or cannot be written."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            result = super().load_overload(signature, target_context)
        except Exception:  # damaged files raise errors of many kinds
            with suppress(OSError):
                self.flush()  # an empty index, so that the next save mends it
            return None
        # After a failed write, or two at once, the index may name a file that was compiled for other types.
        return result if result is not None and result.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def compiled(name: str, make: Callable[[], Callable[..., Any]]) -> Any:
    """The function that `make` returns, compiled once per `name` and free of the GIL.

    Numba's disk cache notices edits only to the outermost function's file. It also writes its index before the code and
    reuses file names, so after a failed write the index would lead to older code. It names its files after the
    function, so the function's name is given a digest of all the sources.
    """
    with _lock:
        if name not in _compiled:
            function = make()
            for marked in set(_numeric.COMPILABLE) - _registered:
                register_jitable(error_model="numpy", forceinline=True)(marked)
                _registered.add(marked)
            function.__name__ = function.__qualname__ = f"{name}_{_DIGEST}"
            dispatcher = numba.njit(function, nogil=True, error_model="numpy")
            with suppress(RuntimeError, OSError):  # nowhere to write a cache
                dispatcher._cache = _OnlyACache(function)  # what cache=True does
            _compiled[name] = dispatcher
        return _compiled[name]
