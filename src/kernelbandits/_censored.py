"""Results that are known only as a bound."""

import math
import re
from typing import Any, ClassVar, Self

from kernelbandits._checks import finite

_AS_TEXT = re.compile(r"\s*(>=?|≥|<=?|≤)(.*)", re.DOTALL)


class Bound(float):
    """As a number it is the limit itself. It equals only a bound on the same side.

    Attributes:
        side: 1 if the result lies above the limit, and −1 if below.
    """

    __slots__ = ()
    side: ClassVar[int]
    symbol: ClassVar[str]

    def __new__(cls, limit: float) -> Self:
        return super().__new__(cls, finite(f"the limit of {cls.__name__}", limit))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and float(self) == float(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.side, float(self)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({float(self)!r})"

    def __str__(self) -> str:
        return f"{self.symbol}{float(self)!r}"

    def __format__(self, specification: str) -> str:
        return self.symbol + format(float(self), specification)


class AtLeast(Bound):
    """A result that is known only to be `limit` or more, such as the time of a run that was stopped. As text, `>60`."""

    __slots__ = ()
    side, symbol = 1, ">"


class AtMost(Bound):
    """A result that is known only to be `limit` or less, such as one below a detection limit. As text, `<0.1`."""

    __slots__ = ()
    side, symbol = -1, "<"


SIDES = {each.symbol: each.side for each in (AtLeast, AtMost)}


def side_of(value: object) -> int:
    """That of a bound; 0 for anything else."""
    return value.side if isinstance(value, Bound) else 0


def on_side(side: int, number: float) -> float:
    """The bound on this side; for 0, the number itself."""
    return (AtLeast if side > 0 else AtMost)(number) if side else number


def split_bound(text: str) -> tuple[int, str]:
    """The side that a text such as `>60` or `≤ 0.1` begins with, or 0; and the rest of it."""
    match = _AS_TEXT.fullmatch(text)
    return (1 if match[1][0] in ">≥" else -1, match[2].strip()) if match else (0, text)


def from_json(value: Any) -> Any:
    """Text such as `>60` as a bound. Anything else stays as it is."""
    side, rest = split_bound(value) if isinstance(value, str) else (0, "")
    try:
        return on_side(side, float(rest)) if side and math.isfinite(float(rest)) else value
    except ValueError:
        return value


def to_json(value: Any) -> Any:
    """A result, or a mapping of them, with each bound as text. JSON would take a bound for its limit."""
    if isinstance(value, dict):
        return {name: to_json(each) for name, each in value.items()}
    return str(value) if isinstance(value, Bound) else value
