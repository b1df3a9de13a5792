"""The parameters from which a search space is declared."""

import copy
import hashlib
import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from typing import Any, Self, TypeGuard

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._checks import finite, flag, positive, shown, whole
from kernelbandits._numeric import Floats
from kernelbandits.spaces.columns import (
    MAX_NUMBER,
    MISSING,
    Categories,
    Column,
    Value,
    identity,
    plain,
    plain_cell,
    within_reach,
)
from kernelbandits.spaces.rounding import is_rounding

MAX_CHOICES = 10_000  # a given kernel sees each as a feature of its own, and takes no more
ON_STEP = 1e-4  # the share of a step by which a number may miss it, as when its last digits were dropped
FIRST_OTHER = 2**52  # the codes of the values that a `Choice` does not list run from here to twice this
NORMAL_REACH = 1e-12  # the least quantile of the normal distribution that stands in for a range


class Parameter(Column):
    """An input that the user declares: a `Real`, an `Integer` or a `Choice`."""

    @property
    @abstractmethod
    def size(self) -> float:
        """The number of values; infinite for a continuous range."""

    @abstractmethod
    def from_unit(self, places: Floats) -> Floats:
        """The valid codes at these places between 0 and 1."""

    @property
    def is_open(self) -> bool:
        """Whether it takes values that cannot be enumerated or searched, so that it suits only a context."""
        return False

    def under(self, when: str | None) -> Self:
        """The same with another condition, or with none."""
        other = copy.copy(self)
        object.__setattr__(other, "when", when)
        return other

    def _check_condition(self) -> None:
        if self.when is not None and not (isinstance(self.when, str) and self.when.strip()):
            raise TypeError(f"when must be text, such as \"optimiser == 'sgd'\", got {shown.repr(self.when)}")

    @property
    def _condition_in_repr(self) -> str:
        return "" if self.when is None else f", when={self.when!r}"

    def code_meant(self, name: str, value: Any, strict: bool) -> float:
        return self.code(name, self.meant(name, value), strict)

    def evident_codes(self, cells: Any) -> Floats | float:
        """`code_meant` for those of many cells that need no closer look, and NaN for the others."""
        return math.nan

    def grid(self) -> Floats:
        """Every code of a finite parameter."""
        return np.arange(self.size, dtype=float)

    def ends(self) -> Floats:
        """The least code and the greatest."""
        return self.from_unit(np.array([0.0, 1.0]))

    def middle(self, low: Floats, high: Floats) -> Floats:
        """A valid code about half way between each pair; one of the two if there is none between them."""
        on_scale = self.from_unit((self.unit(low) + self.unit(high)) / 2)
        plain = self.from_unit(self.unit(low / 2 + high / 2))  # on a log scale, the first may round to an end too soon
        return np.where((low < on_scale) & (on_scale < high), on_scale, np.clip(plain, low, high))


class _Range(Parameter):
    """What `Real` and `Integer` share."""

    low: float
    high: float
    log: bool

    def _check_range(self) -> None:
        object.__setattr__(self, "log", flag("log", self.log))
        if self.low > self.high:
            raise ValueError(f"low must not exceed high, got low={self.low!r} and high={self.high!r}; swap them")
        if self.log and self.low <= 0:
            raise ValueError(f"log=True needs a positive low, got low={self.low!r}")
        finite("high - low", self.high - self.low)

    def _inside(self, name: str, number: float, strict: bool) -> float:
        if (strict and not self.low <= number <= self.high) or (self.log and number <= 0):
            raise ValueError(f"{name} must lie between {self.low!r} and {self.high!r}, got {number!r}")
        return number + 0.0

    def meant(self, name: str, value: Any) -> Any:
        number = finite(name, value)
        nearest, spacing = self._nearest(number)
        if number != nearest and is_rounding(number, nearest, spacing):
            return nearest
        if not self.log:
            within_reach(name, number, self.low, self.high)
        return value

    @abstractmethod
    def _nearest(self, number: float) -> tuple[float, float]:
        """The valid value nearest to a number, and the distance from one such value to the next, or the range."""

    def features(self, codes: Floats) -> Floats:
        return np.log(codes) if self.log else codes

    @property
    def _margin(self) -> float:
        """Half a step beyond each end, so that the ends are drawn as often as their neighbours."""
        return 0.0

    @cached_property
    def _extent(self) -> tuple[float, float]:
        start, stop = self.features(np.array([self.low - self._margin, self.high + self._margin])).tolist()
        return start, (stop - start) or 1.0

    def unit(self, codes: Floats) -> Floats:
        start, span = self._extent
        return (self.features(codes) - start) / span

    def from_unit(self, places: Floats) -> Floats:
        start, span = self._extent
        numbers = np.exp(start + span * places) if self.log else start + span * places
        numbers[places >= 1], numbers[places <= 0] = self.high, self.low
        return np.minimum(np.maximum(numbers, self.low), self.high)


@dataclass(frozen=True)
class Real(_Range):
    """A number from `low` to `high`, both included. As a context it needs no range.

    Args:
        low: The least value.
        high: The greatest value.
        log: Search and model the number's logarithm.
        step: Allow only `low`, `low + step`, `low + 2·step` and so on.
        when: A statement about other parameters, such as `"optimiser == 'sgd'"`. Unless it is true, this parameter is
            *inactive*: it has no value and no effect.
    """

    low: float = -math.inf
    high: float = math.inf
    log: bool = False
    step: float | None = None
    when: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self._check_condition()
        if (self.low, self.high) == (-math.inf, math.inf):
            object.__setattr__(self, "log", flag("log", self.log))
            if self.step is not None:
                raise ValueError("step needs a range: give low and high too")
            return
        object.__setattr__(self, "low", finite("low", self.low))
        object.__setattr__(self, "high", finite("high", self.high))
        self._check_range()
        if self.step is not None:
            object.__setattr__(self, "step", positive("step", self.step))
            if (self.high - self.low) / self.step > 2**52:
                raise ValueError(f"step={self.step!r} is too fine for this range; leave it out")

    @property
    def has_range(self) -> bool:
        return self.high < math.inf

    @property
    def is_open(self) -> bool:
        return not self.has_range

    def __repr__(self) -> str:
        ends = f"low={self.low!r}, high={self.high!r}, " if self.has_range else ""
        return f"Real({ends}log={self.log!r}, step={self.step!r}{self._condition_in_repr})"

    def meant(self, name: str, value: Any) -> Any:
        if self.has_range:
            return super().meant(name, value)
        if abs(number := finite(name, value)) > MAX_NUMBER:
            raise ValueError(f"{name} must lie within ±{MAX_NUMBER:g}, got {number!r}")
        return positive(name, number) if self.log else number

    @cached_property
    def size(self) -> float:
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1

    @property
    def _margin(self) -> float:
        return 0.0 if self.step is None or self.log else self.step / 2

    @cached_property
    def _decimals(self) -> int:
        return max(-int(Decimal(repr(number)).as_tuple().exponent) for number in (self.low, self.step))

    def snap(self, numbers: Floats) -> Floats:
        """The nearest steps, rounded as a person would type them."""
        if self.step is None:
            return numbers
        snapped = self.low + self.step * np.clip(np.rint((numbers - self.low) / self.step), 0, self.size - 1)
        snapped = snapped.round(self._decimals) if 0 < self._decimals < 16 else snapped
        return np.clip(snapped, self.low, self.high) + 0.0  # type: ignore[no-any-return]

    def _nearest(self, number: float) -> tuple[float, float]:
        inside = min(max(number, self.low), self.high)
        if self.step is None:
            return inside, abs(inside) if self.log or self.low == self.high else self.high - self.low
        if inside == number and abs(math.remainder(number - self.low, self.step)) <= ON_STEP * self.step:
            return number, self.step  # `code` puts it on its step
        return float(self.snap(np.array([inside]))[0]), self.step

    def unit(self, codes: Floats) -> Floats:
        """With no range, the standard normal distribution stands in for one, here and in `from_unit`."""
        if self.has_range:
            return super().unit(codes)
        from scipy import special

        return special.ndtr(self.features(codes))  # type: ignore[no-any-return]

    def from_unit(self, places: Floats) -> Floats:
        if self.has_range:
            return self.snap(super().from_unit(places))
        from scipy import special

        numbers: Floats = special.ndtri(places.clip(NORMAL_REACH, 1 - NORMAL_REACH))
        return np.exp(numbers) if self.log else numbers

    def evident_codes(self, cells: Any) -> Floats | float:
        if self.step is not None or (numbers := np.asarray(cells)).dtype.kind not in "iuf" or numbers.ndim != 1:
            return math.nan
        numbers = numbers.astype(float) + 0.0
        is_inside = (self.low <= numbers) & (numbers <= self.high) & (np.abs(numbers) <= MAX_NUMBER)
        return np.where(is_inside & (numbers > 0) if self.log else is_inside, numbers, math.nan)

    def grid(self) -> Floats:
        return self.snap(self.low + (self.step or 0.0) * super().grid())

    def code(self, name: str, value: Any, strict: bool) -> float:
        number = finite(name, value)
        if self.step is not None:
            nearest = float(self.snap(np.array([number]))[0])
            if abs(nearest - number) <= ON_STEP * self.step:
                return nearest
            if strict and self.low <= number <= self.high:
                raise ValueError(f"{name} moves in steps of {self.step!r}, got {number!r}; the nearest is {nearest!r}")
        return self._inside(name, number, strict)

    def value(self, code: float) -> Value:
        return code


@dataclass(frozen=True)
class Integer(_Range):
    """A whole number from `low` to `high`, both included. `log` and `when` are as for a `Real`."""

    low: int
    high: int
    log: bool = False
    when: str | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        return f"Integer(low={self.low!r}, high={self.high!r}, log={self.log!r}{self._condition_in_repr})"

    def __post_init__(self) -> None:
        self._check_condition()
        object.__setattr__(self, "low", whole("low", self.low, -(2**53), 2**53))
        object.__setattr__(self, "high", whole("high", self.high, -(2**53), 2**53))
        self._check_range()

    @property
    def size(self) -> float:
        return self.high - self.low + 1

    @property
    def _margin(self) -> float:
        return 0.5

    def _nearest(self, number: float) -> tuple[float, float]:
        return float(round(number)), 1.0

    def from_unit(self, places: Floats) -> Floats:
        return np.rint(super().from_unit(places)) + 0.0

    def grid(self) -> Floats:
        return self.low + super().grid()

    def code(self, name: str, value: Any, strict: bool) -> float:
        return self._inside(name, whole(name, value, -(2**53), 2**53), strict)

    def value(self, code: float) -> Value:
        return int(code)


class Choice(Categories, Parameter):
    """One of some unordered values: text, numbers, bools or None. Each keeps its type.

    Args:
        values: Those that are known.
        other: Accept any other value too, and learn about each by itself. It is for a context, such as a shop's id.
        when: As for a `Real`.

    Attributes:
        others: The other values that have been met, by their codes. A code is a hash of the value's text, so it is
            the same in every process, and shop 7 is shop "7", which a sheet could not tell apart.
    """

    def __init__(self, values: Iterable[Value], other: bool = False, *, when: str | None = None) -> None:
        self.when = when
        self._check_condition()
        if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"values must be a list, such as ['grid', 'list'], got {shown.repr(values)}")
        first = list(islice(values, MAX_CHOICES + 1))
        if len(first) > MAX_CHOICES:
            raise ValueError(
                f"a Choice is limited to {MAX_CHOICES:,} values; for whole numbers, use Integer, and for ids in a "
                "context, Choice([], other=True)"
            )
        super().__init__([plain("each of a Choice's values", value) for value in first])
        self.other = flag("other", other)
        self.others: dict[float, Value] = {}
        if not (self.values or self.other) or len(self.positions) < len(self.values):
            raise ValueError(f"values must hold one value or more, none of them twice, got {shown.repr(values)}")

    @property
    def size(self) -> float:
        return math.inf if self.other else len(self.values)

    @property
    def categories(self) -> int:
        """The other values count as one."""
        return len(self.values) + self.other

    @property
    def is_open(self) -> bool:
        return self.other

    def extended(self, more: "Choice") -> "Choice":
        """With the values of another after its own. That one's `other` and `others` hold for it."""
        longer = Choice([*self.values, *more.values], more.other, when=self.when)
        longer.others = more.others
        return longer

    def position_of(self, value: Any) -> float | None:
        """The code of a listed value that needs no closer look; otherwise None."""
        position = self.positions.get((False, value)) if value is None or type(value) in (str, int) else None
        return None if position is None else float(position)

    def code(self, name: str, value: Any, strict: bool) -> float:
        if (position := self.position_of(value)) is not None:
            return position
        if not self.other or identity(value := plain_cell(name, value)) in self.positions:
            return super().code(name, value, strict)
        if (code := self._code_by_text(value)) >= FIRST_OTHER:
            self.others.setdefault(code, value)
        return code

    def as_held(self, value: Value) -> Value:
        """The value of the same text that is listed or has been met; otherwise this one."""
        code = self._code_by_text(value)
        return self.others.get(code, value) if code >= FIRST_OTHER else self.value(code)

    def _code_by_text(self, value: Value) -> float:
        text = text_of_id(value)
        if text in self._by_text:
            return self._by_text[text]
        digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
        return float(FIRST_OTHER + int.from_bytes(digest) % FIRST_OTHER)

    @cached_property
    def _by_text(self) -> dict[str, float]:
        return {text_of_id(value): float(position) for position, value in enumerate(self.values)}

    def value(self, code: float) -> Value:
        return self.others[code] if code >= FIRST_OTHER else self.values[int(code)]

    def unit(self, codes: Floats) -> Floats:
        return (np.minimum(codes, len(self.values)) + 0.5) / self.categories

    def from_unit(self, places: Floats) -> Floats:
        """Only values that are listed."""
        count = len(self.values)
        return np.clip(np.floor(places * count), 0, count - 1) if count else np.full(len(places), MISSING)

    def __eq__(self, other: object) -> bool:
        own = self.positions, self.other, self.when
        return isinstance(other, Choice) and own == (other.positions, other.other, other.when)

    def __hash__(self) -> int:
        return hash(self.values)

    def __repr__(self) -> str:
        return f"Choice({list(self.values)!r}{', other=True' * self.other}{self._condition_in_repr})"


def takes_others(column: object) -> TypeGuard[Choice]:
    return isinstance(column, Choice) and column.other


def text_of_id(value: Value) -> str:
    """A frame holds whole numbers as floats if any is missing."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
