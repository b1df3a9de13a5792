"""From what people type, in a cell or an option, to the values of a study, and back."""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from kernelbandits._checks import hint
from kernelbandits.io.sheets.input_scales import input_on_scale
from kernelbandits.io.sheets.scales import known_unit
from kernelbandits.io.tables import Cell, Number
from kernelbandits.io.tables.cells import Verbatim, fold
from kernelbandits.io.tables.numerals import is_numeral, parse
from kernelbandits.io.tables.typed import OptionTable
from kernelbandits.io.tables.units import Unit, split_unit
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import Categories, Column, identity
from kernelbandits.study.clock import time_of


def to_cell(column: Column, value: Value) -> Cell:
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


def _only(values: list[Value] | list[int | float] | list[str]) -> list[Value]:
    return list(values) if len(values) == 1 else []


def is_quantity(text: str) -> bool:
    """Whether text is a number, with or without a unit or a % sign."""
    return is_numeral(text) or split_unit(text.strip()) is not None


def number_from(text: str, what: str) -> float:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        number = {"true": 1.0, "false": 0.0}.get(text.lower(), math.nan)
    if not math.isfinite(number):
        raise ValueError(f"{what} must be a finite number such as 1234.5, got {text!r}")
    return number


def time_from(text: str | None, what: str = "--time") -> float | None:
    """A number as it is; a date or "now" as days since 1970, in local time unless it names a zone."""
    if text is None:
        return None
    with suppress(ValueError):
        return time_of(number_from(text, what))
    with suppress(TypeError):
        return time_of(datetime.datetime.now() if text == "now" else text)
    raise ValueError(f"{what} must be a number, a date such as 2031-05-17 09:30, or now; got {text!r}")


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
    pairs: Iterable[str] | None, columns: Mapping[str, Column], option: str, unit_of: Callable[[str], Unit | None]
) -> dict[str, Value]:
    """The values of a repeatable NAME=VALUE option."""
    values: dict[str, Value] = {}
    for name, value in (assignment(pair, columns, option, unit_of) for pair in pairs or ()):
        if name in values:
            raise ValueError(f"{option} gives {name} twice")
        values[name] = value
    return values


def assignment(
    pair: str, columns: Mapping[str, Column], option: str, unit_of: Callable[[str], Unit | None]
) -> tuple[str, Value]:
    """One NAME=VALUE. A number may have the unit that the study counts it in."""
    name, text = split(pair, columns, option)
    column, unit = columns[name], unit_of(name)
    if isinstance(column, Categories):
        return name, category(column, text or None, False, lambda: parse(text, "."))
    if unit and is_quantity(text) and "," not in text:
        table = OptionTable({name: (f"{option} {name}", text)})
        if number := input_on_scale(table, 0, name, column, unit, known_unit(table, name, unit)):
            text = str(number.value)
    return name, column.meant(name, number_from(text, f"{option} {name}"))
