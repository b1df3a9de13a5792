"""Trials, as tables and pages read them."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

from kernelbandits._censored import Bound, Reading
from kernelbandits.spaces.frames import to_frame
from kernelbandits.spaces.goal import REWARD
from kernelbandits.study.ledger.table import State as State  # for the edges, which may not import the ledger
from kernelbandits.study.ledger.table import TrialTable
from kernelbandits.study.ledger.trial import DETAILS, Trial, trial_at
from kernelbandits.study.ledger.trial import EARLY as EARLY
from kernelbandits.study.ledger.trial import as_exported as as_exported

EXPLANATION = ("forecast", "forecast_std", "reason")


def last_reward(trial: Trial) -> Any:
    """A number, or the metrics by name. Even if it was retracted, so that its log does not bring it back."""
    return told.reward if (told := trial._told) else None


def result_in_words(trial: Trial) -> str:
    return str(trial._told)


def details_in(trials: Sequence[Trial]) -> list[str]:
    """Those of the `DETAILS` that any of these trials has."""
    return [name for name, plain in DETAILS.items() if any(getattr(trial, name) != plain for trial in trials)]


def detail_columns(trials: Sequence[Trial], metrics: Sequence[str]) -> dict[tuple[str, str | None], list[Any]]:
    """The cells of each detail, by its name and, if it differs among them, a metric's. No result has no count."""
    columns: dict[tuple[str, str | None], list[Any]] = {}
    for name in details_in(trials):
        cells = [None if name == "n" and trial.state != "told" else getattr(trial, name) for trial in trials]
        if not any(isinstance(cell, dict) for cell in cells):
            columns[name, None] = cells
            continue
        for metric in metrics:
            own = [cell and detail_of(trial, name, metric) for cell, trial in zip(cells, trials, strict=True)]
            if any(cell is not None for cell in own):
                columns[name, metric] = own
    return columns


def detail_of(trial: Trial, name: str, metric: str) -> Any:
    """A trial's n, sem or block, for one of its metrics."""
    detail = getattr(trial, name)
    return detail.get(metric, DETAILS[name]) if isinstance(detail, dict) else detail


def reward_columns(trials: Sequence[Trial], metrics: Sequence[str]) -> dict[str, list[Reading | None]]:
    """The values told, for each of a study's metrics."""
    told: list[Any] = [trial.metrics or {REWARD: trial.reward} for trial in trials] if metrics else []
    return {name: [values.get(name) for values in told] for name in metrics}


def bound_column(metric: str | None) -> str:
    """The name of the column of a frame that says which values of the reward, or of a metric, are bounds."""
    return f"{metric} bound" if metric else "bound"


def explanation_columns(trials: Sequence[Trial]) -> dict[str, list[Any]]:
    """The cells of each part of the `EXPLANATION`."""
    forecasts = [trial.forecast or (None, None) for trial in trials]
    means = [mean for mean, _ in forecasts]
    stds = [std for _, std in forecasts]
    reasons = [trial.reason for trial in trials]
    columns: list[list[Any]] = [means, stds, reasons]
    return dict(zip(EXPLANATION, columns, strict=True))


def note_names(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.notes))


class Trials(Sequence[Trial]):
    """A bandit's trials, in order of id."""

    def __init__(self, table: TrialTable) -> None:
        self._table = table
        self._count = table.size  # the table may grow

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Trial: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trial]: ...
    def __getitem__(self, index: int | slice) -> Trial | list[Trial]:
        ids = range(self._count)[index]
        return trial_at(self._table, ids) if isinstance(ids, int) else [trial_at(self._table, id) for id in ids]

    def __iter__(self) -> Iterator[Trial]:
        return (trial_at(self._table, id) for id in range(self._count))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def to_frame(self, library: str = "pandas", *, explain: bool = False) -> Any:
        """A `"pandas"` or `"polars"` frame of id, state, parameters, context, any metrics, reward, arm and time.

        Then come n, sem, block, probability and key, if any trial has them; to `explain`, forecast, forecast_std and
        reason; and each note. Where an input has one of these names, the trial's own column gets the prefix `trial_`,
        and a note's `note_`.

        A reward that is a bound is given as its limit, with `>` or `<` in the column `bound`. That of a metric is named
        as in `seconds bound`.

        Under a `default_reward`, every trial whose window is open is pending and has no reward. One that it was told
        already is in the column `early_reward`.
        """
        trials = list(map(as_exported, self))
        points, metrics = self._table.points, self._table.names
        rows = [trial.params | (trial.context or {}) for trial in trials]
        names = [*points.space.inputs, *(points.context.inputs if points.context else ())]
        inputs = {name: [row.get(name) for row in rows] for name in names}
        given = inputs | reward_columns(trials, metrics)

        def apart(columns: dict[str, Any]) -> dict[str, Any]:
            return {f"trial_{name}" if name in given else name: cells for name, cells in columns.items()}

        def own(*names: str) -> dict[str, Any]:
            return apart({name: [getattr(trial, name) for trial in trials] for name in names})

        columns = own("id", "state") | given | own("reward", "arm", "time")
        for metric, cells in (reward_columns(trials, metrics) | {None: [trial.reward for trial in trials]}).items():
            if any(isinstance(cell, Bound) for cell in cells):
                columns |= apart({bound_column(metric): [getattr(cell, "symbol", None) for cell in cells]})
                limits = {metric or REWARD: [cell.limit if isinstance(cell, Bound) else cell for cell in cells]}
                columns |= limits if metric else apart(limits)
        for (name, metric), cells in detail_columns(trials, metrics).items():
            columns |= apart({f"{metric} {name}" if metric else name: cells})
        if explain:
            columns |= apart(explanation_columns(trials))
        for name in note_names(trials):
            header = name
            while header in columns:
                header = f"note_{header}"
            columns[header] = [trial.notes.get(name) for trial in trials]
        return to_frame(columns, library, inputs)

    def __repr__(self) -> str:
        shown = [*map(repr, self[:3]), "...", *map(repr, self[-3:])] if len(self) > 8 else map(repr, self)
        return "[" + ",\n ".join(shown) + "]"
