"""Numbers as people write them: decimal commas, thousands separators, percentages."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_SIGNS = str.maketrans("−–‒’", "---'")
_SUPERSCRIPT = re.compile("[²³¹⁰-₟]")
_SHAPE = re.compile(r"[-+]?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?%?", re.ASCII)
_PLAIN = re.compile(r"-?\d{1,18}(?:\.\d+)?", re.ASCII)


def _grammar(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<group>[{other}' ])(?:\d{{3}}(?P=group))*\d{{3}}"
    indian = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+]?)(?P<whole>\d{{0,309}}|{grouped}|{indian})(?:[{mark}](?P<fraction>\d+)|(?P<bare>\.))?"
        r"(?:[eE](?P<power>[-+]?\d{1,4}))?(?P<percent> ?%)?",
        re.ASCII,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Number(NamedTuple):
    """A number with the precision to which its cell showed it."""

    value: int | float
    digits: int
    """Significant digits shown: 3 for ``0.0250``."""
    decimals: int
    """Place of the last digit shown: 4 for ``0.0250``, -2 for ``1.2E3``."""

    def shifted(self, places: int) -> "Number":
        """The number times a power of ten, as if it had been typed so."""
        exact = Decimal(repr(self.value)).scaleb(places)
        decimals = self.decimals - places
        return Number(int(exact) if decimals <= 0 and abs(exact) < 2**53 else float(exact), self.digits, decimals)

    def is_rounding_of(self, exact: float) -> bool:
        """Whether ``exact``, shown to this many decimals, would look like this cell."""
        half_step = float(f"5e{-self.decimals - 1}")
        return abs(self.value - exact) <= half_step + 2 * math.ulp(exact)


def _normalise(text: str) -> str:
    if not text.isascii() and not _SUPERSCRIPT.search(text):  # NFKC would turn 10² into 102
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    return text.strip()


def parse(text: str, mark: str) -> Number | None:
    """Read ``text`` with this decimal mark; None if it is no number that way. Overflow gives infinity."""
    text = _normalise(text)
    match = _GRAMMARS[mark].fullmatch(text)
    if match is None or not (match["whole"] or match["fraction"]):
        return None
    whole, fraction = match["whole"], match["fraction"] or ""
    figures = (whole if whole.isdigit() else re.sub(r"\D", "", whole)) + fraction
    decimals = len(fraction) - int(match["power"] or 0) + (2 if match["percent"] else 0)
    value: int | float = float(f"{match['sign']}{figures}e{-decimals}")
    if math.isfinite(value) and not (fraction or match["bare"] or match["power"] or match["percent"]):
        value = int(match["sign"] + figures)
    return Number(value, len(figures.lstrip("0")) or 1, decimals)


def parse_plain(text: str) -> int | float | None:
    """A quick reading of the commonest numerals, such as ``-12.5``, for when the mark is a point."""
    if _PLAIN.fullmatch(text):
        return float(text) if "." in text else int(text)
    return None


def is_numeral(text: str) -> bool:
    """Whether ``text`` is a number with either decimal mark."""
    if _PLAIN.fullmatch(text):
        return True
    return bool(_SHAPE.fullmatch(_normalise(text)) and (parse(text, ".") or parse(text, ",")))
