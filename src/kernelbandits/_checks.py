"""Checks of users' arguments. Each error names the argument, the value and the fix."""

import math
import numbers
import reprlib
import sys
import uuid
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats

MAX_KEY = 200  # characters: room for a UUID or a hash with a prefix, and little to keep with each trial

shown = reprlib.Repr()
shown.maxstring = shown.maxother = 60


def finite(name: str, value: Any) -> float:
    """`value` as a finite float. Bools count as 0 and 1; text does not count."""
    if isinstance(value, float):
        value = float(value)
    else:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if not isinstance(value, numbers.Number | np.bool_) or isinstance(value, complex | np.complexfloating):
            raise TypeError(f"{name} must be a real number, got {shown.repr(value)}")
        try:
            value = float(value)  # type: ignore[arg-type]
        except OverflowError:
            value = math.inf
    if not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    return value  # type: ignore[no-any-return]


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    number = finite(name, value)
    if number < 0 or (number == 0 and not or_zero):
        raise ValueError(f"{name} must be {'zero or more' if or_zero else 'positive'}, got {value!r}")
    return number


def probability(name: str, value: Any) -> float:
    number = finite(name, value)
    if not 0 < number < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, got {value!r}")
    return number


def whole(name: str, value: Any, least: int | None = None, most: int | None = None) -> int:
    """`value` as an int. 3.0 and NumPy's integers pass; 3.5 and bools do not."""
    if type(value) is not int:
        if isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be a whole number, got {value!r}")
        if not finite(name, value).is_integer():
            raise ValueError(f"{name} must be a whole number, got {value!r}")
        value = int(value)
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least:,}, got {value:,}")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most:,}, got {value:,}")
    return value  # type: ignore[no-any-return]


def checked_key(key: Any) -> str:
    """The text of a decision's key. 7 and "7" are one key, since a CSV file cannot tell them apart."""
    if type(key) is not str:
        is_whole = isinstance(key, float) and key.is_integer() and abs(key) < 2**53  # a larger one has lost digits
        if isinstance(key, bool) or not (is_whole or isinstance(key, str | numbers.Integral | uuid.UUID)):
            raise TypeError(f"key must be text, a whole number or a UUID, got {shown.repr(key)}")
        key = str(int(key) if is_whole else key)
    if not 0 < len(key) <= MAX_KEY:
        raise ValueError(f"a key has 1 to {MAX_KEY} characters, got {shown.repr(key)}")
    return key  # type: ignore[no-any-return]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {shown.repr(value)}")
    return bool(value)


def finite_array(name: str, value: Any, *dimensions: int) -> Floats:
    """A new float array with one of the given numbers of dimensions."""
    try:
        raw = np.asarray(value)
        if raw.dtype.kind not in "biufO":
            raise TypeError
        array = np.array(raw, dtype=float, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a rectangular array of real numbers, got {shown.repr(value)}") from None
    if array.ndim not in dimensions:
        raise ValueError(f"{name} must have {' or '.join(map(str, dimensions))} dimensions, got shape {array.shape}")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} must be finite, got {np.atleast_1d(array)[tuple(where)]} at index {where}")
    return array


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points at the user's line, however deep in the package it arises."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def hint(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, or the list."""
    names = list(known)
    near = get_close_matches(str(name), [n for n in names[:1000] if isinstance(n, str)], n=1)
    return f"did you mean {near[0]!r}?" if near else f"choose from {shown.repr(names)}"
