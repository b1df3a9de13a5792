"""Compiles functions marked `compilable`. Importing this module imports Numba, so only long jobs do."""

import hashlib
import math
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable

from kernelbandits import _numeric
from kernelbandits._numeric import Floats

_registered: set[Callable[..., Any]] = set()
_compiled: dict[str, Any] = {}
_lock = threading.RLock()


def _replaces(primitive: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    def register(loop: Callable[..., Any]) -> None:
        options = {"fastmath": {"contract"}, "error_model": "numpy"}
        overload(primitive, strict=False, jit_options=options)(lambda *types: loop)

    return register


@_replaces(_numeric.add_outer)
def _add_outer(matrix: Floats, factor: float, left: Floats, right: Floats) -> None:
    for i in range(matrix.shape[0]):
        scaled = factor * left[i]
        for j in range(matrix.shape[1]):
            matrix[i, j] += scaled * right[j]


@_replaces(_numeric.add_scaled)
def _add_scaled(vector: Floats, factor: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += factor * other[i]


@_replaces(_numeric.erfc)
def _erfc(x: Floats) -> Floats:
    values = np.empty(len(x))
    for i in range(len(x)):
        values[i] = math.erfc(x[i])
    return values


@cache
def _fingerprint() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    compiled = (text for path in sources if b"compil" in (text := path.read_bytes()))
    return hashlib.sha256(b"".join(compiled)).hexdigest()


def compiled(name: str, make: Callable[[str], Callable[..., Any]]) -> Any:
    """The function that `make` returns, compiled once per `name` and free of the GIL.

    Numba's disk cache notices edits only to the outermost function's file, but its key includes that function's
    closure. So `make` is given a fingerprint of the sources, which the function must mention.
    """
    with _lock:
        if name not in _compiled:
            function = make(_fingerprint())
            for marked in set(_numeric.COMPILABLE) - _registered:
                register_jitable(error_model="numpy")(marked)
                _registered.add(marked)
            function.__name__ = function.__qualname__ = name
            try:
                _compiled[name] = numba.njit(function, nogil=True, error_model="numpy", cache=True)
            except RuntimeError:  # nowhere to write a cache
                _compiled[name] = numba.njit(function, nogil=True, error_model="numpy")
        return _compiled[name]
