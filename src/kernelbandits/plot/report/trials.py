"""Tables of trials. What came of a trial stands before its settings, so that a narrow screen shows it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kernelbandits import Trial
from kernelbandits._templates import as_cell
from kernelbandits.plot.report.subject import Subject
from kernelbandits.study.trials import as_exported, detail_columns, note_names, reward_columns

MAX_ROWS, MAX_CELLS = 1000, 10_000
MAX_NOTES = 20  # columns


class Table(NamedTuple):
    """The text of each cell, and for each row whether its trial breaks a constraint."""

    headings: list[str]
    rows: list[tuple[str, ...]]
    breaks: list[bool]


def latest_trials(subject: Subject) -> Table:
    """The newest first."""
    table = table_of(subject, subject.bandit.trials[: -MAX_ROWS - 1 : -1])
    most = max(MAX_CELLS // len(table.headings), 1)
    return Table(table.headings, table.rows[:most], table.breaks[:most])


def table_of(subject: Subject, trials: Sequence[Trial]) -> Table:
    trials = list(map(as_exported, trials))
    broken = [subject.trials.broken_by(trial.id) for trial in trials]
    columns: list[tuple[str, list[Any]]] = [("Trial", [trial.id for trial in trials]), *_results(subject, trials)]
    if any(trial.state != "told" for trial in trials):
        columns.append(("State", [None if trial.state == "told" else trial.state for trial in trials]))
    columns += _inputs(subject, trials)
    if any(broken):
        names = {text: subject.notation.limited_by(text) for text in subject.trials.broken}
        columns.append(("Limit broken", ["; ".join(dict.fromkeys(names[text] for text in each)) for each in broken]))
    columns += _details(subject, trials)
    cells = (["" if cell is None else as_cell(cell) for cell in column] for _, column in columns)
    return Table([as_cell(name) for name, _ in columns], list(zip(*cells, strict=True)), list(map(bool, broken)))


def _results(subject: Subject, trials: Sequence[Trial]) -> list[tuple[str, list[Any]]]:
    """Those of the objective first."""
    goal, quantities = subject.goal, subject.notation.metrics
    told = reward_columns(trials, list(dict.fromkeys([*goal.used, *goal.metrics])))
    return [
        (quantities[name].name, [None if cell is None else quantities[name].exact(cell) for cell in cells])
        for name, cells in told.items()
    ]


def _inputs(subject: Subject, trials: Sequence[Trial]) -> list[tuple[str, list[Any]]]:
    """An inactive parameter is blank, while None may be a category."""
    points = [trial.params | (trial.context or {}) for trial in trials]
    exact = subject.notation.exact_value
    return [
        (name, [exact(name, point[name]) if name in point else None for point in points])
        for name in subject.schema.inputs
    ]


def _details(subject: Subject, trials: Sequence[Trial]) -> list[tuple[str, list[Any]]]:
    columns: list[tuple[str, list[Any]]] = []
    if subject.overview.timed:
        heading = "Date" if subject.trials.has_dates else "Time"
        columns.append((heading, [subject.trials.shown_time(trial.time) for trial in trials]))
    for (role, metric), cells in detail_columns(trials, subject.goal.named).items():
        if role != "block" or not columns or cells != columns[0][1]:  # a day is often its own block
            columns.append((subject.schema.detail_header(role, metric), cells))
    if any(trial.reason for trial in trials):
        columns.append(("Forecast", [trial.forecast and forecast_of(subject, trial) for trial in trials]))
        columns.append(("Why chosen", [trial.reason for trial in trials]))
    return columns + [(name, [trial.notes.get(name) for trial in trials]) for name in note_names(trials)[:MAX_NOTES]]


def forecast_of(subject: Subject, trial: Trial) -> str:
    assert trial.forecast
    return subject.notation.objectives[0].give_or_take(*trial.forecast)
