"""Dates as spreadsheets spell them, so that 2031-03-14, 3/14/2031 and 14 Mar 2031 are one day."""

import datetime
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from kernelbandits._wording import advice, use
from kernelbandits.io.tables import Cell

Order: TypeAlias = Literal["dmy", "mdy"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy")

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?P<second>:\d\d(?:\.\d+)?)? ?(?P<half>[ap]m)?(?P<zone>z|[-+][\d:]+)?)?"  # noqa: E501
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling + _CLOCK, re.ASCII)
    for spelling in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # 1.2.10 is more often a version
        rf"(?P<first>\d\d?)/(?P<other>\d\d?)/{_YEAR}",
        r"(?P<first>\d\d?)-(?P<other>\d\d?)-(?P<year>\d{4})",
        rf"(?P<day>\d\d?)[-. ]*(?P<month>[a-z]{{3,9}})(?:[-., ]+{_YEAR})?",
        rf"(?P<month>[a-z]{{3,9}})[-. ]+(?P<day>\d\d?)(?:,? {_YEAR})?",
    )
]
_OPENING = re.compile(r"\s*(\d{1,4}[-/. a-z]|[a-z]{3})", re.IGNORECASE)  # spares most ids the search
_ISO = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_LEAP_YEAR = 2000  # stands in for a year that is not written


class Date(NamedTuple):
    """`day` is as in 2031-03-14, or 03-14 if no year is written. `clock` is as in 09:30 or 09:30:15, or is empty."""

    day: str
    clock: str

    @property
    def has_year(self) -> bool:
        return self.day.count("-") == 2

    def __str__(self) -> str:
        return f"{self.day} {self.clock}".rstrip()


def is_iso(text: str) -> bool:
    """Whether it starts as 2031-03-14 does, and so has only one reading."""
    return _ISO.match(text) is not None


def readings(cell: Cell, order: Order | None = None) -> set[Date]:
    """The dates that a cell may stand for: none, one, or for a cell such as 3/4/2031 two, unless `order` is given."""
    by_order = _by_order(cell) if isinstance(cell, str) and _OPENING.match(cell) else {}
    return {by_order[order]} if order in by_order else set(by_order.values())


def order_advice() -> str:
    return advice(
        "{} if the day comes first, or {} if the month does.",
        use("dates", "dmy", verb="Add"),
        use("dates", "mdy", verb=""),
    )


def date_in(cell: Cell, order: Order | None = None) -> Date | None:
    """The date that a cell stands for, if there is exactly one."""
    dates = readings(cell, order)
    return dates.pop() if len(dates) == 1 else None


def order_in(cells: Iterable[Cell]) -> Order | None:
    """Whether day or month comes first, if cells such as 3/14/2031 show it and none contradicts it."""
    possible = (_by_order(cell) for cell in set(cells) if isinstance(cell, str) and not is_iso(cell))
    shown = {order for by_order in possible if len(by_order) == 1 for order in by_order}
    return shown.pop() if len(shown) == 1 else None


@lru_cache(maxsize=4096)  # a column repeats few dates many times
def _by_order(text: str) -> dict[Order, Date]:
    text = " ".join(text.lower().split())
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return {}
    parts = match.groupdict()
    if "first" in parts:
        dates = [_date(parts, parts["first"], parts["other"]), _date(parts, parts["other"], parts["first"])]
    else:
        dates = [_date(parts, parts["day"], parts["month"])] * 2
    return {order: date for order, date in zip(ORDERS, dates, strict=True) if date}


def _date(parts: dict[str, str], day: str, month: str) -> Date | None:
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    year = int(parts["year"] or _LEAP_YEAR)
    try:
        date = datetime.date(year + 2000 * (year < 100), int(month) if month.isdigit() else next(named, 0), int(day))
    except ValueError:
        return None
    return Date(date.isoformat() if parts["year"] else f"{date:%m-%d}", _clock(parts))


def _clock(parts: dict[str, str]) -> str:
    """Without seconds that are zero. It is empty at midnight, which is how a spreadsheet writes a plain date."""
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    second = parts["second"] if parts["second"] and float(parts["second"][1:]) else ""
    clock = f"{hour:02}:{parts['minute']}{second}{(parts['zone'] or '').upper()}"
    return "" if clock == "00:00" else clock
