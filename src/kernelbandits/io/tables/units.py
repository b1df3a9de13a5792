"""Units, as people write them beside a number, in a column's name or in a row of their own."""

import re
import unicodedata
from typing import NamedTuple

from .numerals import is_numeral

_CURRENCY = "[$€£¥₹]"
_MEASURE = (
    r"(?:[kMGcmμun]?(?:m|g|s|[lL]|M|mol|V|W|Wh|J|N|Pa|Hz|bar)|[kmμun]A|mAh|[kKMGT]i?B|[kKMG]b(?:ps|it)"
    r"|(?:sec|second|min|minute|hr|hour|day|week|month|year|cycle)s?|h"
    r"|(?:wt|mol|vol|at)\.?%|°[CFK]?|deg[CF]?|[Ee]q(?:uiv)?\.?|rpm|pp[mb]|psi|atm|[Tt]orr|lux|sccm|dB|px|Å)"
)
_UNIT = re.compile(rf"{_MEASURE}[23]?(?:/\w+)?|{_CURRENCY}|USD|EUR|GBP|CHF")
_ALSO_LABELS = frozenset("ACFKd")  # "3 A" is a current, but "3A" is as often a compound or a well
_PREFIXED = re.compile(rf"({_CURRENCY}\s*)(.+)")
_IN_BRACKETS = re.compile(r"[\[(]([^\[\]()]+)[\])]$")
_LAST_WORD = re.compile(r"(?:^|[ _])(seconds|minutes|hours|days|weeks)$", re.I)
_SPELT_OUT = {
    "s": "sec secs second seconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "day": "d days",
    "week": "weeks",
    "°C": "C degC",
    "°F": "F degF",
    "eq": "eq. Eq Eq. equiv equiv. Equiv Equiv.",
}
_SHORT = {spelling: short for short, spellings in _SPELT_OUT.items() for spelling in spellings.split()}
_LONGEST = 60  # characters; longer text is no quantity, and is not searched


class Unit(NamedTuple):
    """The text on either side of a number, as it was written."""

    before: str = ""
    after: str = ""

    @property
    def name(self) -> str:
        """The same for every way to type one unit."""
        return _spelling(self.before + self.after)

    def around(self, number: object) -> str:
        return f"{self.before}{str(number).removesuffix('.0')}{self.after}"

    def __str__(self) -> str:
        return (self.before + self.after).strip()


PERCENT = Unit(after="%")
"""Of a column that holds 85% as 0.85."""
IN_PERCENT = Unit(after=" %")
"""Of a column that holds 85% as 85."""


def _spelling(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text.replace("º", "°").replace("˚", "°"))
    joined = re.sub(r"(?<![a-z]{2})l$", "L", "".join(plain.split()))
    return _SHORT.get(joined, joined)


def is_unit(text: str) -> bool:
    return text in _ALSO_LABELS or _UNIT.fullmatch(_spelling(text)) is not None


def split_unit(text: str) -> tuple[str, Unit] | None:
    """The numeral and the unit of text such as ``40 °C`` or ``$5``; None for any other text."""
    if len(text) > _LONGEST:
        return None
    if (match := _PREFIXED.fullmatch(text)) and is_numeral(match[2]):
        return match[2], Unit(before=match[1])
    for start in (found.end() for found in re.finditer(r"\d(?=[^\d.,])", text)):
        numeral, rest = text[:start], text[start:]
        if rest not in _ALSO_LABELS and is_unit(rest.strip()) and is_numeral(numeral):
            return numeral, Unit(after=rest)
    return None


def is_quantity(text: str) -> bool:
    """Whether text is a number, with or without a unit or a % sign."""
    return is_numeral(text) or split_unit(text.strip()) is not None


def unit_from(text: object) -> Unit | None:
    """The unit that stands alone in some text, perhaps in brackets."""
    bare = str(text).strip("[]() ")
    return Unit(after=f" {bare}") if is_unit(bare) else None


def unit_in_name(name: str) -> Unit | None:
    """The unit of a column called ``time [h]``, ``time (h)`` or ``hours``."""
    if word := _LAST_WORD.search(name):
        return unit_from(word[1].lower())
    match = _IN_BRACKETS.search(name)
    return unit_from(match[1]) if match and match[1] != "A" else None  # as often the first of several replicates
