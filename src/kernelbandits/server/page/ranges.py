"""Ranges and limits as they are typed into a page. Their fields are in ranges.html, and ranges.js reads those."""

import re
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field

from kernelbandits._checks import shown
from kernelbandits.io.sheets.scales import MOST_A_FRACTION
from kernelbandits.io.tables.numerals import parse
from kernelbandits.io.tables.units import IN_PERCENT, PERCENT, Unit, is_quantity, split_unit, unit_in_name
from kernelbandits.server.fields import Body
from kernelbandits.spaces import Choice, Integer, Real, Value
from kernelbandits.spaces.columns import MAX_NUMBER
from kernelbandits.spaces.expressions.syntax import Call, Mistake, Name, number_in
from kernelbandits.spaces.expressions.syntax import parse as parse_expression

Text = Annotated[str, Field(max_length=1000)]
_SIGNS = {"at most": "<=", "at least": ">="}
_SEPARATOR = re.compile(r";|,\s")  # a bare comma may be part of 1,5 or of 1,4-dioxane


def number_typed(text: str, what: str, unit: Unit | None = None) -> int | float:
    """A number with either decimal mark, and perhaps with the `unit` in which the study counts. `what` is its field."""
    text = numeral = text.strip()
    if not text:
        raise ValueError(f"{what} is blank. Type a number.")
    if quantity := split_unit(text):
        numeral = quantity[0]
        if unit is None or unit.name != quantity[1].name:
            remedy = f"Give it in {unit}." if unit else "Type the number alone, and put its unit in the name."
            raise ValueError(f"{what} is in {quantity[1]}. {remedy}")
    point, comma = parse(numeral, "."), parse(numeral, ",")
    if point and comma and point.value != comma.value and "," in numeral:
        raise ValueError(f"{what} is {text}, which may mean {point.value} or {comma.value}. Type one of those.")
    if (number := point or comma) is None or abs(number.value) > MAX_NUMBER:
        raise ValueError(f"{what} must be a number, such as 12.5, but it is {shown.repr(text)}.")
    if not numeral.endswith("%"):
        if unit == PERCENT and abs(number.value) > MOST_A_FRACTION:
            raise ValueError(f"{what} is a share, so type {text}% or {number.shifted(-2).value}.")
        return number.value
    if unit not in (PERCENT, IN_PERCENT):
        raise ValueError(f"{what} has a % sign. Type the number alone, as you write its other values.")
    return number.value if unit == PERCENT else number.shifted(2).value


def quoted(name: str) -> str:
    """A name as it stands in a formula."""
    if "`" in name:
        raise ValueError(f"The name {shown.repr(name)} has the character `, so it cannot be in an aim or a limit.")
    with suppress(Mistake):
        if parse_expression(name) == Name(name):
            return name
    return f"`{name}`"


def exclusion(name: str, value: Value) -> str:
    """The constraint that rules out one value of a list."""
    mark = "" if not isinstance(value, str) else '"' if "'" in value else "'"  # a formula has no escapes
    if mark and mark in str(value):
        raise ValueError(f"The value {shown.repr(value)} of {name} has both kinds of quote, so it cannot be ruled out.")
    return f"{quoted(name)} != {mark}{value}{mark}"


def _text(number: float) -> str:
    return repr(number).removesuffix(".0")


class TypedRange(Body):
    """The values that one setting may take. A list has a value on each line, or one line with separators."""

    name: Text
    kind: Literal["numbers", "whole", "list"] = "numbers"
    low: Text = ""
    high: Text = ""
    step: Text = ""
    log: bool = False
    values: str = ""

    @classmethod
    def of(cls, name: str, parameter: Real | Integer | Choice) -> Self:
        """With its fields filled in."""
        if isinstance(parameter, Choice):
            return cls(name=name, kind="list", values="\n".join(map(str, parameter.values)))
        step = getattr(parameter, "step", None)
        return cls(
            name=name,
            kind="whole" if isinstance(parameter, Integer) else "numbers",
            low=_text(parameter.low),
            high=_text(parameter.high),
            step=_text(step) if step else "",
            log=parameter.log,
        )

    @property
    def is_blank(self) -> bool:
        fields = [self.values] if self.kind == "list" else [self.low, self.high, self.step]
        return not "".join([self.name, *fields]).strip()

    def parameter(self, unit: Unit | None = None) -> Real | Integer | Choice:
        """`unit` is the setting's, if that is known otherwise than from its name."""
        if not (name := self.name.strip()):
            raise ValueError("A setting has no name. Fill in its “Name”, or remove it.")
        unit = unit or unit_in_name(name)
        if self.kind == "list":
            return self._choice(name, unit)
        low, high = number_typed(self.low, f"“From” of {name}", unit), number_typed(self.high, f"“To” of {name}", unit)
        if low > high:
            raise ValueError(f"“From” of {name} is above its “To”. Swap them.")
        if self.log and low <= 0:
            raise ValueError(f"On a log scale, “From” of {name} must be above 0.")
        if self.kind == "whole" and (low % 1 or high % 1):
            raise ValueError(f"{name} takes whole numbers, so its “From” and “To” must be whole.")
        step = number_typed(self.step, f"“Step” of {name}", unit) if self.step.strip() else None
        if self.kind == "numbers" and step is not None and (step <= 0 or low < high < low + step * (1 - 1e-9)):
            raise ValueError(f"“Step” of {name} must be above 0 and fit in the range. Leave it blank for any value.")
        try:
            return Integer(int(low), int(high), self.log) if self.kind == "whole" else Real(low, high, self.log, step)
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None

    def texts(self) -> list[str]:
        """A list's values as they were typed, each once."""
        lines = self.values.strip().splitlines()
        parts = _SEPARATOR.split(lines[0]) if len(lines) == 1 else lines
        return list(dict.fromkeys(filter(None, map(str.strip, parts))))

    def _choice(self, name: str, unit: Unit | None) -> Choice:
        texts = self.texts()
        if not texts or (len(texts) == 1 and "," in texts[0]):
            raise ValueError(f"Type the values of {name}, one on each line.")
        values: list[Value] = list(texts)
        if all(is_quantity(text) and not re.fullmatch(r"0\d+", text) for text in texts):  # 007 is a label
            values = [number_typed(text, f"A value of {name}", unit) for text in texts]
        try:
            return Choice(list(dict.fromkeys(values)))
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None


class TypedLimit(Body):
    """A bound on a result or a setting."""

    name: Text
    side: Literal["at most", "at least"] = "at most"
    number: Text = ""

    @classmethod
    def of(cls, constraint: str) -> Self | None:
        """None for a constraint that these fields cannot show."""
        match parse_expression(constraint):  # which turns `a >= b` into `b <= a`
            case Call("<=", (Name(name), bound)) if (number := number_in(bound)) is not None:
                return cls(name=name, side="at most", number=_text(number))
            case Call("<=", (bound, Name(name))) if (number := number_in(bound)) is not None:
                return cls(name=name, side="at least", number=_text(number))
        return None

    def constraint(self, unit: Unit | None = None) -> str:
        """As in `cost <= 5`. `unit` is that of what is bounded: `PERCENT` for a share, which holds 5% as 0.05."""
        if not self.name:
            raise ValueError("Choose what the limit is on, or remove it.")
        number = number_typed(self.number, f"The limit on {self.name}", unit or unit_in_name(self.name))
        return f"{quoted(self.name)} {_SIGNS[self.side]} {_text(number)}"
