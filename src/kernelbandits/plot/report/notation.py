"""How a report writes a study's settings and estimates: in their units, and to no more digits than are known."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._censored import Reading, limit_of, on_side, side_of
from kernelbandits._phrases import listed, to_precision
from kernelbandits._templates import as_cell, as_estimate, give_or_take
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.tables.units import IN_PERCENT, PERCENT, Unit, unit_in_name
from kernelbandits.spaces import Real
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.expressions.syntax import Call, Constant, Name, Node, names_in, number_in, parse

NO_UNIT = Unit()
MAX_PLACES, MAX_PLAIN = 6, 1e15  # beyond these, a number may have an exponent


class Band(NamedTuple):
    """An estimate with its interval. It `is_measured` if it lies within the range of the results that are exact."""

    mean: float
    lower: float
    upper: float
    is_measured: bool = False

    @property
    def is_open(self) -> bool:
        """Whether it lacks an end, as beyond a limit past which only bounds are known."""
        return not math.isfinite(self.upper - self.lower)

    @property
    def has_mean(self) -> bool:
        """That of an open band may be an extrapolation, which says nothing."""
        return not self.is_open or (self.is_measured and math.isfinite(self.spread))

    @property
    def spread(self) -> float:
        """Its width or, if it is open, twice that of its narrower side."""
        return 2 * min(self.upper - self.mean, self.mean - self.lower) if self.is_open else self.upper - self.lower

    @property
    def has_range(self) -> bool:
        """An objective that the settings alone give, such as a price, has none."""
        return not self.is_open and self.lower < self.upper


class Quantity(NamedTuple):
    """A metric or an objective."""

    name: str
    unit: Unit = NO_UNIT

    def number(self, value: float, spread: float | None = None) -> str:
        """To three digits, or to the place that shows two of the `spread`, so that an interval's figures line up."""
        value, spread = self._scale * value, spread and self._scale * spread
        places = 1 - math.floor(math.log10(spread)) if spread and 0 < spread < math.inf else None
        if places is None or places > MAX_PLACES or not abs(value) < MAX_PLAIN:
            return self._around(as_estimate(value, spread))
        if not round(value, places):
            return self._around(as_estimate(float(f"{value:.1g}")))
        return self._around(f"{round(value, places) + 0.0:,.{max(places, 0)}f}")

    def exact(self, value: Reading) -> str:
        """A result as it was told, but for a rate, which is a percentage."""
        if self.unit != PERCENT:
            return as_cell(value)
        return f"{on_side(side_of(value), 100 * limit_of(value)):.4g}%"

    def difference(self, size: float, spread: float | None = None) -> str:
        """That between two percentages is in points."""
        text = self.number(size, spread)
        return f"{text.rstrip(' %')} percentage points" if self.unit in (PERCENT, IN_PERCENT) else text

    def mean(self, band: Band, like: Band | None = None) -> str:
        """Or the end that is known, if the band has none. It has no fewer places than the band that it is `like`."""
        if not band.has_mean:
            return self.known_end(band)
        return self.number(band.mean, min(band.spread, like.spread) if like and like.has_range else band.spread)

    def known_end(self, band: Band) -> str:
        """Of an open band."""
        spread = band.spread if band.has_mean else None
        if math.isfinite(band.lower):
            return f"at least {self.number(band.lower, spread)}"
        return f"at most {self.number(band.upper, spread)}" if math.isfinite(band.upper) else "not known"

    def give_or_take(self, mean: float, std: float) -> str:
        return self._around(give_or_take(self._scale * mean, self._scale * std))

    def ends(self, band: Band) -> tuple[str, str]:
        spread = band.upper - band.lower
        return self.number(band.lower, spread), self.number(band.upper, spread)

    @property
    def _scale(self) -> float:
        return 100.0 if self.unit == PERCENT else 1.0

    def _around(self, digits: str) -> str:
        return f"{'-' * digits.startswith('-')}{self.unit.before}{digits.removeprefix('-')}{self.unit.after}"


class Notation:
    """Of one study. `reward` is what its reader calls the objective."""

    def __init__(self, schema: Schema, reward: str) -> None:
        self._schema = schema
        setup = schema.setup
        goal = setup.goal
        own_name = goal.label if goal.objective else reward
        self.metrics = {
            name: Quantity(name if goal.named else own_name, self._unit_of_metric(name)) for name in goal.metrics
        }
        self.objectives = [self._of_objective(each) for each in goal.objectives]
        self.aim = as_written(reward) if goal.objective else reward
        if len(self.objectives) == 1:
            self.objectives = [self.objectives[0]._replace(name=self.aim)]

    def names_of(self, metrics: Iterable[str]) -> list[str]:
        return [self.metrics[name].name for name in metrics]

    def values(self, inputs: Mapping[str, Any], *, exactly: bool = False) -> dict[str, str]:
        """The settings of a choice, or the values of a context, less those that a name among them implies."""
        written = self.exact_value if exactly else self.value
        return {name: written(name, value) for name, value in inputs.items() if name not in self._implied}

    def value(self, name: str, value: Any) -> str:
        """A number from a range is rounded to about a thousandth of that, unless it might then break a constraint."""
        kind, goal = self._schema.inputs[name], self._schema.setup.goal
        is_free = not any(name in each.names for each in goal.parameter_constraints)
        if is_free and isinstance(kind, Real) and isinstance(value, float) and not kind.step and kind.has_range:
            value = float(to_precision(value, abs(value) if kind.log else (kind.high - kind.low) / 2))
        return self.exact_value(name, value)

    def exact_value(self, name: str, value: Any) -> str:
        """In a context, None is a missing value, unless a `Choice` lists it."""
        kind, unit = self._schema.inputs[name], self.units[name]
        if value is None and name in self._schema.contexts and None not in getattr(kind, "values", ()):
            return "missing"
        if type(value) not in (int, float):
            return as_cell(value)
        return unit.around(as_cell(100.0 * value if unit == PERCENT else value))

    def named(self, inputs: Mapping[str, Any], arm: int | None = None, *, exactly: bool = False) -> str:
        """As in "solvent = water, temperature = 40 °C". An arm that those do not name also has its number."""
        values = self.values(inputs, exactly=exactly)
        if arm is not None and (self._has_twins or self._schema.vectors.keys() >= values.keys()):
            values = {name: text for name, text in values.items() if name not in self._schema.vectors}
            values["arm"] = str(arm)
        return ", ".join(f"{name} = {value}" for name, value in values.items())

    def limit(self, text: str) -> str:
        """A constraint in words, as in "cost at most 5" or "solvent is never water". Any other stays a formula."""
        return self._in_words(parse(text)) or as_written(text)

    def limited_by(self, text: str) -> str:
        """What a constraint is on: its metrics, or else its inputs."""
        names = names_in(parse(text))
        return listed([name for name in names if name not in self._schema.inputs] or names, 3)

    def _in_words(self, statement: Node) -> str | None:
        """The parser has turned `a >= b` into `b <= a`, and `a < b < c` and `in` into their parts."""
        match statement:
            case Call("<=" | "<" as sign, (Name(name), bound)) if (number := number_in(bound)) is not None:
                return f"{name} {'at most' if sign == '<=' else 'under'} {self._bound(name, number)}"
            case Call("<=" | "<" as sign, (bound, Name(name))) if (number := number_in(bound)) is not None:
                return f"{name} {'at least' if sign == '<=' else 'over'} {self._bound(name, number)}"
            case Call("not", (Call("==", (Name(name), Constant(value))),)):
                return f"{name} is never {self._bound(name, value)}"
            case Call("not", (Call("or", parts),)):
                return self._in_words(Call("and", tuple(Call("not", (part,)) for part in parts)))
            case Call("and", parts):
                words = [each for each in map(self._in_words, parts) if each]
                return " and ".join(words) if len(words) == len(parts) else None
        return None

    def _bound(self, name: str, value: Any) -> str:
        """With all its digits, and the unit of the input or the metric that a formula calls by this name."""
        if not isinstance(value, float):
            return as_cell(value)
        goal = self._schema.setup.goal
        metrics = dict(zip(goal.named or [goal.label], self.metrics.values(), strict=True))
        unit = metrics[name].unit if name in metrics else self.units.get(name, NO_UNIT)
        return unit.around(f"{100 * value if unit == PERCENT else value:.12g}")

    @cached_property
    def _has_twins(self) -> bool:
        """Whether two arms have the same settings, and a model that tells them apart."""
        rows = self._schema.space.rows
        return rows is not None and self._schema.setup.indexed_by_arm and len(np.unique(rows, axis=0)) < len(rows)

    @cached_property
    def _implied(self) -> set[str]:
        schema = self._schema
        implied: set[str] = set()
        for name in schema.parameters:
            if name not in implied:
                implied.update(schema.descriptors.evident(name))
        return implied

    @cached_property
    def units(self) -> dict[str, Unit]:
        """That of each input."""
        return {name: self._unit_of(name) for name in self._schema.inputs}

    def _unit_of(self, column: str) -> Unit:
        """None is written after a number whose column's name has it already."""
        return NO_UNIT if unit_in_name(column) else self._schema.unit(column) or NO_UNIT

    def _unit_of_metric(self, name: str) -> Unit:
        is_rate = self._schema.setup.models[name].likelihood == "bernoulli"
        return PERCENT if is_rate else self._unit_of(self._schema.rewards[name])

    def _of_objective(self, objective: Expression) -> Quantity:
        unit = self.metrics[objective.metrics[0]].unit if isinstance(objective.tree, Name) else NO_UNIT
        return Quantity(as_written(objective.text), unit)


def as_written(formula: str) -> str:
    """As it is on paper. Its backticks only quote names, which stay as they are."""
    parts = formula.split("`")
    parts[::2] = [re.sub(r" *(?<!\*)\*(?!\*) *", " × ", part) for part in parts[::2]]
    return "".join(parts)
