"""A day's counts of a traffic test. They are imported as that day's sheet would be."""

import datetime
import json
import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple, Self

from pydantic import Field

from kernelbandits import Trial
from kernelbandits._phrases import counted, listed
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.cumulative import is_cumulative
from kernelbandits.io.sheets.dates import date_in
from kernelbandits.io.sheets.details import Given, label_from
from kernelbandits.io.sheets.figures import figure_of, figures_in_words, is_rate, recent_results, totals_of
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.new_arms import Point
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.schema import Schema, inputs_of, point_of
from kernelbandits.io.tables import Cell
from kernelbandits.io.tables.cells import Verbatim, from_field
from kernelbandits.io.tables.form import FormTable
from kernelbandits.server.fields import Body, Index, Values
from kernelbandits.server.page.changing.change import Change, Notation, Work, in_words, latest
from kernelbandits.study import trial_arrays
from kernelbandits.study.clock import time_of
from kernelbandits.study.locating import point_at
from kernelbandits.study.transaction import Transaction

MAX_COUNTED = 100  # candidates whose counts can be typed; more are a job for the sheet
_COUNT = re.compile(r"\d{1,15}|[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3}){0,3}")


def _day_in(label: Cell) -> Cell:
    """A date as in 2031-05-17, and any other label as it is."""
    date = date_in(label)
    return date.day if date and date.has_year else label


def _day_at(time: float) -> Cell:
    return trial_arrays.date_of(time).date().isoformat() if trial_arrays.is_date(time) else label_from(time)


def is_date(day: Cell) -> bool:
    return bool((date := date_in(day)) and date.has_year)


class Calendar(NamedTuple):
    """Where a study keeps the day of a result: in its block, its time or a note. `last` is the day last told."""

    in_block: bool
    in_time: bool
    note: str | None
    last: Cell = None

    @classmethod
    def of(cls, study: Schema) -> Self:
        """As its last result has it. The first goes in a block, unless that would end a guarantee."""
        timed = study.bandit.overview().timed
        trial = next(recent_results(study), None)
        if trial and trial.block is not None:
            day, time = _day_in(trial.block), _day_at(trial.time)
            return cls(True, timed and (day == time or (is_date(day) and is_date(time))), None, day)
        if trial and timed:
            return cls(False, True, None, _day_at(trial.time))
        for name, text in trial.notes.items() if trial else ():
            if is_date(text):
                return cls(False, False, name, _day_in(text))
        has_guarantee = any(model.norm_bound is not None for model in study.setup.models.values())
        return cls(not has_guarantee, False, "day" if has_guarantee else None)

    @property
    def takes_dates(self) -> bool:
        return self.last is None or is_date(self.last)

    def day_of(self, trial: Trial) -> Cell:
        if self.note:
            return _day_in(trial.notes.get(self.note))
        return _day_in(trial.block) if self.in_block else _day_at(trial.time)


def label_of(study: Schema, column: str) -> str:
    """A count that the study has no name for is that of visitors."""
    return "visitors" if column == study.details["n"] == "n" else column


def _counts_in_words(study: Schema, trial: Trial) -> str:
    figures = {metric: figure_of(trial, metric) for metric in study.rewards}
    return figures_in_words(study, figures, n_as=label_of(study, study.details["n"]))


class _Row(Body):
    """A candidate's number in a list, or else its settings; and the text of its fields, by the study's columns."""

    candidate: Index | Values
    cells: dict[str, str]


class DayCounts(Change):
    """A candidate has one result for each day and context. A row that the study has is compared, and never added.

    A space in the `context` says that a value is missing. One that is empty may have been overlooked.
    """

    has_results = True

    day: str = Field(max_length=100)
    context: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    rows: list[_Row] = Field(max_length=MAX_COUNTED)

    def prepare(self, study: Schema, notation: Notation) -> Work:
        if not self.day.strip():
            raise ValueError("Fill in the “Day”.")
        if not any(text.strip() for row in self.rows for text in row.cells.values()):
            raise ValueError("Type the counts of at least one candidate.")
        context = dict.fromkeys(study.contexts) | notation.read(study, self.context, study.contexts, may_be_new=False)
        study.setup.checked_context(context or None)
        if blank := [name for name in study.contexts if not self.context.get(name)]:
            self.ask([f"You have not said which {' and '.join(blank)} these counts are for."], ["Record it as missing"])
        return lambda transaction: self._apply(latest(study), context, notation, transaction)

    def _apply(self, study: Schema, context: Point, notation: Notation, transaction: Transaction) -> list[str]:
        calendar, totals = Calendar.of(study), totals_of(study)
        day = self._day(calendar)
        told = _told_on(study, calendar, day)
        rows, ids, emptied = [], [], []
        for row in self.rows:
            if any(map(str.strip, row.cells.values())):
                point = study.space.params(point_at(study.space, transaction.locate(row.candidate)).codes) | context
                figures = self._figures(study, in_words(study, point), row.cells, totals)
                earlier = _only(study, day, point, told)
                if figures[study.details["n"]]:
                    rows.append(point | figures)
                    ids.append(earlier.id if earlier else None)
                elif earlier:
                    emptied.append(earlier.id)
        if len({point_of({name: row.get(name) for name in study.inputs}) for row in rows}) < len(rows):
            raise ValueError("Give each candidate once.")
        trials = transaction.trials
        before = {id: _counts_in_words(study, trials[id]) for id in [*ids, *emptied] if id is not None}
        corrections = {id: "nothing" for id in emptied if transaction.retract(id)}
        effects = []
        if rows:
            job = _import(study, calendar, day, rows, bool(totals), notation)
            job.ids = ids
            _fill(job, transaction)
            effects = [job.effects[row].effect for row in range(len(rows))]
            for id, cells, effect in zip(ids, rows, effects, strict=True):
                if id is not None and effect == "amended":
                    typed = (name for name in (study.details["n"], *study.rewards.values()) if cells[name] is not None)
                    corrections[id] = ", ".join(f"{label_of(study, name)} {_shown(cells[name])}" for name in typed)
        whose = f" ({in_words(study, context)})" if context else ""
        if corrections:
            items = [
                f"{in_words(study, trials[id].params)}: was {before[id]}; becomes {now}."
                for id, now in corrections.items()
            ]
            self.ask(
                [f"The study has other figures for {day}{whose}. Nothing is recorded yet."], ["Correct the day"], items
            )
        counts = {
            "Recorded": effects.count("told"),
            "Corrected": len(corrections),
            "Already in": effects.count("duplicate"),
        }
        lines = [f"{verb} for {day}{whose}: {counted(count, 'candidate')}." for verb, count in counts.items() if count]
        return lines or [f"Nothing was recorded, as no candidate had any {label_of(study, study.details['n'])}."]

    def _day(self, calendar: Calendar) -> Cell:
        day = _day_in(label_from(self.day.strip()))
        if calendar.takes_dates and not is_date(day):
            raise ValueError(f"The “Day” must be a date such as 2031-05-17, but it is “{self.day}”.")
        if calendar.in_time and not calendar.takes_dates and isinstance(day, str):
            raise ValueError(f"The “Day” must be a number, as the last one was {calendar.last}.")
        if is_date(day) and str(day) > (datetime.date.today() + datetime.timedelta(days=1)).isoformat():
            self.ask([f"{day} has not come yet. Is that the right day?"], ["Yes, record it"])
        return day

    def _figures(self, study: Schema, who: str, cells: dict[str, str], totals: list[str]) -> dict[str, Cell]:
        """A row's cells. Counts are read here, since 12.000 visitors can only be twelve thousand."""
        visitors, headers = study.details["n"], list(study.rewards.values())
        if unknown := cells.keys() - {visitors, *headers}:
            raise ValueError(f"The study has no column {listed(sorted(unknown))}.")
        texts = {name: cells.get(name, "").strip() for name in (visitors, *headers)}
        label = label_of(study, visitors)
        n = _count(texts[visitors], f"{who}: {label}")
        if n and not any(map(texts.get, headers)):
            raise ValueError(f"{who}: fill in {' or '.join(headers)} too. Type 0 if there were none.")
        figures: dict[str, Cell] = {visitors: n}
        for metric, header in study.rewards.items():
            model, text = study.setup.models[metric], texts[header]
            if text and not any(map(str.isdecimal, text)):
                raise ValueError(f"{who}: {header} must be a number, but it is “{text}”.")
            if text and not n and text != "0":
                raise ValueError(f"{who}: {header} is {text}, but {label} is 0.")
            is_count = has_link(model) or (metric in totals and _COUNT.fullmatch(text) and is_rate(study, metric))
            figures[header] = figure = _count(text, f"{who}: {header}") if text and is_count else from_field(text)
            if isinstance(figure, int) and figure > n:
                excess = f"{who}: {header} is {figure:,}, which is more than {label} ({n:,})."
                if model.likelihood == "bernoulli":
                    raise ValueError(f"{excess} Each of those counts once at most.")
                if not has_link(model) and any(recent_results(study)):
                    self.ask([excess, "That has not happened in this study before."], ["It is right"])
        return figures


def _count(text: str, what: str) -> int:
    if not text:
        raise ValueError(f"{what} is blank. Fill it in, or clear the row.")
    if not _COUNT.fullmatch(text):
        raise ValueError(f"{what} must be a whole number from 0 up, but it is “{text}”.")
    return int(re.sub(r"\D", "", text))


def _shown(figure: Cell) -> str:
    return f"{figure:,}" if isinstance(figure, int) else str(figure)


def _told_on(study: Schema, calendar: Calendar, day: Cell) -> dict[Hashable, list[Trial]]:
    """The day's results, by their inputs."""
    told = defaultdict(list)
    for trial in study.bandit.trials:
        if trial.state == "told" and str(calendar.day_of(trial)) == str(day):
            told[point_of(inputs_of(trial))].append(trial)
    return told


def _only(study: Schema, day: Cell, point: Point, told: dict[Hashable, list[Trial]]) -> Trial | None:
    trials = told.get(point_of(point), [])
    if len(trials) > 1:
        raise ValueError(
            f"{in_words(study, point)} has several results for {day}: trial {listed([each.id for each in trials])}. "
            "Clear its row, and change those under “Correct a result”."
        )
    return trials[0] if trials else None


def _import(
    study: Schema, calendar: Calendar, day: Cell, rows: list[Point], are_totals: bool, notation: Notation
) -> Import:
    """Of the day's sheet. Each row that is given no trial's id is a new result."""
    visitors = study.details["n"]
    columns = {name: [_exactly(row.get(name)) for row in rows] for name in study.inputs}
    for name in (visitors, *study.rewards.values()):
        if any(row[name] is not None for row in rows):
            columns[name] = [row[name] for row in rows]
    labels = [in_words(study, row) for row in rows]
    table = FormTable(f"The counts of {day}", columns, labels, notation.decimal, notation.percent)
    notes = {calendar.note: day} if calendar.note else {}
    options = ImportOptions(
        columns=[f"{visitors}={visitors}"],
        time=repr(time_of(day)) if calendar.in_time else None,
        given=Given(block=day if calendar.in_block else None, notes=notes, totals=are_totals),
        force=True,
        amend=True,
        cumulative=False,
    )
    return Import(study, table, options)


def _exactly(value: Any) -> Cell:
    return json.dumps(value) if isinstance(value, list) else Verbatim(value) if isinstance(value, str) else value


def _fill(job: Import, transaction: Transaction) -> None:
    """The study goes on remembering whether its sheets hold running totals, which the form never does."""
    were_running_totals = is_cumulative(transaction, None)
    job.fill(transaction)
    if were_running_totals:
        transaction.flush()
        is_cumulative(transaction, True)
