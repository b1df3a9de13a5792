"""Times as users give them. A study holds numbers, and counts dates in days."""

import datetime
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._checks import finite, positive, shown
from kernelbandits.spaces.columns import is_missing

Time: TypeAlias = float | datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64 | str

SECONDS_A_DAY = 86_400
MAX_TIME = 1e100  # drift works with the squares of lags, which must stay finite
MAX_DAYS = 3e6  # since 1970, which is past the year 9999; a later time is in seconds or less


def time_of(time: Any) -> float | None:
    """A number as it is; a duration in days; a date as days since 1970, in local time unless it names a zone."""
    if time is None:
        return None
    if is_missing(time):
        raise ValueError(f"time must be a finite number or a date, got {time!r}")
    if isinstance(time, np.timedelta64):
        return float(time / np.timedelta64(1, "D"))
    if isinstance(time, datetime.timedelta):
        return time.total_seconds() / SECONDS_A_DAY
    if isinstance(time, datetime.date | np.datetime64 | str):
        return _days(time)
    number = finite("time", time)
    if abs(number) > MAX_TIME:
        raise ValueError(f"time must lie within ±{MAX_TIME:g}, got {number!r}")
    return number


def checked_window(name: str, length: Any) -> float | datetime.timedelta:
    """A positive number or duration."""
    if not isinstance(length, datetime.timedelta | np.timedelta64):
        return positive(name, length)
    if is_missing(length) or not (days := time_of(length)) or days < 0:
        raise ValueError(f"{name} must be positive, got {length!r}")
    return datetime.timedelta(days=days)


def time_of_ask(time: Any, window: float | datetime.timedelta | None) -> float | None:
    """Where the window is a duration, an ask that is given no time takes the present."""
    if not isinstance(window, datetime.timedelta):
        return None if time is None else time_of(time)
    days = time_of(datetime.datetime.now(datetime.UTC) if time is None else time)
    if days and abs(days) > MAX_DAYS:
        raise ValueError(f"expire_after is a duration, so time counts in days, and {time!r} is too many; pass a date")
    return days


def _days(date: datetime.date | np.datetime64 | str) -> float:
    """By way of text, since a pandas Timestamp without a zone would count in UTC."""
    try:
        return datetime.datetime.fromisoformat(str(date)).timestamp() / SECONDS_A_DAY
    except (ValueError, OSError):
        raise TypeError(f"time must be a real number or a date such as 2031-05-17, got {shown.repr(date)}") from None
