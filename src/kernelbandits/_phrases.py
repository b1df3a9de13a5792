"""Pieces of messages, and the way to tell a user something that is no error."""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMBERS_SHOWN = 4  # of a vector that is shown whole
_is_silenced = ContextVar("is_silenced", default=False)


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that users' text cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


LOGGER = logging.getLogger("kernelbandits")
LOGGER.addFilter(_make_printable)  # on the logger, so that it holds for whatever handlers a program sets up


def notice(message: str) -> None:
    """Python prints it on standard error, unless the program has set up logging otherwise."""
    if not _is_silenced.get():
        LOGGER.warning(message)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


@contextmanager
def silenced() -> Iterator[None]:
    """No notices from this thread meanwhile, as from simulated studies."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


def settings(values: Mapping[str, Any], digits: int = 10) -> str:
    return ", ".join(
        f"{name} = {f'{v:.{digits}g}' if isinstance(v, float) else abridged(v)}" for name, v in values.items()
    )


class _Unquoted(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def abridged(value: Any) -> Any:
    """The value with each long vector in it cut down to its start and its length, for people to read."""
    if isinstance(value, dict):
        return {name: abridged(each) for name, each in value.items()}
    if not isinstance(value, list) or len(value) <= _NUMBERS_SHOWN:
        return value
    start = ", ".join(f"{each:.4g}" if isinstance(each, float) else str(each) for each in value[:3])
    return _Unquoted(f"[{start}, … {len(value):,} numbers]")


def as_chance(probability: float) -> str:
    """In percent, and never as a certainty."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def as_changes(share: float, lower: float, upper: float) -> str:
    """A relative change and its interval, in percent."""
    digits = min(max(1 - math.floor(math.log10(100 * (upper - lower))), 0), 4) if upper > lower else 0
    return f"{share:+,.{digits}%} ({lower:+,.{digits}%} to {upper:+,.{digits}%})"


def open_ended(lower: float, upper: float) -> str | None:
    """An interval with an infinite end, whose middle is an extrapolation and is not quoted; None for any other."""
    if math.isinf(lower):
        return "not known" if math.isinf(upper) else f"at most {upper:.3g}"
    return f"at least {lower:.3g}" if math.isinf(upper) else None


def to_precision(value: float, spread: float) -> str:
    """Enough digits to show three of the spread."""
    if not (value and 0 < spread < math.inf):
        return f"{value:.6g}"
    size = math.floor(math.log10(abs(value)))
    digits = max(size - math.floor(math.log10(spread)) + 3, size + 1 if size < 9 else 1, 1)
    return f"{value:.{min(digits, 15)}g}"


def joined(*clauses: str | None) -> str | None:
    """The clauses that are there, as one sentence; None if there are none."""
    return "; ".join(filter(None, clauses)) or None


def first_given(*reasons: str | None) -> str | None:
    return next(filter(None, reasons), None)
