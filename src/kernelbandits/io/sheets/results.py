"""A table of results, read in a study's terms. Nothing here looks at the study's trials."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any, Literal, NoReturn, TypeAlias, get_args

from kernelbandits._censored import Reading, to_json
from kernelbandits._phrases import listed
from kernelbandits._wording import advice, by_reader, sentences, term, use
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.bounds import signs_header
from kernelbandits.io.sheets.conditions import inactive_in
from kernelbandits.io.sheets.counts import with_counts_ungrouped
from kernelbandits.io.sheets.dates import Order, date_in, is_iso, order_advice, readings
from kernelbandits.io.sheets.details import Details, Given, Notes, Whose, filled_down, role_in_words
from kernelbandits.io.sheets.fields import fields_of, filled_in
from kernelbandits.io.sheets.keys import arm_header, arms_in, keys_in, probabilities_in
from kernelbandits.io.sheets.replicates import replicates_in, stacked_metrics
from kernelbandits.io.sheets.rewards import FAILED, Entry, Rewards
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.totals import may_be_totals
from kernelbandits.io.sheets.values import no_column, time_from
from kernelbandits.io.tables import Cell, Table
from kernelbandits.io.tables.cells import filled_cells, is_moment
from kernelbandits.io.tables.typed import TypedTable
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity
from kernelbandits.study.clock import time_of
from kernelbandits.study.trials import EARLY, State

STATES = frozenset(get_args(State))  # as an export has them
NOTHING_GIVEN = Given()
BLOCK_NOTE = "block"  # a failed trial has no block, so it keeps that of its row as a note


class Values(dict[str, Reading]):
    """A row's metrics, by name. It is not changed, so that it may be a key."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


Outcome: TypeAlias = Reading | Values | Literal["failed"] | None


def states_in(table: Table, header: str) -> list[str] | None:
    """The column's words, if they are trials' states and not something of the lab's own."""
    words = [str(cell or "").lower() for cell in table.cells(header)] if header in table else []
    return words if any(words) and set(words) <= {"", *STATES, *FAILED} else None


class Results:
    """A table's outcomes, ids, inputs, times and details. `unread` names the other columns, which are its `notes`.

    Each of several `replicates` that stand side by side becomes a row of `table`. `places` has each row's position
    in the file, which such rows share.

    The table `is_log` if `headers` names its column of keys. A log need have no column of rewards.

    Args:
        headers: The table's names for those of the study's columns that it calls something else. An empty one
            says that it has none.
        fixed: Values for inputs that have no column, or a blank cell.
        time: The time of rows that have none.
        mapped: What some cells of the reward's column stand for, as CELL=VALUE.
        replicates: The columns that hold the reward, if there are several and their names do not show it. With
            several metrics, those of each by its name.
    """

    def __init__(
        self,
        schema: Schema,
        table: Table,
        headers: Mapping[str, str],
        fixed: Mapping[str, Value],
        time: float | None,
        mapped: Iterable[str] | None = None,
        given: Given = NOTHING_GIVEN,
        replicates: Sequence[str] | Mapping[str, Sequence[str]] = (),
    ) -> None:
        self._is_named = bool(schema.setup.goal.named)
        table = with_counts_ungrouped(table, _count_headers(schema, table, headers, given))
        self._replicated = _replicate_columns(schema, table, headers, replicates)
        self.replicates = [header for group in self._replicated.values() for header in group]
        if self._replicated:
            table, headers = _stacked(schema, table, headers, self._replicated)
        self.is_log = bool(headers.get(schema.key))
        found = {metric: name for metric, name in schema.rewards.items() if name in headers or name in table}
        self.has_rewards = bool(found)
        self._as_given = table
        if self.is_log and not found:
            table = table.with_blank(schema.reward)
        self.places = list(accumulate((below != above for above, below in pairwise(table.row_numbers)), initial=0))
        self.date_order: Order | None = None
        self._increments: dict[tuple[int, str], int] = {}
        self.table, self.fixed, self._time = table, fixed, time
        self.schema = schema
        self.fields = fields_of(schema, table, schema.inputs, headers, fixed=fixed)
        if both := [name for name in fixed if name in self.fields and None not in self.fields[name].cells]:
            raise ValueError(
                f"{table.source} has a column {both[0]!r} with no blank cell, so no option can give its value"
            )

        def header(name: str) -> str | None:
            own = headers.get(name, name if name in table else "")
            return _required(table, own, name) if own else None

        self._id, self._check, state = header(schema.id), header(schema.check), header(schema.state)
        self.checks = table.cells(self._check) if self._check else [None] * len(table)
        self.states = states_in(table, state) if state else None
        is_unfilled = not self._check and all(table.is_empty(own) for own in map(header, found.values()) if own)
        self.is_export = bool(self._id and self.states and ("told" in self.states or is_unfilled))
        # A lab's own column called "time" is more often a duration than a date.
        self._clock = header(schema.time) if schema.time in headers or self.is_export or self.is_log else None
        self.written_times: list[Cell] = table.cells(self._clock) if self._clock else []
        self._time_rows: Sequence[Any] = range(len(table))  # the row that holds each row's time
        if given.fill_down:
            self._time_rows = filled_down(
                [None if cell is None else row for row, cell in enumerate(self.written_times)]
            )
        self._fills_down = given.fill_down
        self.has_times = bool(self._clock) or time is not None
        self.rewards: dict[str, Rewards] = {}
        for metric, name in (found or {schema.setup.goal.primary_metric: schema.reward}).items():
            own = _required(table, headers.get(name, name), name)
            signs = signs_header(table, own, name, schema.inputs, is_alone=len(found) == 1)
            self.rewards[metric] = Rewards(table, own, mapped, schema.scale(name), self.states, signs)
        self._wanted = list(schema.inputs)
        used = {self._id, self._check, self._clock, state if self.states else None}
        used |= {header for field in self.fields.values() for header in field.headers}
        used |= {header for column in self.rewards.values() for header in (column.header, column.signs)}
        used |= {table.find(name) for name in self._replicated if name in table and table.is_empty(table.find(name))}
        used |= self._take_decisions(header, headers)
        if self.states:  # a reward whose window was open does not count yet, here or in any other study
            used.update(header(schema.note_header(EARLY + metric)) for metric in schema.rewards)
        explanation = list(map(header, schema.explanation.values()))
        used.update(explanation if all(explanation) else ())  # one alone, such as a reason, is the lab's own
        used |= {name for name in table.names if schema.is_left_out(name)}
        for metric in self.rewards:
            self._take_details(metric, headers, given, used)
        self.details = next(iter(self.rewards.values())).details
        self.detail_columns = {
            name: role for each in self.rewards.values() for role, name in each.details.columns.items()
        }
        self.outcomes = [self._outcome(row) for row in range(len(table))]
        used.update(self.detail_columns)
        self.unread = [name for name in table.names if name not in used]
        self.notes = Notes(schema, table, self.unread, given)
        self._lacking = schema.descriptors.lacking(self._wanted, [*self.fields, *fixed], others=bool(self.unread))
        filled = [row for row, outcome in enumerate(self.outcomes) if outcome not in (None, "failed")]
        # An export leaves out what its study lacks, and a form has a field for all that the study wants.
        self.may_lack_details = bool(self.replicates) or self.is_export or self.is_log or isinstance(table, TypedTable)
        self._said_absent = {role for role, name in schema.details.items() if headers.get(name) == ""}
        if filled and not self.may_lack_details:
            self._refuse_absent_details(schema)
        if not self.is_export and not isinstance(table, TypedTable):
            self.details.refuse_blank_blocks(filled)

    def _take_decisions(self, header: Callable[[str], str | None], headers: Mapping[str, str]) -> set[str | None]:
        """Read the `keys`, the `probabilities` and any arms' indices. Gives the headers of their columns."""
        schema, table = self.schema, self.table
        key = header(schema.key) if self.is_log or self.is_export else None
        if key and not self.is_log and len(set(cells := filled_cells(table.cells(key)))) < len(cells):
            key = None  # a study's keys are distinct, so this is a note in the export of an earlier release
        probability = header(schema.probability) if schema.probability in headers else None
        arm = arm_header(schema, table) if self.is_log or probability else None
        blank = [None] * len(table)
        self.key_header = key
        self.keys: Sequence[str | None] = keys_in(table, key) if key else blank
        self.probabilities: Sequence[float | None] = probabilities_in(table, probability) if probability else blank
        self._choices = [field.cells for name, field in self.fields.items() if name in schema.parameters]
        rows = (row for row in range(len(table)) if not self._has_parameters(row))
        self._arms = arms_in(schema, table, arm, rows) if arm else {}
        return {key, probability, arm if self._arms else None}

    def _has_parameters(self, row: int) -> bool:
        return any(cells[row] is not None for cells in self._choices)

    def is_decision(self, row: int) -> bool:
        """Whether a row of a log says what was chosen. Any other only has a reward."""
        is_fixed = not self._choices and not self.fixed.keys().isdisjoint(self.schema.parameters)
        return is_fixed or row in self._arms or self.probabilities[row] is not None or self._has_parameters(row)

    def lacks(self, role: str) -> bool:
        """Whether the table gives no n, sem, sd or block, and the user has not said that it has none."""
        roles = ("sem", "sd") if role in ("sem", "sd") else (role,)
        is_there = any(column.details.has(each) for column in self.rewards.values() for each in roles)
        return not (is_there or role in self._said_absent or self.may_lack_details)

    def refuse_unread_counts(self) -> None:
        """Refuse a table with a note that holds whole numbers. It is for a study whose results all have counts."""
        for name, cells in self.notes.columns.items():
            header = self.notes.header_of(name)
            if header and any(cells) and all(isinstance(cell, int | None) for cell in cells):
                cause = f"the study's results each have a number of {term('pulls')}, and this table gives none."
                remedy = advice("If {!r} holds it, {}.", header, use("column", f"n={header}"))
                raise ValueError(sentences(f"{self.table.source}: {cause}", remedy, _if_single_pulls()))

    def _refuse_absent_details(self, schema: Schema) -> None:
        """Refuse a table without the study's column of counts; or without another, if it may have another name."""
        may_be_renamed = any(header != schema.share for header in self.unread)
        wanted = [role for role in schema.declared if role == "n" or may_be_renamed]
        if schema.setup.labels.get("totals") and may_be_renamed and self._id is None:
            wanted.append("n")
        for role in filter(self.lacks, wanted):
            name = schema.details[role]
            option = by_reader(programmer=role, page=name)
            raise ValueError(
                sentences(
                    f"{self.table.source}: there is no column {name!r}, "
                    f"from which the study reads {role_in_words(role)}.",
                    f"The columns are {listed(list(map(repr, self.table.names)))}.",
                    advice("To read it from another, {}.", use("column", f"{option}=", then="HEADER")),
                    _if_single_pulls() if role == "n" else advice("If it has none, {}", no_column(option)),
                )
            )

    def _take_details(self, metric: str, headers: Mapping[str, str], given: Given, used: set[str | None]) -> None:
        schema = self.schema
        model = schema.setup.models[metric]
        whose = Whose(model, metric if self._is_named else None, is_alone=len(self.rewards) == 1)
        are_replicates = schema.rewards[metric] in self._replicated
        details = Details(schema, self.table, whose, headers, given, used, are_replicates, self.is_export)
        totals, usual = (
            (given.totals, schema.setup.labels.get("totals")) if may_be_totals(schema.setup, metric) else (False, False)
        )
        self.rewards[metric].take(details, model.likelihood, totals, False if self.is_export else usual)

    def _outcome(self, row: int) -> Outcome:
        return self._joined({metric: each.outcomes[row] for metric, each in self.rewards.items()})

    def _joined(self, cells: Mapping[str, Entry]) -> Outcome:
        """A row has failed if any of its metrics has."""
        if "failed" in cells.values():
            return "failed"
        values = Values({metric: cell for metric, cell in cells.items() if isinstance(cell, Reading)})
        return (values if self._is_named else next(iter(values.values()))) if values else None

    def notes_of(self, row: int) -> dict[str, Cell]:
        """A row's notes. Those of a failure include its block and whatever it measured, which it cannot hold itself."""
        notes = self.notes.of(row)
        if self.outcomes[row] == "failed":
            measured = {metric: column.outcomes[row] for metric, column in self.rewards.items()}
            notes |= {metric: to_json(value) for metric, value in measured.items() if isinstance(value, Reading)}
            if (block := self.details.block(row)) is not None:
                notes[BLOCK_NOTE] = block
        return notes

    def role_of(self, header: str) -> tuple[str, str]:
        """What a column of a key is to a trial: an input or a note, with its name; or its block or its time."""
        header = self.table.find(header)
        roles = {own: ("input", name) for name, field in self.fields.items() for own in field.headers}
        if header in roles:
            return roles[header]
        if header in (self._clock, self.details.columns.get("block")):
            return "time" if header == self._clock else "block", ""
        if header in self.unread or header == self._id:
            return "note", self.notes.add(header)
        raise ValueError(
            f"{self.table.where(None, header)}: a key cannot be part of the result, which may be corrected."
        )

    def is_id(self, header: str) -> bool:
        return header in self.table and self.table.find(header) == self._id

    def restate(self, increments: Mapping[tuple[int, str], tuple[int, float]]) -> None:
        """Give some rows another n and total, by row and metric. A row with no pulls is left without a result."""
        self._increments = {place: n for place, (n, _) in increments.items()}
        for row in {row for row, _ in increments}:
            means = {metric: column.outcomes[row] for metric, column in self.rewards.items()}
            for metric in (metric for metric in means if (row, metric) in increments):
                n, total = increments[row, metric]
                means[metric] = total / n if n else None
            self.outcomes[row] = self._joined(means)

    def details_of(self, row: int, metrics: Iterable[str] | None = None) -> dict[str, Any]:
        """The arguments of `tell` that a row gives, for all its metrics or some; none if it has no reward."""
        outcome = self.outcomes[row]
        if not isinstance(outcome, Values):
            return self._details_of(row, next(iter(self.rewards))) if isinstance(outcome, Reading) else {}
        details: dict[str, Any] = {}
        for metric in outcome if metrics is None else metrics:
            for role, value in self._details_of(row, metric).items():
                details[role] = value if role == "block" else details.get(role, {}) | {metric: value}
        return details

    def _details_of(self, row: int, metric: str) -> dict[str, Any]:
        details = self.rewards[metric].details.of(row)
        if "block" in details:
            details["block"] = self.details.block(row)
        if (row, metric) in self._increments:
            details["n"] = self._increments[row, metric]
        return details

    def _shows(self, row: int, metric: str, value: Reading) -> bool:
        if (row, metric) not in self._increments:
            return self.rewards[metric].shows(row, value)
        outcome: Any = self.outcomes[row]
        return isinstance(value, float) and math.isclose(outcome[metric] if self._is_named else outcome, value)

    def shows_reward(self, row: int, reward: Reading | Mapping[str, Reading] | None) -> bool:
        """Whether the row has this reward, perhaps rounded; or these metrics, as far as both have them."""
        outcome = self.outcomes[row]
        if reward is None or outcome in (None, "failed"):
            return reward is None and outcome == "failed"
        if isinstance(reward, Mapping):
            assert isinstance(outcome, Values)
            return all(self._shows(row, metric, reward[metric]) for metric in outcome.keys() & reward.keys())
        return self._shows(row, next(iter(self.rewards)), reward)

    def ids(self) -> list[int | None]:
        if self._id is None:
            return [None] * len(self.table)
        try:
            numbers = self.table.numbers(self._id)
        except ValueError as error:
            remedy = advice("If the column does not hold this study's trial ids, {}.", use("past"))
            raise ValueError(sentences(str(error), remedy)) from None
        for row, number in enumerate(numbers):
            if number is not None and not number.is_integer():
                raise ValueError(f"{self.table.where(row, self._id)}: {number!r} is not a trial's id.")
        return [None if number is None else int(number) for number in numbers]

    def inputs(self, row: int) -> dict[str, Value]:
        """Every active parameter and every context of a row that has no id."""
        arm = self._arms.get(row, {})
        inputs = filled_in(self.schema, self.fields, row, {**self.fixed, **arm}, has_options=True) | arm
        for name in self._wanted:
            is_absent = name not in inputs or (name in self._lacking and not arm)
            if is_absent and name not in inactive_in(self.schema.space, inputs):
                self.refuse_absent(name)
        if self._fills_down and (blank := self.missing_in(row)) and self._is_filled_down(row):
            otherwise = advice(", or if such values are missing, {}", use("context", f"{blank[0]}="))
            raise ValueError(
                f"{self.table.where(row, self.fields[blank[0]].header)}: the cell is blank, in a row that takes its "
                f"{term('block')} or time from above, so it may be missing or the same as above. "
                f"Fill it in{otherwise}."
            )
        return inputs

    def refuse_absent(self, name: str) -> NoReturn:
        _required(self._as_given, name, name)
        raise ValueError(f"{self.table.source}: there is no column {name!r}.")

    def missing_in(self, row: int) -> list[str]:
        """The contexts that a row leaves blank, and no option gives."""
        names = (name for name in self.schema.contexts if name in self.fields and name not in self.fixed)
        return [name for name in names if self.fields[name].is_blank(row)]

    def _is_filled_down(self, row: int) -> bool:
        return self.details.is_filled_down(row) or bool(self._clock and self._time_rows[row] not in (row, None))

    def changes(self, row: int, asked: Mapping[str, Value]) -> dict[str, Value]:
        """The inputs that a row sets otherwise than was asked. A blank cell changes nothing, unless it is `fixed`.

        Nor does that of a parameter which is inactive once the others have changed.
        """
        changes = {}
        for name, field in self.fields.items():
            if not field.is_blank(row):
                if name not in asked or not field.shows(row, asked[name]):
                    changes[name] = field.value(row)
            elif name in self.fixed and (name not in asked or identity(self.fixed[name]) != identity(asked[name])):
                changes[name] = self.fixed[name]
        for name in inactive_in(self.schema.space, {**asked, **changes}) if changes else ():
            changes.pop(name, None)
        return changes

    def shows_inputs(self, row: int, inputs: Mapping[str, Value], own: Mapping[str, Value]) -> bool:
        """Whether a row, which was read as these `inputs`, has a trial's `own`, perhaps rounded."""
        return inputs.keys() == own.keys() and all(
            identity(value) == identity(own[name])
            or (name in self.fields and self.fields[name].shows(row, own[name], asked=False))
            for name, value in inputs.items()
        )

    def time(self, row: int) -> float | None:
        """From the row's cell, or else from the option."""
        written = self.written_time(row)
        return self._time if written is None else written

    def written_time(self, row: int) -> float | None:
        if self._clock is None or (row := self._time_rows[row]) is None or (cell := self.written_times[row]) is None:
            return None
        if isinstance(cell, str) and is_iso(cell):
            with suppress(TypeError):
                return time_of(cell)
        where = self.table.where(row, self._clock)
        if (date := date_in(cell, self.date_order)) and date.has_year:
            return time_from(str(date), where)
        if len(readings(cell)) > 1:
            raise ValueError(sentences(f"{where}: {cell!r} is ambiguous.", order_advice()))
        if is_moment(cell):
            return time_from(str(cell), where)
        number = self.table.number(row, self._clock)
        return None if number is None else float(number.value)

    def refuse_blank_times(self, rows: Iterable[int]) -> None:
        """Refuse a blank in one of these rows if others have times, as it would be given the latest."""
        if self._time is None and any(cell is not None for cell in self.written_times):
            for row in (row for row in rows if self.written_time(row) is None):
                raise ValueError(
                    sentences(
                        f"{self.table.where(row, self._clock)}: the cell is blank, and other rows have times.",
                        advice("If it stands for the time above it, {}.", use("fill-down")),
                        advice("To give such rows a time, {}.", use("time", then="WHEN")),
                    )
                )


def _count_headers(schema: Schema, table: Table, headers: Mapping[str, str], given: Given) -> list[str]:
    """The table's columns that can hold only whole numbers: the numbers of pulls, and any totals of events."""
    setup = schema.setup
    are_totals = setup.labels.get("totals") if given.totals is None else given.totals
    names = [schema.details["n"], *(schema.detail_header("n", metric) for metric in setup.goal.named)]
    names += [name for metric, name in schema.rewards.items() if are_totals and has_link(setup.models[metric])]
    return list({table.find(header): None for name in names if (header := headers.get(name, name)) and header in table})


def _replicate_columns(
    schema: Schema, table: Table, headers: Mapping[str, str], named: Sequence[str] | Mapping[str, Sequence[str]]
) -> dict[str, Sequence[str]]:
    """The columns of each reward or metric that has several: those `named`, or those numbered in place of its own."""
    groups = dict(named) if isinstance(named, Mapping) else {schema.reward: named}
    for name in schema.rewards.values():
        if name not in headers and not groups.get(name) and (name not in table or table.is_empty(table.find(name))):
            found = [each for each in replicates_in(table, name) if not schema.is_left_out(each)]
            groups[name] = [each for each in found if not schema.is_input(each) and each not in schema.rewards.values()]
    return {name: group for name, group in groups.items() if group}


def _stacked(
    schema: Schema, table: Table, headers: Mapping[str, str], replicated: Mapping[str, Sequence[str]]
) -> tuple[Table, dict[str, str]]:
    """The table with a row for each replicate, and the headers of its results."""
    own = {name: headers.get(name, name) for name in schema.rewards.values()}
    groups = {name: [header] for name, header in own.items() if header in table} | dict(replicated)
    table = stacked_metrics(table, list(groups.values())) if len(groups) > 1 else table.stacked(*groups.values())
    return table, {**headers, **dict(zip(groups, table.names[-len(groups) :], strict=True))}


def _required(table: Table, header: str, name: str) -> str:
    try:
        return table.find(header)
    except ValueError as error:
        if header in table:
            raise
        option = use("column", f"{name}=", then="HEADER", quote="'{}'".format)
        raise ValueError(sentences(str(error), advice("To read it from another, {}.", option))) from None


def _if_single_pulls() -> str:
    return advice("If each row is one {}, {}.", term("pull"), use("n", "1"))
