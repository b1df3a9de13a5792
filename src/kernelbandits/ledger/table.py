"""A study's trials as columns, with a row for each."""

import math
from typing import Any, Literal, get_args

import numpy as np

from kernelbandits._columns import Columns
from kernelbandits.ledger.measurement import Label, Measure, Measures
from kernelbandits.spaces.used import Action, UsedPoints

State = Literal["pending", "told", "failed", "expired", "retracted"]
STATES: tuple[State, ...] = get_args(State)
PENDING, TOLD, FAILED, EXPIRED, RETRACTED = range(len(STATES))

NEVER = -1  # the arrival of a result that has not counted


class TrialTable(Columns):
    """A row's number is its trial's id. A missing number is NaN.

    The columns from `values` on have a cell for each metric: that of metric j in trial i is at i · `width` + j.

    Attributes:
        names: Those of the metrics; empty if the study has one unnamed reward.
        points: What the `point_ids` stand for.
        first_timed: The id of the first trial whose time was given and counts. Before it, times are counts of trials.
        is_timed: Whether the trial's time was given, and not taken from the study's clock.
        is_observed: Whether it is a result that nobody asked for.
        objectives: The objective at the values told, if the metrics have names.
        shown: The `Trial` that shows each row, once one has been asked for.
        values: As told. A retracted trial keeps them, so that it can be restored, or known again in a table.
        arrivals: The result's place among all that have counted, which it keeps if it is corrected; or `NEVER`.
        asks: The count of trials just after the last ask before it arrived.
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
    reasons: list[str | None]
    blocks: list[Label | None]
    notes: list[dict[str, Label] | None]
    shown: list[Any]
    values: "memoryview[float]"
    pulls: memoryview
    errors: "memoryview[float]"
    arrivals: memoryview
    asks: memoryview

    def __init__(self, names: tuple[str, ...], points: UsedPoints) -> None:
        self.names = names
        self.points = points
        self.width = len(names) or 1
        self.first_timed = math.inf
        by_metric = {"values": math.nan, "pulls": 1, "errors": math.nan, "arrivals": NEVER, "asks": 0}
        super().__init__(
            point_ids=0,
            times=0.0,
            states=np.int8(PENDING),
            **dict.fromkeys(["is_timed", "is_observed"], False),
            **dict.fromkeys(["probabilities", "forecast_means", "forecast_stds", "objectives"], math.nan),
            **dict.fromkeys(["reasons", "blocks", "notes", "shown"]),
            **{name: [blank] * self.width for name, blank in by_metric.items()},
        )

    def action(self, id: int) -> Action:
        return self.points.action_of[self.point_ids[id]]

    def cells(self, id: int) -> range:
        """Those of a trial, in the columns that have one for each metric."""
        return range(id * self.width, (id + 1) * self.width)

    def measure(self, cell: int) -> Measure | None:
        value, error = self.values[cell], self.errors[cell]
        return None if math.isnan(value) else (value, self.pulls[cell], None if math.isnan(error) else error)

    def measures(self, id: int) -> Measures:
        return tuple(map(self.measure, self.cells(id)))

    def clear_result(self, id: int) -> None:
        self.blocks[id] = None
        self.objectives[id] = math.nan
        for cell in self.cells(id):
            self.values[cell] = self.errors[cell] = math.nan
            self.pulls[cell] = 1

    def has_counted(self, id: int) -> bool:
        """Whether any of its results ever has."""
        return any(self.arrivals[cell] != NEVER for cell in self.cells(id))

    def become(self, other: "TrialTable") -> None:
        """Take over another table of the same study, so that the `Trial` objects which users hold show that one."""
        common = min(self.size, other.size)
        other.shown[:common] = self.shown[:common]
        for name in (*self._blanks, "points", "first_timed", "size", "room"):
            setattr(self, name, getattr(other, name))
