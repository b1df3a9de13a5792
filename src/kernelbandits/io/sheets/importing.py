"""From a table of results to a study. The rows go into one transaction, so all count or none.

A row with a trial's id is that trial. Of the others, a `Plan` says which the study has, and the rest are new.
The rows of a log of decisions need no plan, since their keys tell them apart.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple, cast

from kernelbandits import Trial
from kernelbandits._phrases import abridged, counted, settings
from kernelbandits._wording import advice, is_for_page, named, offered, sentences, term, use
from kernelbandits.io.sheets.conditions import only_active
from kernelbandits.io.sheets.corrections import Correction, differing_details, new_notes
from kernelbandits.io.sheets.cumulative import is_cumulative, refuse_running_totals, take_increments
from kernelbandits.io.sheets.dates import Order
from kernelbandits.io.sheets.decimal_points import refuse_dropped_point
from kernelbandits.io.sheets.joining import Joining, LogEffect, if_not_keys
from kernelbandits.io.sheets.likeness import Rows, is_bare, is_distinctive
from kernelbandits.io.sheets.logs import remember_log
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.pending import pending_matches
from kernelbandits.io.sheets.periods import settle_dates
from kernelbandits.io.sheets.plan import Plan, key_in_force
from kernelbandits.io.sheets.results import Values
from kernelbandits.io.sheets.reward_scales import check_columns, check_scales
from kernelbandits.io.sheets.schema import Schema, inputs_of, is_check, point_of
from kernelbandits.io.tables import Table
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.columns import Categories, Numbers
from kernelbandits.spaces.used import Where
from kernelbandits.study.decisions import Decisions
from kernelbandits.study.rows import Row, record_row
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trials import last_reward

_REPLICATE = "To add the row as another result, clear its id."
_DIFFERENCES_SHOWN = 20  # a screenful
_SAME_TIME = 1e-9  # as a share; two seconds, of a date that counts in days since 1970

Effect = Literal["blank"] | LogEffect
NEWS = ("told", "failed", "awaited", "expired")  # the effects of rows that add to a study


class RowEffect(NamedTuple):
    """What one row was taken for. `trial` is None for a past result, and `inputs` may then be empty if it is blank."""

    effect: Effect
    trial: int | None
    inputs: dict[str, Value]


def _if_foreign() -> str:
    as_past = advice("To take the rows as past results and ignore their ids, {}.", use("past"))
    return sentences("Is this another study's sheet?", as_past)


def _if_really_used() -> str:
    return advice("If that value was really used, {}.", use("outside"))


def _as_new_row() -> str:
    return f"{term('Retract')} the trial" + advice(", and add the row with {}", offered("no-amend"))


class Import:
    """One table, held against a study. `run` or `fill` sets the attributes.

    Attributes:
        effects: What each row does.
        changes: Sentences on where a row departs from what was asked or told.
        counts: The number of rows with each effect. It also counts the rows that were run at `changed` settings, that
            are `off_list`, that `noted` something new of an earlier trial, and that are `fuller` than their trials by
            a count, an error or a block.
        nameless: The rows that were taken for the study's results without a day or an id to show it.
        repeats: The rows that an option has made new results, though the study has one for the same day or id.
        unknown: The keys of a log's rewards that were skipped, because no decision has them.
    """

    def __init__(self, schema: Schema, table: Table, options: ImportOptions) -> None:
        self.results = results = options.read(schema, table)
        self.schema = results.schema
        self.options = options
        self._ignores_ids = options.past or results.is_log or any(map(results.is_id, options.key))
        self.ids = [None] * len(results.table) if self._ignores_ids else results.ids()
        self._start()
        # A log is read beforehand, so that its commit keeps other workers waiting no longer than it must.
        self._log = self.schema.bandit.record(self._read_log, dry_run=True) if results.is_log else {}

    def _start(self) -> None:
        self.counts: Counter[str] = Counter()
        self.changes: list[str] = []
        self.effects: dict[int, RowEffect] = {}
        self.noted: dict[str, None] = {}  # the names of the notes that are new to earlier trials, in order
        self.trial_ids: dict[int, int] = {}  # of each row that has a result
        self.are_increments = False  # whether running totals were read as what each period added
        self.unknown: list[str] = []
        self.nameless: set[int] = set()
        self.repeats: list[int] = []
        self._differences: list[str] = []
        self._located: dict[Hashable, Where] = {}  # each distinct choice of parameters

    def run(self, *, dry_run: bool = False) -> None:
        self.schema.bandit.record(self.fill, dry_run=dry_run, notices="thorough")

    def fill(self, transaction: Transaction) -> None:
        """Add the table to a transaction, for a caller that has more to do in the same commit."""
        self._start()
        (self._fill_log if self.results.is_log else self._fill_sheet)(transaction)
        self.counts.update(each.effect for each in self.effects.values())

    def _settle_dates(self, transaction: Transaction) -> None:
        settle_dates(transaction, self.results, cast(Order | None, self.options.dates or None))

    def _read_log(self, transaction: Transaction) -> dict[int, tuple[Row, dict[str, Value]]]:
        """Each row with its inputs, of which a reward alone has none. An export's unfinished trials are left out."""
        results, options = self.results, self.options
        if options.force or options.cumulative or options.matches == "add":
            raise ValueError(
                f"{results.table.source}: this is a log, in which each key counts once, so it takes none of "
                f"{named('force')}, {named('matches', 'add')} and {named('cumulative')}. {if_not_keys()}"
            )
        self._settle_dates(transaction)
        rows = [row for row, outcome in enumerate(results.outcomes) if outcome is not None or not results.is_export]
        decisions = {row: results.inputs(row) for row in rows if results.is_decision(row)}
        results.refuse_blank_times(decisions)
        if rows and not (decisions or results.has_rewards):
            results.refuse_absent(self.schema.reward)
        return {row: (self._as_new(transaction, row, inputs := decisions.get(row, {})), inputs) for row in rows}

    def _fill_log(self, transaction: Transaction) -> None:
        results, options = self.results, self.options
        check_columns(transaction, self.schema, results.fields, results.rewards, trials=())
        self._settle_dates(transaction)
        key_in_force(transaction, results, options.key, ignores_ids=True)
        for row, (new, inputs) in self._log.items():  # before any flush, which would add their categories to the space
            if inputs and not isinstance(new.params, int) and not transaction.trial_with_key(new.key):
                self._check_new(transaction, row, new)
        earlier = len(transaction.trials)
        joining = Joining(transaction, results, amend=bool(options.amend), skip_unknown=options.skip_unknown)
        taken = joining.join({row: new for row, (new, _) in self._log.items()})
        self.effects = dict.fromkeys(range(len(results.table)), RowEffect("blank", None, {}))
        for row, (id, effect) in taken.items():
            self.effects[row] = RowEffect(effect, id if id is not None and id < earlier else None, self._log[row][1])
        self.unknown = list(joining.unknown)
        for row in joining.noted:
            self.counts["noted"] += 1
            self.noted |= dict.fromkeys(results.notes_of(row))

    def _fill_sheet(self, transaction: Transaction) -> None:
        results = self.results
        check_scales(transaction, results)
        self._settle_dates(transaction)
        key = key_in_force(transaction, results, self.options.key, ignores_ids=self._ignores_ids)
        ids = self.ids
        if results.is_export and (self._ignores_ids or not self._is_own_export(transaction)):
            ids = [self._id_by_key(transaction, row) for row in range(len(ids))]
        row_of: dict[int, int] = {}  # the row of each trial
        answered: dict[int, int] = {}  # the trial of each row that names one, even if it is blank
        past: dict[int, dict[str, Value]] = {}  # the inputs of each row that answers no trial
        for _, group in groupby(range(len(ids)), results.table.row_numbers.__getitem__):
            rows = list(group)  # several, where replicates stand side by side
            trial = None if (id := ids[rows[0]]) is None else self._trial(transaction, rows[0], id)
            filled = [row for row in rows if results.outcomes[row] is not None]
            self.effects |= {row: RowEffect("blank", id, inputs_of(trial) if trial else {}) for row in rows}
            if trial is None:
                past |= {row: results.inputs(row) for row in filled}
            elif not filled:
                answered[rows[0]] = trial.id
                self._note(transaction, rows[0], trial)
            elif trial.id in row_of:
                first = results.table.row_numbers[row_of[trial.id]]
                raise ValueError(f"{results.table.where(rows[0])}: trial {id} is also in row {first}. {_REPLICATE}")
            else:
                own = next((row for row in filled if self._shows_outcome(row, trial)), filled[0])
                row_of[trial.id] = own
                answered[own] = self.trial_ids[own] = trial.id
                self._answer(transaction, own, trial)
                past |= {row: self.effects[own].inputs for row in filled if row != own}
        if_foreign = advice("If this is another study's export, {}.", use("past"))
        self._refuse_differences(if_foreign if results.is_export else _REPLICATE)
        if past:
            self._add_past(transaction, past, answered, replace(self.options, key=key))

    def _add_past(self, transaction: Transaction, rows: Rows, answered: dict[int, int], options: ImportOptions) -> None:
        """Plan and then apply the rows that name no trial."""
        results, overview = self.results, self.schema.bandit.overview()
        results.refuse_blank_times(rows)
        self.are_increments = not results.is_export and is_cumulative(transaction, self.options.cumulative)
        if self.are_increments:
            take_increments(transaction, results, rows)
            rows = {row: inputs for row, inputs in rows.items() if results.outcomes[row] is not None}
        plan = Plan(transaction, results, rows, answered, options, timed=overview.timed)
        new = {row: inputs for row, inputs in rows.items() if row not in plan.trials}
        if new:
            if results.lacks("n") and {trial.n != 1 for trial in transaction.trials if trial.state == "told"} == {True}:
                results.refuse_unread_counts()
            if not (self.are_increments or results.is_export or self.options.cumulative is False):
                refuse_running_totals(transaction, results, rows)
        taken = set(answered.values())
        waiting = self._waiting(new, [trial for trial in overview.pending if trial.id not in taken])
        rounded = self._rounded(plan, rows)
        self.nameless = {row for row, trial in plan.trials.items() if not plan.shares_label(row, trial)}
        for row, inputs in rows.items():
            if trial := plan.trials.get(row):
                self._hold_against(transaction, row, inputs, trial, row in rounded, row in plan.relabelled)
            elif trial := waiting.get(row):
                self.trial_ids[row] = trial.id
                self._answer(transaction, row, trial)
            else:
                self._observe(transaction, row, inputs)
        self._refuse_differences(self._other_ways(plan))
        if is_for_page() and (options.force or options.matches == "add" or options.amend is False):
            self.repeats = plan.repeated(row for row in rows if self.effects[row][:2] == ("told", None))
        if rows and not options.key:
            places = [(results.places[row], id) for row, id in sorted((self.trial_ids | answered).items())]
            remember_log(transaction, plan.log, results.table.source, places)

    def _other_ways(self, plan: Plan) -> str:
        """What settles rows that differ from their trials, if they are no corrections."""
        if is_for_page() and plan.are_dated_counts and not plan.is_relabelled:
            as_new = ""  # which would count the day twice
        elif plan.is_certain:
            as_new = advice("To add such rows as new results, {}.", use("no-amend"))
        else:
            as_new = advice("If the table is another set of results altogether, {}.", use("force"))
        as_told = use("matches", "skip") if plan.is_relabelled else "change the rows to agree"
        return sentences(as_new, advice("If the study is right, {}.", as_told))

    def _rounded(self, plan: Plan, rows: Rows) -> set[int]:
        """The rows of a table that was saved with fewer digits. One rounded number alone is a correction."""
        rounded = {
            row
            for row, trial in plan.trials.items()
            if not (self._shows_outcome(row, trial) and self.results.shows_inputs(row, rows[row], inputs_of(trial)))
            and plan.likeness.is_rounded_copy(row, trial)
        }
        return rounded if len(rounded) > 1 else set()

    def _hold_against(
        self,
        transaction: Transaction,
        row: int,
        inputs: dict[str, Value],
        trial: Trial,
        is_rounded: bool,
        is_relabelled: bool,
    ) -> None:
        """Apply a row without an id that is a trial of the study: it is the same, a correction or else a new result."""
        results = self.results
        told = inputs_of(trial)
        is_there = is_rounded or results.shows_inputs(row, inputs, told)
        changes = {name: value for name, value in inputs.items() if not is_there and value != told.get(name, ())}
        correction = self._correction(row, trial, changes, is_rounded, is_relabelled)
        if correction and self.options.matches == "skip" and not self.options.amend and correction.is_of_labels:
            self.trial_ids[row] = trial.id
            self.effects[row] = RowEffect("duplicate", None, inputs)
            return
        if correction and self.options.amend is False:
            self._observe(transaction, row, inputs)
            return
        if changes and self.options.amend:
            self._refuse_other_context(row, trial, changes, f"{_as_new_row()}.")
            self._check_inside(
                transaction, row, {name: inputs[name] for name in self.schema.parameters if name in inputs}
            )
        effect = self._retell(transaction, row, trial, correction)
        self.trial_ids[row] = trial.id
        self.effects[row] = RowEffect(effect, trial.id if correction else None, inputs)

    def _waiting(self, new: Rows, trials: list[Trial]) -> dict[int, Trial]:
        """The pending trial that each new row answers, if the user has said that such rows do."""
        if self.options.pending is False or (
            self.options.pending is None and (self._ignores_ids or self.options.force)
        ):
            return {}
        unnamed = {row: inputs for row, inputs in new.items() if self.ids[row] is None}
        waiting = pending_matches(self.results, unnamed, trials)
        if waiting and not self.options.pending:
            row, trial = next(iter(waiting.items()))
            more = f" So it is with {counted(len(waiting) - 1, 'more row')}." if len(waiting) > 1 else ""
            otherwise = use("past") if all(id is None for id in self.ids) else use("no-pending")
            remedy = advice(
                "\nIf such rows are the results of those trials, {}. If they are other runs, {}.",
                use("pending"),
                otherwise,
            )
            raise ValueError(
                f"{self.results.table.where(row)}: it has no id, but the settings of the "
                f"{term('pending')} trial {trial.id}."
                f"{more} Nothing was recorded.{remedy}"
            )
        return waiting

    def _refuse_differences(self, alternative: str) -> None:
        if count := len(self._differences):
            more = [f"And {count - _DIFFERENCES_SHOWN:,} more."] if count > _DIFFERENCES_SHOWN else []
            to_correct = advice("To correct {}, {}.", counted(count, "result"), use("amend"))
            remedy = sentences("Nothing was recorded.", to_correct, alternative)
            raise ValueError("\n".join([*self._differences[:_DIFFERENCES_SHOWN], *more, remedy]))

    def _is_own_export(self, transaction: Transaction) -> bool:
        """Another study's export holds past results, whatever its ids.

        In the study's own, each finished row has its trial's settings or, if those were corrected, its very reward.
        Each key is its trial's, or in the export of an earlier release a note of that trial.
        """
        results, states = self.results, self.results.states or []

        def is_own(row: int, trial: Trial) -> bool:
            if results.keys[row] not in (None, trial.key, str(trial.notes.get("key"))):
                return False
            if states[row] not in ("told", "failed") or not results.changes(row, inputs_of(trial)):
                return True
            return self._shows_outcome(row, trial) and is_distinctive(trial)

        return all(
            0 <= id < len(transaction.trials) and is_own(row, transaction.trials[id])
            for row, id in enumerate(self.ids)
            if id is not None
        )

    def _id_by_key(self, transaction: Transaction, row: int) -> int | None:
        """That of the trial which has the key of a row in another study's export."""
        with self._at(row, if_not_keys):
            trial = transaction.trial_with_key(key) if (key := self.results.keys[row]) else None
            if trial and self.results.changes(row, inputs_of(trial)):
                raise ValueError(f"the key {key!r} is that of another decision, trial {trial.id}")
        return trial.id if trial else None

    @contextmanager
    def _at(self, row: int, remedy: Callable[[], str] = str) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            message = str(error).partition("; record ")[0].rstrip(".")
            stop = "" if message.endswith("?") else "."
            raise ValueError(f"{self.results.table.where(row)}: {message}{stop} {remedy()}".rstrip()) from None

    def _trial(self, transaction: Transaction, row: int, id: int) -> Trial:
        with self._at(row, _if_foreign):
            trial = transaction.trial(id)
            check = self.results.checks[row]
            if is_check(check) and trial.state != "told" and check != self.schema.check_of(trial):
                raise ValueError(f"the check {check!r} is not that of this study's trial {id}")
        return trial

    def _answer(self, transaction: Transaction, row: int, trial: Trial) -> None:
        outcome = self.results.outcomes[row]
        changes = {} if outcome == "failed" else self._changes(row, trial)
        self._refuse_other_context(row, trial, changes, _REPLICATE)
        inputs = only_active(self.schema.space, inputs_of(trial) | changes)
        if trial.state not in ("pending", "expired") and (outcome == "failed" or not transaction.is_open(trial)):
            effect = self._retell(transaction, row, trial, self._correction(row, trial, changes))
            self.effects[row] = RowEffect(effect, trial.id, inputs)
            return
        params = trial.params | changes if changes else None
        answer = self._as_read(row)._replace(trial=trial, params=params, time=self._other_time(row, trial))
        with self._at(row):
            is_new = record_row(transaction, answer)[1] in ("told", "failed")
        effect = "duplicate" if not is_new else "failed" if outcome == "failed" else "told"
        self.effects[row] = RowEffect(effect, trial.id, inputs)
        if is_new and changes:
            asked = {name: trial.params[name] for name in changes if name in trial.params}
            self.counts["changed"] += 1
            self.changes.append(f"Trial {trial.id} was run at {settings(changes)}, not {settings(asked)}.")

    def _refuse_other_context(self, row: int, trial: Trial, changes: dict[str, Value], advice: str) -> None:
        if seen := [name for name in changes if name in self.schema.contexts]:
            raise ValueError(
                f"{self.results.table.where(row)}: trial {trial.id} was asked in another context, "
                f"and its {seen[0]} cannot be changed. {advice}"
            )

    def _correction(
        self, row: int, trial: Trial, changes: dict[str, Value], is_rounded: bool = False, is_relabelled: bool = False
    ) -> Correction | None:
        """What a row says otherwise than a trial that already has its outcome; None if it agrees."""
        results = self.results
        is_same_outcome = is_rounded or self._shows_outcome(row, trial)
        details = differing_details(results.details_of(row), trial)
        time = self._other_time(row, trial)
        notes = new_notes(results.notes_of(row), trial) if is_relabelled else {}
        if is_same_outcome and not changes:
            if trial.state == "retracted":
                return None
            if details and is_bare(trial) and not self.options.amend:
                self.counts["fuller"] += 1
                details = {}
            if not details and time is None and not notes:
                return None
        outcome = results.outcomes[row]
        if is_same_outcome and trial.state == "told":  # which keeps the digits that the row has lost
            outcome = Values(outcome | last_reward(trial)) if isinstance(outcome, Values) else trial.reward
        return Correction(outcome, is_same_outcome, changes, details, time, notes)

    def _other_time(self, row: int, trial: Trial) -> float | None:
        """The row's time, if it is not the trial's. An option gives the time only of rows without ids."""
        time = self.results.time(row) if self.ids[row] is None else self.results.written_time(row)
        return None if time is None or math.isclose(time, trial.time, rel_tol=_SAME_TIME) else time

    def _retell(self, transaction: Transaction, row: int, trial: Trial, correction: Correction | None) -> Effect:
        """Apply a row to a trial that already has its outcome."""
        self._note(transaction, row, trial)
        if correction is None:
            return "told" if self._completes(transaction, row, trial) else "duplicate"
        outcome, _, changes, details, time, _ = correction
        difference, change = correction.in_words(self.results, trial)
        if not self.options.amend:
            self._differences.append(f"{self.results.table.where(row)}: {difference}")
            return "duplicate"
        self.changes.append(change)
        with self._at(row):
            if outcome == "failed" and changes:
                raise ValueError(f"a failure keeps its settings. {_as_new_row()}")
            params = trial.params | changes if changes else None
            corrected = Row(trial, corrects=True, failed=outcome == "failed", reward=outcome, params=params)
            record_row(transaction, corrected._replace(time=time, details=details))
        return "amended"

    def _completes(self, transaction: Transaction, row: int, trial: Trial) -> bool:
        """Tell a trial the metrics that only the row has, if there are any."""
        outcome = self.results.outcomes[row]
        if not isinstance(outcome, Values) or trial.metrics is None:
            return False
        more = {metric: value for metric, value in outcome.items() if metric not in trial.metrics}
        if more:
            with self._at(row):
                record_row(transaction, Row(trial, reward=more, details=self.results.details_of(row, more)))
        return bool(more)

    def _shows_outcome(self, row: int, trial: Trial) -> bool:
        return trial.state not in ("pending", "expired") and self.results.shows_reward(row, last_reward(trial))

    def _note(self, transaction: Transaction, row: int, trial: Trial) -> None:
        notes = new_notes(self.results.notes_of(row), trial)
        with self._at(row):
            if notes and transaction.note(trial.id, notes):
                self.counts["noted"] += 1
                self.noted |= dict.fromkeys(notes)

    def _changes(self, row: int, trial: Trial) -> dict[str, Value]:
        """The inputs that a row changes. A changed name takes along the descriptors that were left as asked."""
        results, descriptors = self.results, self.schema.descriptors
        changes = results.changes(row, inputs_of(trial))
        if trial.state == "told" and not self.options.outside and results.checks[row] != self.schema.check_of(trial):
            # It may have been told under another name than was asked, beside the descriptors of that one.
            followed = descriptors.implied(trial.params)
            changes = {
                name: value
                for name, value in changes.items()
                if followed.get(name, ()) != trial.params.get(name) or not self._is_an_arms(name, value)
            }
        written = [name for name, field in results.fields.items() if not field.is_blank(row)]
        with self._at(row, _if_really_used):
            for name in () if self.options.outside else changes:
                refuse_dropped_point(results.fields.get(name), row, inputs_of(trial).get(name))
            if not (self.options.outside or results.is_export):
                self._refuse_mistyped(changes)
            following = descriptors.following(changes, written if self.options.outside else changes)
        return changes | {name: value for name, value in following.items() if value != trial.params[name]}

    def _refuse_mistyped(self, changes: dict[str, Value]) -> None:
        for name, value in changes.items():
            column = self.schema.parameters.get(name)
            if isinstance(column, Categories) and (meant := column.mistyped(value)) is not None:
                raise ValueError(f"{name} has no value {value!r}; did you mean {meant!r}?")

    def _is_an_arms(self, name: str, value: Value) -> bool:
        """Whether some arm has this value."""
        column = self.schema.parameters[name]
        return value in (column.levels if isinstance(column, Numbers) else getattr(column, "values", ()))

    def _check_descriptors(self, row: int, params: dict[str, Value]) -> None:
        """Refuse a name beside another name's descriptor, as when a row was copied and only the name typed over."""
        descriptors = self.schema.descriptors
        for name in params:
            for descriptor, value in descriptors.implied({name: params[name]}).items():
                written = params[descriptor]
                if value != written and (
                    descriptor in descriptors.evident(name) or self._is_an_arms(descriptor, written)
                ):
                    field = self.results.fields.get(descriptor)
                    place = self.results.table.where(row, field.header if field else None)
                    raise ValueError(
                        f"{place}: the {term('arms')} give {params[name]} the {descriptor} {abridged(value)}. "
                        f"Clear the cell to use that. {_if_really_used()}".rstrip()
                    )

    def _check_inside(self, transaction: Transaction, row: int, params: dict[str, Value]) -> None:
        """Refuse parameters beyond the declared values, unless they are known to be meant."""
        if params and not self.options.outside and not self.results.is_export:
            self._check_descriptors(row, params)
            with self._at(row, _if_really_used):
                transaction.locate(params, "the row")

    def _as_read(self, row: int) -> Row:
        """A row's outcome, details and notes."""
        results = self.results
        outcome, notes = results.outcomes[row], results.notes_of(row) or None
        return Row(failed=outcome == "failed", reward=outcome, details=results.details_of(row), notes=notes)

    def _as_new(self, transaction: Transaction, row: int, inputs: dict[str, Value]) -> Row:
        """All of a row that names no trial. Its point is an arm's index if it is an arm, and None without `inputs`."""
        results = self.results
        new = self._as_read(row)._replace(
            time=results.time(row), probability=results.probabilities[row], key=results.keys[row]
        )
        if not inputs:
            return new
        params = {name: value for name, value in inputs.items() if name not in self.schema.contexts}
        seen = {name: inputs[name] for name in self.schema.contexts} or None
        if (point := point_of(params)) not in self._located:
            with self._at(row):
                self._located[point] = transaction.locate(params, "the row", outside=True)
        return new._replace(params=where if isinstance(where := self._located[point], int) else params, context=seen)

    def _check_new(self, transaction: Transaction, row: int, new: Row) -> None:
        """Check and count a point that is no arm."""
        if not isinstance(new.params, int):
            if self.ids[row] is None or not self.results.replicates:  # a trial's replicate is run where the trial was
                self._check_inside(transaction, row, new.params)
            self.counts["off_list"] += isinstance(self.schema.space, Arms)

    def _observe(self, transaction: Transaction, row: int, inputs: dict[str, Value]) -> None:
        new = self._as_new(transaction, row, inputs)
        with self._at(row):
            if new.key and not transaction.trial_with_key(new.key):
                self.trial_ids[row], _ = Decisions(transaction, is_complete=True, outside=True).add(new)
            else:
                self.trial_ids[row], _ = record_row(transaction, new, outside=True)
        self._check_new(transaction, row, new)
        self.effects[row] = RowEffect("failed" if new.failed else "told", None, inputs)
