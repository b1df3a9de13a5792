"""Results that are known only as a bound."""

import math
import re
from typing import Any, ClassVar, TypeAlias

from kernelbandits._checks import finite

_AS_TEXT = re.compile(r"\s*(>=?|≥|<=?|≤)(.*)", re.DOTALL)


class Bound:
    """A limit that a result lies beyond. It sorts just beyond that limit, and equals only the same bound.

    It cannot be turned into a float, since a frame, an array, JSON or a sum would then silently drop its side.

    Attributes:
        limit: The number that the result lies beyond.
        side: 1 if the result lies above the limit, and −1 if below.
    """

    __slots__ = ("_limit",)
    side: ClassVar[int]
    symbol: ClassVar[str]

    def __init__(self, limit: float) -> None:
        self._limit = finite(f"the limit of {type(self).__name__}", limit)

    @property
    def limit(self) -> float:
        return self._limit

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._limit == other._limit

    def __hash__(self) -> int:
        return hash((self.side, self._limit))

    def __lt__(self, other: "Reading") -> bool:
        return _rank(self) < _rank(other)

    def __le__(self, other: "Reading") -> bool:
        return _rank(self) <= _rank(other)

    def __gt__(self, other: "Reading") -> bool:
        return _rank(self) > _rank(other)

    def __ge__(self, other: "Reading") -> bool:
        return _rank(self) >= _rank(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._limit!r})"

    def __str__(self) -> str:
        return f"{self.symbol}{self._limit!r}"

    def __format__(self, specification: str) -> str:
        return self.symbol + format(self._limit, specification)


class AtLeast(Bound):
    """A result that is known only to be `limit` or more, such as the time of a run that was stopped. As text, `>60`."""

    __slots__ = ()
    side, symbol = 1, ">"


class AtMost(Bound):
    """A result that is known only to be `limit` or less, such as one below a detection limit. As text, `<0.1`."""

    __slots__ = ()
    side, symbol = -1, "<"


Reading: TypeAlias = float | Bound
"""The value of a reward or a metric: a number, or a bound on it."""


def side_of(value: object) -> int:
    """1 for an `AtLeast`, −1 for an `AtMost`, and 0 for anything else."""
    return value.side if isinstance(value, Bound) else 0


def limit_of(value: Reading) -> float:
    """That of a bound; a number stays as it is."""
    return value.limit if isinstance(value, Bound) else value


def _rank(value: Reading) -> tuple[float, int]:
    return limit_of(value), side_of(value)


def on_side(side: int, number: float) -> Reading:
    """The bound on this side; for 0, the number itself."""
    return (AtLeast if side > 0 else AtMost)(number) if side else number


def split_bound(text: str) -> tuple[int, str]:
    """The side that a text such as `>60` or `≤ 0.1` begins with, or 0; and the rest of it."""
    match = _AS_TEXT.fullmatch(text)
    return (1 if match[1][0] in ">≥" else -1, match[2].strip()) if match else (0, text)


def side_marked(cell: object) -> int:
    """The side that a cell with nothing but a sign such as `>` marks; 0 for any other."""
    side, rest = split_bound(cell) if isinstance(cell, str) else (0, "")
    return 0 if rest else side


def from_json(value: Any) -> Any:
    """Text such as `>60` as a bound. Anything else stays as it is."""
    side, rest = split_bound(value) if isinstance(value, str) else (0, "")
    try:
        return on_side(side, float(rest)) if side and math.isfinite(float(rest)) else value
    except ValueError:
        return value


def to_json(value: Any) -> Any:
    """A result, or a mapping of them, with each bound as text."""
    if isinstance(value, dict):
        return {name: to_json(each) for name, each in value.items()}
    return str(value) if isinstance(value, Bound) else value
