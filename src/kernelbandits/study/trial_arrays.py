"""A study's trials as arrays with a row for each id: what was told, when, and which constraints broke."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.spaces.expressions.evaluating import truth_at
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.goal import Goal
from kernelbandits.study.clock import SECONDS_A_DAY, time_of
from kernelbandits.study.ledger.measurement import Label
from kernelbandits.study.ledger.table import FAILED, TOLD
from kernelbandits.study.overview import Overview

# 1990 to 2069, in days since 1970. The serial numbers that spreadsheets give to dates since 2000 lie above these.
FIRST_DATE, LAST_DATE = 7305, 36525
JUST_BEYOND = 1e-9  # as a share of a bound's limit; more than the rounding that comparisons forgive


class Told(NamedTuple):
    """Of one metric. A value is NaN unless the trial has one that counts, and a side is 1 or −1 for a bound."""

    values: Floats
    sides: Ints
    pulls: Ints

    @property
    def interval(self) -> Interval:
        """Where each value is known to lie. A bound such as >60 lies beyond its limit, and so breaks `x <= 60`."""
        ends = self.values + self.sides * np.maximum(JUST_BEYOND * np.abs(self.values), np.finfo(float).tiny)
        known = Interval(np.where(self.sides < 0, -np.inf, ends), np.where(self.sides > 0, np.inf, ends))
        return known.unbounded_where(np.isnan(self.values))


@dataclass(frozen=True)
class TrialArrays:
    """The trials as they were when this was made.

    Attributes:
        codes: The parameters', then the context's.
        told: By metric.
        has_dates: Whether the times are dates. A study holds only numbers, so they are taken for dates if all that
            were given are days from 1990 to 2069.
    """

    goal: Goal
    codes: Floats
    times: Floats
    blocks: list[Label | None]
    is_failed: Bools
    told: dict[str, Told]
    is_timed: bool
    has_dates: bool

    @classmethod
    def of(cls, study: Overview) -> "TrialArrays":
        ledger = study._ledger
        table, rows = ledger.trials, slice(ledger.trials.size)
        states, times = np.array(table.states[rows]), np.array(table.times[rows])
        told = {
            name: Told(
                np.where((states == TOLD) & (np.asarray(each.arrivals[rows]) >= 0), each.values[rows], np.nan),
                np.array(each.sides[rows], dtype=np.int64),
                np.array(each.pulls[rows]),
            )
            for name, each in zip(ledger.goal.metrics, table.metrics, strict=True)
        }
        given = times[np.asarray(table.is_timed[rows])]
        has_dates = bool(len(given) and is_date(given).all())
        codes = ledger.points.locate(np.array(table.point_ids[rows])).codes
        return cls(ledger.goal, codes, times, table.blocks[rows], states == FAILED, told, study.timed, has_dates)

    @cached_property
    def broken(self) -> dict[str, Bools]:
        """For each constraint, by its text, the trials that are known to break it, by their inputs and their results.

        A metric that is missing, or a bound that allows either, breaks nothing.
        """
        goal = self.goal
        broken = {text: np.zeros(len(self.times), dtype=bool) for text in goal.constraints}
        for statement in goal._statements:
            if statement.metrics:
                intervals = {name: self.told[name].interval for name in statement.metrics}
                truth = statement.bounds(goal.inputs(statement, self.codes), intervals).upper
            else:
                truth = truth_at(statement.tree, goal.columns, self.codes)
            broken[statement.text] |= truth == 0
        return broken

    @cached_property
    def breaks_any(self) -> Bools:
        """Which trials break a constraint."""
        return np.logical_or.reduce([np.zeros(len(self.times), dtype=bool), *self.broken.values()])  # type: ignore[no-any-return]

    def broken_by(self, id: int) -> list[str]:
        """The texts of the constraints that one trial breaks."""
        return [text for text, trials in self.broken.items() if trials[id]] if self.breaks_any[id] else []

    @cached_property
    def days(self) -> Floats | None:
        """Each trial's block as a time, or NaN; None if times were given, or a result's block is no date."""
        labels = set(self.blocks) - {None}
        if self.is_timed or not labels:
            return None
        by_label = {label: _day_in(label) for label in labels}
        days = np.array([by_label.get(block, np.nan) for block in self.blocks])
        has_result = ~np.isnan([each.values for each in self.told.values()]).all(axis=0)
        return days if is_date(days[has_result]).all() else None

    def shown_time(self, time: float) -> str | float:
        """A date, if the study's times are dates; otherwise the number.

        A trial from before the first date was given has no time to show, and gets an empty text.
        """
        return (as_date(time) or "") if self.has_dates else time


def is_date(time: float | Floats) -> Bools:
    return np.logical_and(time >= FIRST_DATE, time < LAST_DATE)


def as_date(time: float) -> str | None:
    """As in 2031-05-17 or 2031-05-17 09:30; None if it is no day that a study's dates may have."""
    return f"{date_of(time):%Y-%m-%d %H:%M}".removesuffix(" 00:00") if is_date(time) else None


def date_of(time: float) -> datetime:
    """To the second, and in local time, in which a date that names no zone was read."""
    return datetime.fromtimestamp(round(time * SECONDS_A_DAY))


def _day_in(label: Label | None) -> float:
    try:
        day = time_of(label) if isinstance(label, str) else None
    except TypeError:
        return np.nan
    return day if day and is_date(day) else np.nan
