"""From a table of results to a study. The rows go into one draft, so all count or none."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any, Literal, NamedTuple

from kernelbandits import Trial
from kernelbandits._phrases import counted, settings
from kernelbandits.sheets.corrections import corrected_rows, rows_by_inputs
from kernelbandits.sheets.duplicates import Rows, is_bare, known_rows
from kernelbandits.sheets.results import Results, Values
from kernelbandits.sheets.reward_scales import check_scales
from kernelbandits.sheets.schema import Schema, inputs_of, is_check
from kernelbandits.spaces import Arms, Value
from kernelbandits.study.draft import Draft
from kernelbandits.study.measurement import Measurement
from kernelbandits.study.trials import detail_of, last_reward

_REPLICATE = "To add the row as another result, clear its id."
_PAST = "To take the rows as past results and ignore their ids, add --past."
_AS_WRITTEN = "If that value was really used, add --outside."
_DIFFERENCES_SHOWN = 20  # a screenful
_SAME_ERROR = 1e-4  # as a share; an error that a spreadsheet has rounded is no correction

Effect = Literal["told", "failed", "amended", "blank", "duplicate"]


class Reading(NamedTuple):
    """What one row was taken for. `trial` is None for a past result, and `inputs` may then be empty if it is blank."""

    effect: Effect
    trial: int | None
    inputs: dict[str, Value]


class Import:
    """After `run`, `readings` has each row's, and `changes` says where a row departs from what was asked or told.

    `counts` has the rows of each effect, those that were `changed` or `off_list`, those that `noted` something new of
    an earlier trial, and those that are `fuller` than their trials, by a count, an error or a block.

    A row that differs from its trial's result corrects that if `amend` is true. If it is false, such a row is a new
    result if it has no id. Otherwise it is an error.
    """

    def __init__(
        self,
        schema: Schema,
        results: Results,
        *,
        past: bool = False,
        force: bool = False,
        outside: bool = False,
        amend: bool | None = None,
    ) -> None:
        self.schema = schema
        self.results = results
        self.force = force
        self.outside = outside
        self.amend = amend
        self.ids = [None] * len(results.table) if past else results.ids()
        self._start()

    def _start(self) -> None:
        self.counts: Counter[str] = Counter()
        self.changes: list[str] = []
        self.readings: dict[int, Reading] = {}
        self.noted: dict[str, None] = {}  # the names of the notes that are new to earlier trials, in order
        self._differences: list[str] = []

    def run(self, *, dry_run: bool = False) -> None:
        self.schema.bandit.record(self._fill, dry_run=dry_run, notices="thorough")

    def _fill(self, draft: Draft) -> None:
        self._start()
        results = self.results
        check_scales(draft, results)
        ids = self.ids if not results.is_export or self._is_own_export(draft) else [None] * len(self.ids)
        named: dict[int, int] = {}  # the row of each trial
        past: dict[int, dict[str, Value]] = {}  # the inputs of each row that answers no trial
        for _, group in groupby(range(len(ids)), results.table.row_numbers.__getitem__):
            rows = list(group)  # several, where replicates stand side by side
            trial = None if (id := ids[rows[0]]) is None else self._trial(draft, rows[0], id)
            filled = [row for row in rows if results.outcomes[row] is not None]
            self.readings |= {row: Reading("blank", id, inputs_of(trial) if trial else {}) for row in rows}
            if trial is None:
                past |= {row: results.inputs(row) for row in filled}
            elif not filled:
                self._note(draft, rows[0], trial)
            elif trial.id in named:
                first = results.table.row_numbers[named[trial.id]]
                raise ValueError(f"{results.table.where(rows[0])}: trial {id} is also in row {first}. {_REPLICATE}")
            else:
                own = next((row for row in filled if self._shows_outcome(row, trial)), filled[0])
                named[trial.id] = own
                self._answer(draft, own, trial)
                past |= {row: self.readings[own].inputs for row in filled if row != own}
        self._refuse_differences(_REPLICATE)
        self._add_past(draft, past, [trial for trial in draft.trials if trial.id not in named] if past else [])
        self.counts.update(reading.effect for reading in self.readings.values())

    def _add_past(self, draft: Draft, past: Rows, trials: list[Trial]) -> None:
        known = {} if self.force else known_rows(self.results, past, trials)
        corrected = self._corrected(past, known, trials)
        for row, inputs in past.items():
            if trial := known.get(row):
                self.readings[row] = Reading(self._retell(draft, row, trial, {}), None, inputs)
            elif trial := corrected.get(row):
                is_there = self.results.shows_inputs(row, inputs, inputs_of(trial))
                changes = {} if is_there else {name: inputs[name] for name in trial.params}
                self._check_inside(draft, row, changes)
                self.readings[row] = Reading(self._retell(draft, row, trial, changes), trial.id, inputs)
            else:
                self._observe(draft, row, inputs)
        self._refuse_differences("To add such rows as new results, add --no-amend.")

    def _corrected(self, past: Rows, known: dict[int, Trial], trials: list[Trial]) -> dict[int, Trial]:
        """Unless asked for, corrections are suspected only in a table that mostly repeats what was told."""
        if self.amend is False or self.force:
            return {}
        if self.amend and not known:
            return rows_by_inputs(self.results, past, trials)
        repeated = {trial.id for trial in known.values()}
        pairs = corrected_rows(self.results, past, known, (trial for trial in trials if trial.id not in repeated))
        return pairs if self.amend or len(pairs) <= len(known) else {}

    def _refuse_differences(self, alternative: str) -> None:
        if count := len(self._differences):
            more = [f"And {count - _DIFFERENCES_SHOWN:,} more."] if count > _DIFFERENCES_SHOWN else []
            advice = f"Nothing was recorded. To correct {counted(count, 'result')}, add --amend. {alternative}"
            raise ValueError("\n".join([*self._differences[:_DIFFERENCES_SHOWN], *more, advice]))

    def _is_own_export(self, draft: Draft) -> bool:
        """Another study's export holds past results, whatever its ids."""
        results, states = self.results, self.results.states or []
        return all(
            0 <= id < len(draft.trials)
            and (states[row] not in ("told", "failed") or not results.changes(row, inputs_of(draft.trials[id])))
            and (states[row] != "told" or draft.trials[id].state != "failed")
            for row, id in enumerate(self.ids)
            if id is not None
        )

    @contextmanager
    def _at(self, row: int, advice: str = "") -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            message = str(error).partition("; record ")[0].rstrip(".")
            stop = "" if message.endswith("?") else "."
            raise ValueError(f"{self.results.table.where(row)}: {message}{stop} {advice}".rstrip()) from None

    def _trial(self, draft: Draft, row: int, id: int) -> Trial:
        with self._at(row, f"Is this another study's sheet? {_PAST}"):
            trial = draft.trial(id)
            check = self.results.checks[row]
            if is_check(check) and trial.state != "told" and check != self.schema.check_of(trial):
                raise ValueError(f"the check {check!r} is not that of this study's trial {id}")
        return trial

    def _answer(self, draft: Draft, row: int, trial: Trial) -> None:
        outcome = self.results.outcomes[row]
        changes = {} if outcome == "failed" else self._changes(row, trial)
        if seen := [name for name in changes if name in self.schema.contexts]:
            raise ValueError(
                f"{self.results.table.where(row)}: trial {trial.id} was asked in another context, "
                f"and its {seen[0]} cannot be changed. {_REPLICATE}"
            )
        inputs = inputs_of(trial) | changes
        if trial.state not in ("pending", "expired") and (outcome == "failed" or not draft.is_open(trial)):
            self.readings[row] = Reading(self._retell(draft, row, trial, changes), trial.id, inputs)
            return
        details = self.results.details_of(row)
        with self._at(row):
            params = trial.params | changes if changes else None
            is_new = draft.fail(trial) if outcome == "failed" else draft.tell(trial, outcome, params, **details)
            draft.note(trial.id, self.results.notes.of(row))
        effect: Effect = "duplicate" if not is_new else "failed" if outcome == "failed" else "told"
        self.readings[row] = Reading(effect, trial.id, inputs)
        if is_new and changes:
            asked = {name: trial.params[name] for name in changes}
            self.counts["changed"] += 1
            self.changes.append(f"Trial {trial.id} was run at {settings(changes)}, not {settings(asked)}.")

    def _retell(self, draft: Draft, row: int, trial: Trial, changes: dict[str, Value]) -> Effect:
        """Hold a row against a trial that already has its outcome."""
        results = self.results
        is_same_outcome = self._shows_outcome(row, trial)
        details = _differing(results.details_of(row), trial)
        self._note(draft, row, trial)
        if is_same_outcome and not changes and not details and self._completes(draft, row, trial):
            return "told"
        if is_same_outcome and not changes:
            is_fuller = bool(details) and is_bare(trial) and not self.amend
            self.counts["fuller"] += is_fuller
            if is_fuller or not details or trial.state == "retracted":
                return "duplicate"
        outcome = results.outcomes[row]
        if is_same_outcome and trial.state == "told":
            outcome = outcome | last_reward(trial) if isinstance(outcome, Values) else trial.reward
        said = {name: value for name, value in changes.items() if value != trial.params[name]} | details
        now = f"{outcome}{f' with {settings(said)}' if said else ''}"
        if not self.amend:
            difference = f"trial {trial.id} was already {_as_it_stands(trial)}, and the row has {now}."
            self._differences.append(f"{results.table.where(row)}: {difference}")
            return "duplicate"
        self.changes.append(
            f"Trial {trial.id} was {_as_it_stands(trial)}, and is now {'retracted' if outcome == 'failed' else now}."
        )
        with self._at(row):
            if outcome == "failed":
                draft.retract(trial)
            else:
                draft.amend(trial, outcome, trial.params | changes if changes else None, **details)
        return "amended"

    def _completes(self, draft: Draft, row: int, trial: Trial) -> bool:
        """Tell a trial the metrics that only the row has, if there are any."""
        outcome = self.results.outcomes[row]
        if not isinstance(outcome, Values) or trial.metrics is None:
            return False
        more = {metric: value for metric, value in outcome.items() if metric not in trial.metrics}
        with self._at(row):
            return bool(more) and draft.tell(trial, more, **self.results.details_of(row, more))

    def _shows_outcome(self, row: int, trial: Trial) -> bool:
        if self.results.outcomes[row] == "failed" and trial.state == "retracted":
            return True
        return trial.state not in ("pending", "expired") and self.results.shows_reward(row, last_reward(trial))

    def _note(self, draft: Draft, row: int, trial: Trial) -> None:
        notes = self.results.notes.of(row)
        with self._at(row):
            if draft.note(trial.id, notes):
                self.counts["noted"] += 1
                self.noted |= {name: None for name, value in notes.items() if trial.notes.get(name) != value}

    def _changes(self, row: int, trial: Trial) -> dict[str, Value]:
        """The inputs that a row changes. A changed name takes along the descriptors that were left as asked."""
        results, descriptors = self.results, self.schema.descriptors
        changes = results.changes(row, inputs_of(trial))
        if trial.state == "told":
            if self.outside or results.checks[row] == self.schema.check_of(trial):
                return changes
            # It was told at other settings than were asked, and the sheet may still show the descriptors of those.
            followed = descriptors.implied(trial.params)
            return {name: value for name, value in changes.items() if followed.get(name, ()) != trial.params.get(name)}
        written = [name for name, field in results.fields.items() if not field.is_blank(row)]
        with self._at(row, _AS_WRITTEN):
            following = descriptors.following(changes, written if self.outside else changes)
        return changes | {name: value for name, value in following.items() if value != trial.params[name]}

    def _check_descriptors(self, row: int, params: dict[str, Value]) -> None:
        """Refuse a name beside another name's descriptor, as when a row was copied and only the name typed over."""
        descriptors = self.schema.descriptors
        for name in filter(descriptors.are_evident, params):
            for descriptor, value in descriptors.implied({name: params[name]}).items():
                if value != params[descriptor]:
                    field = self.results.fields.get(descriptor)
                    place = self.results.table.where(row, field.header if field else None)
                    raise ValueError(
                        f"{place}: the arms give {params[name]} the {descriptor} {value}. "
                        f"Clear the cell to use that. {_AS_WRITTEN}"
                    )

    def _check_inside(self, draft: Draft, row: int, params: dict[str, Value]) -> None:
        """Refuse parameters beyond the declared values, unless they are known to be meant."""
        if params and not self.outside and not self.results.is_export:
            self._check_descriptors(row, params)
            with self._at(row, _AS_WRITTEN):
                draft.locate(params, "the row")

    def _observe(self, draft: Draft, row: int, inputs: dict[str, Value]) -> None:
        results = self.results
        params = {name: value for name, value in inputs.items() if name not in self.schema.contexts}
        seen = {name: inputs[name] for name in self.schema.contexts} or None
        outcome, time, details = results.outcomes[row], results.time(row), results.details_of(row)
        with self._at(row):
            is_an_arm = isinstance(draft.locate(params, "the row", outside=True), int)
            if outcome == "failed":
                id = draft.observe_failure(params, seen, time)
            else:
                id = draft.observe(params, outcome, seen, time, outside=True, **details)
            draft.note(id, results.notes.of(row) or None)
        if not is_an_arm:
            if self.ids[row] is None or not results.replicates:  # a trial's replicate is run where the trial was
                self._check_inside(draft, row, params)
            self.counts["off_list"] += isinstance(self.schema.space, Arms)
        self.readings[row] = Reading("failed" if outcome == "failed" else "told", None, inputs)


def _differing(details: dict[str, Any], trial: Trial) -> dict[str, Any]:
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


def _as_it_stands(trial: Trial) -> str:
    if trial.state == "told":
        return f"told {Measurement.of(trial)} at {settings(trial.params)}"
    return "marked as failed" if trial.state == "failed" else "retracted"
