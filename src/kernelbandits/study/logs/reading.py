"""From Arrow's columns to a study's codes. Numbers are read as arrays, and any other value once for each batch."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from kernelbandits._censored import split_bound
from kernelbandits._checks import checked_key, whole
from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits._phrases import listed
from kernelbandits.spaces import Context, Real, Vector
from kernelbandits.spaces.columns import MISSING, is_absent
from kernelbandits.spaces.goal import REWARD, Goal
from kernelbandits.spaces.vectors import numbered, numbered_among
from kernelbandits.study.clock import SECONDS_A_DAY, time_of
from kernelbandits.study.frames import ARM, MOST_NAMED
from kernelbandits.study.locating import arm_at
from kernelbandits.study.logs.files import arrow
from kernelbandits.study.logs.rows import Hashes, Headers, hashes_of
from kernelbandits.study.trials import bound_column

TIME = "time"
NO_BOUNDS = "a log outside the study takes exact results only. A study learns from bounds that are recorded in it"


class BadRow(ValueError):
    """Something is wrong in a `row` of a batch."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem)
        self.row = row


class Reader:
    """For a partition that has these `names` of columns. It refuses one that lacks the `needed` metrics or an input.

    Attributes:
        rewards: The column of each metric that has one.
        marks: The columns that may say of those that a result is a bound, each with its metric.
        key: That of the keys, or None; and `time` likewise.
        inputs: Those of the parameters and the context.
    """

    def __init__(self, goal: Goal, headers: Headers, needed: Collection[str], names: list[str]) -> None:
        self._goal, self._names = goal, names
        given = headers.reward
        usual = {name: name for name in goal.metrics} | (
            {REWARD: goal.label} if goal.label in names and not goal.named else {}
        )
        if isinstance(given, Mapping):
            usual |= given
        elif given != REWARD:
            if len(goal.metrics) > 1:
                raise ValueError(f"with several metrics, reward must map them to columns, got {given!r}")
            usual = {goal.primary_metric: given}
        self.rewards = {name: self.required(usual[name]) for name in goal.metrics if name in needed}
        self.marks = {header: name for name in self.rewards for header in self._marks_of(name)}
        self.key = self._optional(headers.key, Headers().key)
        self.time = self._optional(headers.time, Headers().time)
        self._parameters = [name for name in goal.space.inputs if name in names and name not in goal.space.vectors]
        self._is_by_arm = not self._parameters and ARM in names
        if not self._parameters:
            self._parameters = [ARM if self._is_by_arm else self.required(next(iter(goal.space.inputs)))]
        self._seen = (
            {name: self._columns_of(name, kind) for name, kind in goal.context.declared.items()} if goal.context else {}
        )
        self.inputs = [*self._parameters, *(each for columns in self._seen.values() for each in columns)]

    def required(self, name: str) -> str:
        if name not in self._names:
            raise ValueError(
                f"there is no column {name!r}; the columns are {listed(list(map(repr, self._names)), MOST_NAMED)}"
            )
        return name

    def arms(self, batch: Any) -> Ints:
        which = np.zeros(len(batch), dtype=np.int64)
        for name in self._parameters:
            values, places = _distinct(batch[name])
            _, firsts, which = np.unique(which * len(values) + places, return_index=True, return_inverse=True)
        points = batch.select(self._parameters).take(firsts).to_pylist()
        return _read_each(self._arm, points, which).astype(np.int64)

    def contexts(self, batch: Any) -> tuple[Floats, Context | None]:
        """Their codes, and a copy of the context that knows the ids of this batch."""
        if self._goal.context is None:
            return np.empty((len(batch), 0)), None
        context = Context.for_new_study(self._goal.context.declared)
        codes = np.empty((len(batch), len(context.columns)))
        for name, headers in self._seen.items():
            part = context.inputs[name]
            if name in context.vectors and headers == [name]:
                codes[:, part] = _vectors(name, batch[name], part.stop - part.start)
            else:
                for place, header in enumerate(headers, part.start):
                    own = numbered(name, len(headers))[place - part.start] if name in context.vectors else name
                    codes[:, place] = _codes(context, own, batch[header])
        return codes, context

    def values(self, batch: Any) -> Floats:
        """With a column for each of the study's metrics."""
        blank = np.full(len(batch), np.nan)
        columns = (self.rewards.get(name) for name in self._goal.metrics)
        return np.column_stack([blank if name is None else numbers_in(name, batch[name]) for name in columns])

    def refuse_bounds(self, batch: Any) -> None:
        """Both those that are text, such as `>60`, and those that are marked in a column of their own."""
        for header, name in [*zip(self.rewards.values(), self.rewards, strict=True), *self.marks.items()]:
            if not _is_numeric(batch[header]) and not arrow().types.is_nested(batch[header].type):
                values, places = _distinct(batch[header])
                is_bound = np.array([isinstance(each, str) and split_bound(each)[0] != 0 for each in values], bool)
                refuse(is_bound[places], f"{name} is only a bound, by the column {header!r}, and {NO_BOUNDS}")

    def keys(self, batch: Any) -> Hashes:
        if self.key is None:
            return np.zeros(len(batch), np.uint64)
        pa, column = arrow(), batch[self.key]
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type) or pa.types.is_integer(column.type):
            return hashes_of(column.cast(pa.large_string()).to_pylist())
        return hashes_of(None if is_absent(key) else checked_key(key) for key in column.to_pylist())

    def times(self, batch: Any) -> Floats:
        pa, column = arrow(), batch[self.time]
        if pa.types.is_timestamp(column.type):
            seconds = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
            return numbers_in(TIME, seconds) / 1e6 / SECONDS_A_DAY
        if _is_numeric(column):
            return numbers_in(TIME, column)
        return _read_each(time_of, *_distinct(column))

    def _marks_of(self, metric: str) -> list[str]:
        """As `to_frame` names them, which gives way to an input of the same name."""
        column, inputs = self.rewards[metric], self._goal.columns
        owners = [metric if self._goal.named else None, None if column == REWARD else column]
        headers = (f"trial_{header}" if header in inputs else header for header in map(bound_column, owners))
        return [header for header in headers if header in self._names]

    def _optional(self, name: str | None, usual: str | None) -> str | None:
        """A column need not be there under its usual name."""
        is_lacking = name == usual and (name not in self._names or name in self._goal.columns)
        return None if name is None or is_lacking else self.required(name)

    def _columns_of(self, name: str, kind: object) -> list[str]:
        numbers = numbered_among(self._names, name, kind.size) if isinstance(kind, Vector) else []
        return numbers or [self.required(name)]

    def _arm(self, point: dict[str, Any]) -> int:
        space = self._goal.space
        assert space.rows is not None
        if self._is_by_arm:
            return whole(ARM, point[ARM], 0, len(space.rows) - 1)
        return arm_at(space, point, "the row")


def numbers_in(name: str, column: Any) -> Floats:
    """NaN where a cell is blank."""
    pa = arrow()
    if not (_is_numeric(column) or pa.types.is_null(column.type)):
        raise ValueError(f"the column {name!r} must hold numbers, and its type is {column.type}")
    numbers: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    refuse(np.isinf(numbers), f"{name} must be finite")
    return numbers


def refuse(is_bad: Bools, problem: str) -> None:
    if is_bad.any():
        raise BadRow(problem, int(is_bad.argmax()))


def _is_numeric(column: Any) -> bool:
    types = arrow().types
    return any(test(column.type) for test in (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal))


def _distinct(column: Any) -> tuple[list[Any], Ints]:
    """The values, and which of them each cell has."""
    pa = arrow()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_null(column.type):
        return [None], np.zeros(len(column), dtype=np.int64)
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _read_each(read: Callable[[Any], float | None], values: list[Any], places: Ints) -> Floats:
    numbers = np.empty(len(values))
    for place, value in enumerate(values):
        try:
            numbers[place] = read(value)
        except (TypeError, ValueError) as error:
            raise BadRow(str(error), int((places == place).argmax())) from None
    return numbers[places]


def _codes(context: Context, name: str, column: Any) -> Floats:
    parameter = context.columns[name]
    if not (isinstance(parameter, Real) and parameter.step is None and _is_numeric(column)):
        return _read_each(partial(context.code_at, name), *_distinct(column))
    numbers = numbers_in(name, column)
    if parameter.log:
        refuse(numbers <= 0, f"{name} must be positive")
    return np.where(np.isnan(numbers), MISSING, numbers)


def _vectors(name: str, column: Any, size: int) -> Floats:
    pa = arrow()
    if not hasattr(column, "flatten") or pa.types.is_struct(column.type):
        raise ValueError(f"the column {name!r} must hold lists of {size:,} numbers, and its type is {column.type}")
    lengths = pa.compute.list_value_length(column).fill_null(size).to_numpy()
    refuse(lengths != size, f"{name} must have {size:,} numbers")
    is_there = column.is_valid().to_numpy(zero_copy_only=False)
    codes = np.full((len(column), size), MISSING)
    try:
        numbers = numbers_in(name, column.flatten()).reshape(-1, size)
    except BadRow as error:
        raise BadRow(str(error), np.flatnonzero(is_there).item(error.row // size)) from None
    codes[is_there] = np.where(np.isnan(numbers), MISSING, numbers)
    return codes
