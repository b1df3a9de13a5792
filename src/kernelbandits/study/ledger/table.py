"""A study's trials as columns, with a row for each. A row's number is its trial's id, and a missing number is NaN."""

import math
from typing import Any, Literal, get_args

import numpy as np

from kernelbandits._censored import on_side
from kernelbandits._columns import Columns
from kernelbandits._numeric import Ints
from kernelbandits.gp.dataset import Dataset, Told
from kernelbandits.spaces import Value
from kernelbandits.spaces.used import UsedPoints
from kernelbandits.study.ledger.measurement import Label, Measure, Measures

State = Literal["pending", "told", "failed", "expired", "retracted"]
STATES: tuple[State, ...] = get_args(State)
PENDING, TOLD, FAILED, EXPIRED, RETRACTED = range(len(STATES))

NEVER = -1  # the arrival of a result that has not counted
ROWS_AT_ONCE = 2**14  # results are added to a dataset in parts that fit in the processor's cache


class MetricColumns(Columns):
    """What each trial has been told of one metric.

    Attributes:
        values: As told. A retracted trial keeps its own, so that it can be restored, or known again in a table.
        sides: Those of the values that are bounds; 0 for the others.
        arrivals: The result's place among all that have counted, which it keeps if it is corrected; or `NEVER`.
        asks: The count of trials just after the last ask before it arrived.
        forecasts: By trial, the signed mean and standard deviation that were expected, where jumps are watched for.
    """

    values: "memoryview[float]"
    pulls: memoryview
    errors: "memoryview[float]"
    sides: memoryview
    arrivals: memoryview
    asks: memoryview

    def __init__(self) -> None:
        super().__init__(values=math.nan, pulls=1, errors=math.nan, sides=np.int8(0), arrivals=NEVER, asks=0)
        self.forecasts: dict[int, tuple[float, float]] = {}

    def measure(self, id: int) -> Measure | None:
        value, error = self.values[id], self.errors[id]
        if math.isnan(value):
            return None
        return on_side(self.sides[id], value), self.pulls[id], None if math.isnan(error) else error


class TrialTable(Columns):
    """The columns that all metrics share, and those of each.

    Attributes:
        names: Those of the metrics; empty if the study has one unnamed reward.
        metrics: The columns of each, in the order declared.
        points: What the `point_ids` stand for.
        first_timed: The id of the first trial whose time was given and counts. Before it, times are counts of trials.
        is_timed: Whether the trial's time was given, and not taken from the study's clock.
        is_observed: Whether it is a result that nobody asked for.
        objectives: The objective at the values told, if the metrics have names.
        objective_sides: Those of the objectives that are bounds; 0 for the others.
        shown: The `Trial` that shows the row, once one has been asked for.
    """

    point_ids: memoryview
    times: "memoryview[float]"
    states: memoryview
    is_timed: memoryview
    is_observed: memoryview
    probabilities: "memoryview[float]"
    forecast_means: "memoryview[float]"
    forecast_stds: "memoryview[float]"
    objectives: "memoryview[float]"
    objective_sides: memoryview
    reasons: list[str | None]
    keys: list[str | None]
    blocks: list[Label | None]
    notes: list[dict[str, Label] | None]
    shown: list[Any]

    def __init__(self, names: tuple[str, ...], points: UsedPoints) -> None:
        super().__init__(
            point_ids=0,
            times=0.0,
            states=np.int8(PENDING),
            objective_sides=np.int8(0),
            **dict.fromkeys(["is_timed", "is_observed"], False),
            **dict.fromkeys(["probabilities", "forecast_means", "forecast_stds", "objectives"], math.nan),
            **dict.fromkeys(["reasons", "keys", "blocks", "notes", "shown"]),
        )
        self.names = names
        self.metrics = [MetricColumns() for _ in range(len(names) or 1)]
        self.points = points
        self.first_timed = math.inf

    def grow(self, least: int = 0) -> None:
        for metric in self.metrics:
            metric.grow(least)
        super().grow(least)

    def action(self, id: int) -> int:
        return self.points.action_of[self.point_ids[id]]

    def params(self, id: int) -> dict[str, Value]:
        return self.points.space.params(self.points.actions.point(self.action(id)).codes)

    def measures(self, id: int) -> Measures:
        return tuple(metric.measure(id) for metric in self.metrics)

    def add_results(self, metric: MetricColumns, ids: Ints, data: Dataset) -> None:
        """Add to a metric's dataset what these trials were told of it."""
        has_blocks = self.blocks.count(None) < len(self.blocks)
        data.reserve(data.size + len(ids))
        for start in range(0, len(ids), ROWS_AT_ONCE):
            some = ids[start : start + ROWS_AT_ONCE]
            told = Told(
                trial_ids=some,
                point_ids=np.take(self.point_ids, some),
                values=np.take(metric.values, some),
                pulls=np.take(metric.pulls, some),
                errors=np.take(metric.errors, some),
                sides=np.take(metric.sides, some),
                blocks=[self.blocks[id] for id in some.tolist()] if has_blocks else None,
                times=np.take(self.times, some),
                asks=np.take(metric.asks, some),
                is_timed=np.take(self.is_timed, some),
                forecasts=metric.forecasts,
            )
            data.extend(told)

    def clear_result(self, id: int) -> None:
        self.blocks[id] = None
        self.objectives[id] = math.nan
        for metric in self.metrics:
            metric.values[id] = metric.errors[id] = math.nan
            metric.pulls[id], metric.sides[id] = 1, 0

    def has_counted(self, id: int) -> bool:
        """Whether any of its results ever has."""
        return any(metric.arrivals[id] != NEVER for metric in self.metrics)

    def become(self, other: "TrialTable") -> None:
        """Take over another table of the same study, so that the `Trial` objects which users hold show that one."""
        common = min(self.size, other.size)
        other.shown[:common] = self.shown[:common]
        for name in (*self._blanks, "metrics", "points", "first_timed", "size", "room"):
            setattr(self, name, getattr(other, name))
