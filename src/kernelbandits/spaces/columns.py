"""How one input is held. A point is a row of codes: a number stands for itself, a category for its position."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._checks import finite, finite_array, hint, shown
from kernelbandits._numeric import Floats
from kernelbandits.spaces.rounding import to_level, to_levels

Value: TypeAlias = float | int | str | bool | None

MAX_REACH = 1e50  # how far a number may lie outside its range, in widths of it; kernels raise that to powers
MAX_NUMBER = 1e300  # leaves room to scale a number, and to take a difference
MISSING = -math.inf  # the code of a missing context or an inactive parameter; unlike NaN, it is equal to itself


class UnknownCategory(ValueError):
    """A value is none of a column's."""


class Column(ABC):
    """One input of a space. `when` is the condition under which it is active, if it has one."""

    when: str | None = None

    @property
    def categories(self) -> int:
        """The number of categories; 0 for a number."""
        return 0

    @abstractmethod
    def code(self, name: str, value: Any, strict: bool) -> float:
        """A user's value as a code. Without `strict`, a number may lie outside the declared range."""

    @abstractmethod
    def value(self, code: float) -> Value:
        """A code as a plain Python value."""

    @abstractmethod
    def unit(self, codes: Floats) -> Floats:
        """Codes on a scale from 0 to 1 that does not depend on the input's units."""

    def features(self, codes: Floats) -> Floats:
        """The numbers that a given kernel sees."""
        return codes

    def meant(self, name: str, value: Any) -> Any:
        """What a user means by a new value: one of the column's own, if only the rounding of floats tells them apart.

        A number too far away to compute with is refused. Stored values do not pass through here, so they stay as told.
        """
        return value

    def all_meant(self, name: str, values: Any) -> Any:
        """`meant` for a column of values."""
        return [self.meant(name, value) for value in values]


def within_reach(name: str, number: float, low: float, high: float) -> float:
    if low <= number <= high:
        return number
    width = (high - low) or max(abs(low), 1.0)
    if max(low - number, number - high) > MAX_REACH * width or abs(number) > MAX_NUMBER:
        raise ValueError(f"{name} is {number!r}, which is too far from its range, {low!r} to {high!r}, to be modelled")
    return number


def plain(name: str, value: Any) -> Value:
    """`value` as None, a bool, an int, a finite float or a str: the types that survive storage."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is float:
        return finite(name, value)
    if value is None or type(value) in (bool, int, str):
        return value  # type: ignore[no-any-return]
    if isinstance(value, Decimal | Fraction):
        number = finite(name, value)
        return int(value) if str(value).lstrip("-").isdigit() else number
    raise TypeError(f"{name} must be text, a number, a bool or None, got {shown.repr(value)}; use its name instead")


def plain_cell(name: str, value: Any) -> Value:
    """As `plain`, for a cell of a table, which may be missing."""
    return None if is_missing(value) else plain(name, value)


def is_missing(value: Any) -> bool:
    """Whether this is how a data frame spells None."""
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return type(value).__name__ in ("NAType", "NaTType")


def is_absent(value: Any) -> bool:
    """Whether this is None in any spelling."""
    return value is None or is_missing(value)


def identity(value: Value) -> tuple[bool, Value]:
    """A key under which 1 equals 1.0 but not True."""
    return isinstance(value, bool), value


class Categories(Column):
    """Unordered values."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.values = tuple(values)

    @property
    def categories(self) -> int:
        return len(self.values)

    @cached_property
    def positions(self) -> dict[tuple[bool, Value], int]:
        return {identity(value): i for i, value in enumerate(self.values)}

    @cached_property
    def _numbers(self) -> Floats:
        return np.unique([float(value) for value in self.values if type(value) in (int, float) and abs(value) < 2**53])  # type: ignore[arg-type]

    def meant(self, name: str, value: Any) -> Value:
        cell = plain_cell(name, value)
        return to_level(cell, self._numbers) if type(cell) is float else cell

    def code(self, name: str, value: Any, strict: bool) -> float:
        position = self.positions.get(identity(plain_cell(name, value)))
        if position is None:
            raise UnknownCategory(f"{name} has no value {shown.repr(value)}; {hint(value, self.values)}")
        return float(position)

    def mistyped(self, value: Value) -> Value:
        """The category that is spelled nearly as this unknown value is; None if it is known, or like none."""
        if identity(value) in self.positions:
            return None
        by_text = {str(each).casefold(): each for each in self.values}
        close = get_close_matches(str(value).casefold(), by_text, n=1)
        return by_text[close[0]] if close else None

    def value(self, code: float) -> Value:
        return self.values[int(code)]

    def unit(self, codes: Floats) -> Floats:
        return (codes + 0.5) / len(self.values)


class Numbers(Column):
    """A numeric column of a table of arms."""

    def __init__(self, codes: Floats, integer: bool) -> None:
        self._codes, self.integer = codes, integer

    @cached_property
    def levels(self) -> Floats:
        """The distinct values, in order."""
        return np.unique(self._codes)

    @cached_property
    def _level_set(self) -> frozenset[float]:
        return frozenset(self.levels.tolist())

    @cached_property
    def ends(self) -> tuple[float, float]:
        return float(self.levels[0]), float(self.levels[-1])

    @cached_property
    def _scale(self) -> tuple[Floats, Floats]:
        """Knots between size and rank: levels such as 1, 10, 100 were most likely meant as even steps."""
        levels = self.levels
        if len(levels) == 1:
            levels = np.append(levels, levels[0] + max(abs(levels[0]), 1.0))
        levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), 33)).round().astype(int)]
        span = levels[-1] - levels[0]
        places = 0.25 * (levels - levels[0]) / span + 0.75 * np.linspace(0, 1, len(levels))
        return np.r_[levels[0] - 100 * span, levels, levels[-1] + 100 * span], np.r_[-100, places, 101]

    def meant(self, name: str, value: Any) -> float:
        number = finite(name, value)
        return number if number in self._level_set else to_level(within_reach(name, number, *self.ends), self.levels)

    def all_meant(self, name: str, values: Any) -> Floats:
        numbers = finite_array(name, values, 1)
        for extreme in (numbers.min(), numbers.max()) if len(numbers) else ():
            within_reach(name, float(extreme), *self.ends)
        return to_levels(numbers, self.levels)

    def code(self, name: str, value: Any, strict: bool) -> float:
        return finite(name, value) + 0.0

    def value(self, code: float) -> Value:
        return int(code) if self.integer and code.is_integer() else code

    def unit(self, codes: Floats) -> Floats:
        return np.interp(codes, *self._scale)
