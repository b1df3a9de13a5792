"""Where a row differs from the finished trial that it is."""

import math
from typing import Any, NamedTuple

from kernelbandits import Trial
from kernelbandits._phrases import settings
from kernelbandits._wording import is_for_page
from kernelbandits.io.sheets.figures import figure_of, figures_in_words, for_metric, plain_name
from kernelbandits.io.sheets.likeness import is_same_label
from kernelbandits.io.sheets.results import Outcome, Results
from kernelbandits.io.sheets.schema import Schema, inputs_of
from kernelbandits.io.tables import Cell
from kernelbandits.spaces import Value
from kernelbandits.study.trial_arrays import as_date
from kernelbandits.study.trials import detail_of, result_in_words

_SAME_ERROR = 1e-4  # as a share; an error that a spreadsheet has rounded is no correction


class Correction(NamedTuple):
    """The `outcome` that a trial should have, with the inputs, details, time and notes of dates or ids that differ."""

    outcome: Outcome
    is_same_outcome: bool
    changes: dict[str, Value]
    details: dict[str, Any]
    time: float | None
    notes: dict[str, Cell]

    @property
    def is_of_labels(self) -> bool:
        """Whether only a block, a time, a date or an id differs."""
        return self.is_same_outcome and not self.changes and self.details.keys() <= {"block"}

    def in_words(self, results: Results, trial: Trial) -> tuple[str, str]:
        """How the row differs from the trial, for a refusal; and how the trial changes, for a notice."""
        if is_for_page():
            which, was, now = self._in_the_studys_names(results.schema, trial)
            return (
                f"trial {which} already has {was}, and the row has {now}.",
                f"Trial {which}: was {was}; becomes {now}.",
            )
        was, now = self._as_told(results, trial)
        return (
            f"trial {trial.id} was already {was}, and the row has {now}.",
            f"Trial {trial.id} was {was}, and is now {now}.",
        )

    def _in_the_studys_names(self, study: Schema, trial: Trial) -> tuple[str, str, str]:
        """Which trial it is, what it has, and what the row has."""

        def others(details: dict[str, Any]) -> dict[str, Any]:
            named = {plain_name(study, study.details[role]): value for role, value in details.items() if role != "n"}
            return {name: settings(value) if isinstance(value, dict) else value for name, value in named.items()}

        told = {metric: figure_of(trial, metric) for metric in study.rewards}
        counts = self.details.get("n")
        own = {
            metric: (for_metric(self.outcome, metric), for_metric(counts, metric) or n)
            for metric, (_, n) in told.items()
        }
        states = {"failed": "a failure", "retracted": "a result that was taken back"}
        was = states.get(trial.state) or figures_in_words(study, told)
        now = "a failure" if self.outcome == "failed" else figures_in_words(study, own)
        time = {} if self.time is None else {study.time: as_date(self.time) or self.time}
        if said := self.changes | others(self.details) | self.notes | time:
            now += f", with {settings({name: 'blank' if value is None else value for name, value in said.items()})}"
        where = inputs_of(trial) | others({} if trial.block is None else {"block": trial.block})
        return f"{trial.id} ({settings(where)})", was, now

    def _as_told(self, results: Results, trial: Trial) -> tuple[str, str]:
        """What the trial has, and what the row has. Both are totals if the table's rewards are."""
        was, now = None, str(self.outcome)
        has_totals = any(column.are_totals for column in results.rewards.values())
        if has_totals and isinstance(self.outcome, float) and isinstance(trial.reward, float):
            was, now = _as_total(trial.reward, trial.n), _as_total(self.outcome, self.details.get("n", trial.n))
        if said := self.changes | self.details | self.notes | ({} if self.time is None else {"time": self.time}):
            now += f" with {settings(said)}"
        if trial.state == "told":
            return f"told {was or result_in_words(trial)} at {settings(trial.params)}", now
        return "marked as failed" if trial.state == "failed" else "retracted", now


def _as_total(mean: float, n: Any) -> str:
    return f"{mean * n:,.10g} in {n:,}"


def differing_details(details: dict[str, Any], trial: Trial) -> dict[str, Any]:
    """Those of a row's details that are not the trial's."""

    def is_same(new: Any, old: Any) -> bool:
        are_errors = isinstance(new, float) and isinstance(old, float)
        return math.isclose(new, old, rel_tol=_SAME_ERROR) if are_errors else str(new) == str(old)

    def differs(name: str, value: Any) -> bool:
        if not isinstance(value, dict):
            return not is_same(value, getattr(trial, name))
        told = value.keys() & (trial.metrics or value).keys()
        return not all(is_same(value[metric], detail_of(trial, name, metric)) for metric in told)

    return {name: value for name, value in details.items() if differs(name, value)}


def new_notes(notes: dict[str, Cell], trial: Trial) -> dict[str, Cell]:
    """Those of a row's notes that a trial lacks. A date that is spelled otherwise is not new."""
    earlier = trial.notes
    return {
        name: value
        for name, value in notes.items()
        if earlier.get(name) != value and not is_same_label(earlier.get(name), value)
    }
