"""What a cell can hold, and how text is kept as text in a spreadsheet."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeVar

from kernelbandits._censored import split_bound

from .numerals import is_numeral

T = TypeVar("T")

Cell = str | int | float | bool | None
Row = tuple[int, list[Cell]]
"""The file's own row number, and the cells."""

MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?"})
"""Words that programs and people put in place of a missing number."""

ERROR_VALUES = frozenset({"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#SPILL!", "#CALC!"})
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_OTHER_SIGNS = str.maketrans("＞＜≧≦⩾⩽", "><≥≤≥≤")
_MOMENT = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})?[T ]*(\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AP]M|Z|UTC|[-+][\d:]+)?)?", re.I
)


class Verbatim(str):
    """Text that the file marks as text: it is neither trimmed nor inferred to be a number."""

    __slots__ = ()


class Uncalculated(str):
    """A formula that was saved without its value."""

    __slots__ = ()


class Percentage(float):
    """A fraction that the file shows as a percentage."""

    __slots__ = ()


class Float32(float):
    """A number that the file holds in single precision, so that only its first `DIGITS` are sure."""

    __slots__ = ()
    DIGITS = 6


class ErrorValue(str):
    """An error that a workbook holds in place of a formula's value, such as ``#DIV/0!`` or ``Err:502``."""

    __slots__ = ()


def trim(text: str) -> str:
    """Remove padding and invisible characters."""
    return (text if text.isascii() else text.translate(_INVISIBLE)).strip()


def fold(name: str) -> str:
    """The form in which names are compared: without case, padding or Unicode variation."""
    return " ".join(unicodedata.normalize("NFKC", trim(name)).casefold().split())


def one_unicode_form(cells: Iterable[T]) -> list[T]:
    """An é may be one character or two. Names that differ only so are one, and keep their first form."""
    first: dict[str, T] = {}
    return [
        first.setdefault(unicodedata.normalize("NFC", cell), cell) if isinstance(cell, str) else cell for cell in cells
    ]


def filled_cells(cells: Iterable[Cell]) -> list[Cell]:
    """The cells that are not blank."""
    return [cell for cell in cells if cell is not None]


def is_moment(cell: Cell) -> bool:
    """Whether a cell looks like a date or a time of day."""
    return isinstance(cell, str) and len(cell) > 3 and _MOMENT.fullmatch(cell) is not None


def bound_in(text: str) -> tuple[int, str]:
    """The side of the bound that a cell such as ``>60`` begins with, or 0; and the rest of it."""
    return split_bound(text if text.isascii() else text.translate(_OTHER_SIGNS))


def is_measurement(cell: Cell) -> bool:
    """Whether a cell looks like data and not like a name: a number, a bound, a time or a missing value."""
    if not isinstance(cell, str):
        return cell is not None
    return not isinstance(cell, Verbatim) and (
        is_numeral(bound_in(cell)[1]) or is_moment(cell) or cell.lower() in MISSING
    )


def needs_guard(text: str) -> bool:
    """Whether a spreadsheet, or the reader, would take this text for something else."""
    body = text.lstrip("'")
    if body != text and body in ("True", "False", ""):  # the writer guards these only as Verbatim
        return True
    return body.startswith(("=", "+", "-", "@")) or body != trim(body) or body in ERROR_VALUES or is_numeral(body)


def unguarded(text: str) -> Verbatim | None:
    """The text without the writer's guarding apostrophe; None if it has none."""
    return Verbatim(text[1:]) if text[:1] == "'" and needs_guard(text) else None


def from_field(field: str) -> Cell:
    """The cell for a field of a text file. Undoes the writer's guarding apostrophe, and Excel's ``="007"``."""
    if field[:1] == "'" and (text := unguarded(field)) is not None:
        return text
    if field[:2] == '="' and field.count('"') == 2 and field.endswith('"'):
        return Verbatim(field[2:-1]) or None
    return trim(field) or None
