"""From what people type, in a cell or an option, to the values of a study, and back."""

import datetime
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

from kernelbandits._checks import hint
from kernelbandits._wording import advice, by_reader, named, use
from kernelbandits.io.sheets.input_scales import input_on_scale
from kernelbandits.io.sheets.scales import known_unit
from kernelbandits.io.sheets.vectors import vector_from
from kernelbandits.io.tables import MISSING, Cell, Number
from kernelbandits.io.tables.cells import Verbatim, fold
from kernelbandits.io.tables.numerals import is_numeral, parse
from kernelbandits.io.tables.typed import OptionTable
from kernelbandits.io.tables.units import Unit, is_quantity
from kernelbandits.spaces import Choice, Value, Vector
from kernelbandits.spaces.columns import Categories, Column, identity
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.study.clock import time_of

Kind: TypeAlias = Column | Vector
"""What an input is. The value of a `Vector` is a list."""

_WHOLE = re.compile(r"(-?[1-9][0-9]{0,14}|0)(\.0+)?")  # pandas writes 7.0 in a column that has a gap
SECONDS: dict[str, float] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}


def to_cell(column: Kind, value: Any) -> Any:
    """Text is marked as such where another of the column's values would be written the same way."""
    if isinstance(column, Categories) and isinstance(value, str):
        twin = {"True": True, "False": False, "": None}.get(value, value)
        if twin is not value and identity(twin) in column.positions:
            return Verbatim(value)
    return value


@lru_cache(maxsize=256)
def _spellings(column: Categories) -> dict[str, list[Value]]:
    spellings: dict[str, list[Value]] = {}
    for value in column.values:
        spellings.setdefault(fold(str(value)), []).append(value)
    return spellings


def category(
    column: Categories, cell: Cell, is_text: bool, read: Callable[[], Number | None], any_case: bool = True
) -> Value:
    """The value that a cell stands for, or the cell itself if there is none. `read` gives the cell as a number."""
    if takes_others(column) and cell is not None:
        return _id(column, cell, is_text)
    text, forms = str(cell), list[Value]()
    if cell is None:
        forms = [None, ""]
    elif not is_text and text.lower() in ("true", "false"):
        forms = [text.lower() == "true"]
    elif not is_text and is_numeral(text):
        numbers = [value for value in column.values if isinstance(value, int | float) and not isinstance(value, bool)]
        if numbers and not (text[0] == "0" and text[1:2].isdigit() and identity(text) in column.positions):
            number = read()
            forms = [] if number is None else [number.value]
            if number and number.digits >= 3:
                forms += _only([value for value in numbers if number.is_rounding_of(value)])
    if cell is not None:
        forms.append(text)
        if any_case or text.lower() in ("true", "false"):  # a spreadsheet writes TRUE for true
            forms += _only(_spellings(column).get(fold(text), []))
        if not is_text and text.isdecimal():  # a spreadsheet dropped the zeros of 007
            forms += _only([v for v in column.values if isinstance(v, str) and v.lstrip("0") == text.lstrip("0")])
    known = (column.positions[identity(form)] for form in forms if identity(form) in column.positions)
    position = next(known, None)
    return (None if cell is None else text) if position is None else column.values[position]


def _id(column: Choice, cell: Cell, is_text: bool) -> Value:
    """Any text may be another id here, so case and leading zeros count."""
    if isinstance(cell, str) and not is_text:
        if whole := _WHOLE.fullmatch(cell):
            cell = int(whole[1])
        elif cell.lower() in ("true", "false") and identity(truth := cell.lower() == "true") in column.positions:
            return truth
    return column.as_held(cell)


def says_missing(column: Kind, cell: Cell) -> bool:
    """Whether an input's cell is a word such as NA. Among categories, only one that can be none of them is."""
    word = str(cell).lower()
    if not isinstance(column, Categories):
        return word in MISSING
    return word in MISSING and word != "none" and not takes_others(column) and word not in _spellings(column)


def _only(values: list[Value] | list[int | float] | list[str]) -> list[Value]:
    return list(values) if len(values) == 1 else []


def number_from(text: str, what: str) -> float:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        number = {"true": 1.0, "false": 0.0}.get(text.lower(), math.nan)
    if not math.isfinite(number):
        raise ValueError(f"{what} must be a finite number such as 1234.5, got {text!r}")
    return number


def time_from(text: str | None, what: str | None = None) -> float | None:
    """A number as it is; a date or "now" as days since 1970, in local time unless it names a zone."""
    if text is None:
        return None
    what = what or named("time")
    with suppress(ValueError):
        return time_of(number_from(text, what))
    with suppress(TypeError):
        return time_of(datetime.datetime.now() if text == "now" else text)
    raise ValueError(f"{what} must be a number, a date such as 2031-05-17 09:30, or now; got {text!r}")


def window_from(given: Any, what: str) -> Any:
    """A duration such as 2h as a `timedelta`, and other text as a number. What is no text stays as it is."""
    if not isinstance(given, str):
        return given
    number, unit = re.fullmatch(r"(.*?)\s*([a-z]*)", given.strip().lower(), re.DOTALL).groups()  # type: ignore[union-attr]
    with suppress(ValueError, KeyError, OverflowError):
        length = number_from(number, what)
        return datetime.timedelta(seconds=length * SECONDS[unit]) if unit else length
    raise ValueError(f"{what} must be a number, or a duration such as 90s, 30min, 2h, 3d or 1w; got {given!r}")


def no_column(name: str) -> str | None:
    """How to say that a table has no such column, as the end of a sentence. A full stop would pass for the header."""
    return advice("{}{}", use("column", f"{name}=", quote=str), by_reader(programmer="", page=".")) or None


def name_among(given: str, names: Collection[str], option: str) -> str:
    """The name that is meant, whatever its case."""
    for name in [given] if given in names else names:
        if fold(name) == fold(given):
            return name
    raise ValueError(f"{option}: unknown name {given!r}; {hint(given, names)}")


def split(pair: str, names: Iterable[str], option: str) -> tuple[str, str]:
    """NAME=VALUE, where either side may itself hold an equals sign."""
    known = list(names)
    if not known:
        raise ValueError(f"{option} does not apply: this study was made without it")
    cuts = [(pair[:at], pair[at + 1 :]) for at, letter in enumerate(pair) if letter == "="]
    if not cuts:
        raise ValueError(f"{option} takes NAME=VALUE, got {pair!r}")
    for form in (str, fold):
        for given, value in cuts:
            for name in known:
                if form(name) == form(given):
                    return name, value
    raise ValueError(f"{option}: unknown name {cuts[0][0]!r}; {hint(cuts[0][0], known)}")


def assignments(
    pairs: Iterable[str] | None,
    columns: Mapping[str, Kind],
    option: str,
    unit_of: Callable[[str], Unit | None],
    *,
    are_contexts: bool = False,
) -> dict[str, Any]:
    """The values of a repeatable NAME=VALUE option."""
    values: dict[str, Any] = {}
    for name, value in (assignment(pair, columns, option, unit_of, is_context=are_contexts) for pair in pairs or ()):
        if name in values:
            raise ValueError(f"{option} gives {name} twice")
        values[name] = value
    return values


def assignment(
    pair: str,
    columns: Mapping[str, Kind],
    option: str,
    unit_of: Callable[[str], Unit | None],
    *,
    is_context: bool = False,
) -> tuple[str, Any]:
    """One NAME=VALUE. A number may have the unit that the study counts it in.

    The value of a context, or of a conditional parameter, may be missing.
    """
    name, text = split(pair, columns, option)
    column, unit = columns[name], unit_of(name)
    if isinstance(column, Vector):
        return name, vector_from(text, column.size, f"{option} {name}")
    if (is_context or column.when) and (says_missing(column, text) or not (text or isinstance(column, Categories))):
        return name, None
    if isinstance(column, Categories):
        return name, category(column, text or None, False, lambda: parse(text, "."))
    if unit and is_quantity(text) and "," not in text:
        table = OptionTable({name: (f"{option} {name}", text)})
        if number := input_on_scale(table, 0, name, column, unit, known_unit(table, name, unit)):
            text = str(number.value)
    return name, column.meant(name, number_from(text, f"{option} {name}"))
