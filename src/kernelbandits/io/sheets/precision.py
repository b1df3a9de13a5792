"""How many digits a column shows, and which numbers are the same to that many."""

import math
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, NamedTuple

MOST_DIGITS = 15  # beyond these, floats differ by their own rounding
ROUNDED_DIGITS = 3  # the fewest with which one number alone is taken for a rounded copy of another
_SAMPLE = 20_000  # numbers of vectors, which are plenty to show how those are written


class Precision(NamedTuple):
    """The most decimals, and the most significant digits, that any number in a column shows.

    A value is a float, or a vector of them with None for each that is missing.
    """

    decimals: int
    digits: int

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Precision":
        """Of those of the values that are floats or vectors."""
        values = list(values)
        in_vectors = chain.from_iterable(value for value in values if isinstance(value, list | tuple))
        decimals = digits = 0
        for number in {each for each in chain(values, islice(in_vectors, _SAMPLE)) if isinstance(each, float)}:
            figures, _, exponent = f"{abs(number):.{MOST_DIGITS - 1}e}".partition("e")
            significant = len(figures.rstrip("0")) - 1
            decimals = max(decimals, significant - 1 - int(exponent))
            digits = max(digits, significant, int(exponent) + 1)
        return cls(decimals, digits)

    def places(self, number: float, *, is_alone: bool = True) -> int:
        """The decimals that such a column shows of a number. A single digit is too little to know one alone by."""
        size = math.floor(math.log10(abs(number))) if number else 0
        places = max(min(self.decimals, self.digits - 1 - size), 0)
        is_enough = places + size > 0 if is_alone else self.digits > 1
        return places if is_enough else MOST_DIGITS - 1 - size

    def rounded(self, value: Any) -> Any:
        """Any other kind of value stays as it is."""
        if isinstance(value, list | tuple):
            return tuple([each and round(each, self.places(each, is_alone=False)) for each in value])
        return round(value, self.places(value)) if isinstance(value, float) else value

    def coarser(self, other: "Precision") -> "Precision":
        return Precision(min(self.decimals, other.decimals), min(self.digits, other.digits))

    def is_close(self, first: Any, second: Any, *, is_alone: bool = True) -> bool:
        if isinstance(first, list | tuple) and isinstance(second, list | tuple):
            return all(a == b or self.is_close(a, b, is_alone=False) for a, b in zip(first, second, strict=True))
        if not (isinstance(first, float) and isinstance(second, float)):
            return False
        return abs(first - second) <= 0.5001 * 10.0 ** -self.places(max(first, second, key=abs), is_alone=is_alone)
