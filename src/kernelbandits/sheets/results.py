"""A table of results, read in a study's terms. Nothing here looks at the study's trials."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

from kernelbandits.sheets.details import Details, Given, Notes, Whose
from kernelbandits.sheets.fields import fields_of, filled_in
from kernelbandits.sheets.replicates import replicates_in
from kernelbandits.sheets.rewards import FAILED, Rewards
from kernelbandits.sheets.schema import Schema
from kernelbandits.sheets.totals import may_be_totals
from kernelbandits.sheets.values import time_from
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity
from kernelbandits.study.trials import State
from kernelbandits.tables import Table
from kernelbandits.tables.cells import is_moment
from kernelbandits.tables.units import Unit

STATES = frozenset(get_args(State))  # as an export has them
NOTHING_GIVEN = Given()


class Values(dict[str, float]):
    """A row's metrics, by name. It is not changed, so that it may be a key."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


Outcome: TypeAlias = float | Values | Literal["failed"] | None


def states_in(table: Table, header: str) -> list[str] | None:
    """The column's words, if they are trials' states and not something of the lab's own."""
    words = [str(cell or "").lower() for cell in table.cells(header)] if header in table else []
    return words if any(words) and set(words) <= {"", *STATES, *FAILED} else None


class Results:
    """A table's outcomes, ids, inputs, times and details. `unread` names the other columns, which are its `notes`.

    Each of several `replicates` that stand side by side becomes a row of `table`.

    Args:
        headers: The table's names for those of the study's columns that it calls something else.
        fixed: Values for inputs that have no column.
        time: The time of rows that have none.
        mapped: What some cells of the reward's column stand for, as CELL=VALUE.
        unit: The unit of the study's rewards, where it does not know that itself.
        replicates: The columns that hold the reward, if there are several and their names do not show it.
    """

    def __init__(
        self,
        schema: Schema,
        table: Table,
        headers: Mapping[str, str],
        fixed: Mapping[str, Value],
        time: float | None,
        mapped: Iterable[str] | None = None,
        unit: Unit | None = None,
        given: Given = NOTHING_GIVEN,
        replicates: Sequence[str] = (),
    ) -> None:
        self._is_named = bool(schema.setup.goal.named)
        if not replicates and len(schema.rewards) == 1 and schema.reward not in headers and schema.reward not in table:
            replicates = [name for name in replicates_in(table, schema.reward) if not schema.is_input(name)]
        self.replicates = replicates
        if replicates:
            table = table.stacked(replicates)
            headers = {**headers, schema.reward: table.names[-1]}
        self.table, self.fixed, self._time = table, fixed, time
        self._schema = schema
        self.fields = fields_of(schema, table, schema.inputs, headers)
        if both := [name for name in fixed if name in self.fields]:
            raise ValueError(f"{table.source} has a column {both[0]!r}, so no option can give its value")

        def header(name: str) -> str | None:
            return table.find(headers.get(name, name)) if name in headers or name in table else None

        self._id, self._check, state = header(schema.id), header(schema.check), header(schema.state)
        self.checks = table.cells(self._check) if self._check else [None] * len(table)
        self.states = states_in(table, state) if state else None
        self.is_export = bool(self._id and self.states and "told" in self.states)
        # A lab's own column called "time" is more often a duration than a date.
        self._clock = header(schema.time) if schema.time in headers or self.is_export else None
        self._times = table.cells(self._clock) if self._clock else [None] * len(table)
        found = {metric: name for metric, name in schema.rewards.items() if name in headers or name in table}
        self.rewards = {
            metric: Rewards(
                table, _required(table, headers.get(name, name), name), mapped, schema.unit(name) or unit, self.states
            )
            for metric, name in (found or {schema.setup.goal.lead: schema.reward}).items()
        }
        self._wanted = list(schema.inputs)
        used = {self._id, self._check, self._clock, state if self.states else None}
        used |= {field.header for field in self.fields.values()} | {column.header for column in self.rewards.values()}
        used.add(header(schema.probability) if self.is_export else None)
        explanation = list(map(header, schema.explanation.values()))
        used.update(explanation if all(explanation) else ())  # one alone, such as a reason, is the lab's own
        for metric in self.rewards:
            self._take_details(metric, headers, given, used)
        self.details = next(iter(self.rewards.values())).details
        self.detail_columns = {
            name: role for each in self.rewards.values() for role, name in each.details.columns.items()
        }
        self.outcomes = [self._outcome(row) for row in range(len(table))]
        self.unread = [name for name in table.names if name not in {*used, *self.detail_columns}]
        self.notes = Notes(schema, table, self.unread, given)
        self._lacking = schema.descriptors.lacking(self._wanted, [*self.fields, *fixed], others=bool(self.unread))

    def _take_details(self, metric: str, headers: Mapping[str, str], given: Given, used: set[str | None]) -> None:
        schema = self._schema
        model = schema.setup.models[metric]
        whose = Whose(model, metric if self._is_named else None, is_alone=len(self.rewards) == 1)
        details = Details(schema, self.table, whose, headers, given, used, are_replicates=bool(self.replicates))
        totals, usual = (
            (given.totals, schema.setup.labels.get("totals")) if may_be_totals(schema.setup, metric) else (False, False)
        )
        self.rewards[metric].take(details, model.likelihood, totals, False if self.is_export else usual)

    def _outcome(self, row: int) -> Outcome:
        """A row has failed only if none of its metrics has a value."""
        cells = {metric: each.outcomes[row] for metric, each in self.rewards.items()}
        values = Values({metric: cell for metric, cell in cells.items() if isinstance(cell, float)})
        if not values:
            return "failed" if "failed" in cells.values() else None
        return values if self._is_named else next(iter(values.values()))

    def details_of(self, row: int, metrics: Iterable[str] | None = None) -> dict[str, Any]:
        """The arguments of `tell` that a row gives, for all its metrics or some; none if it has no reward."""
        outcome = self.outcomes[row]
        if not isinstance(outcome, Values):
            return self.details.of(row) if isinstance(outcome, float) else {}
        details: dict[str, Any] = {}
        for metric in outcome if metrics is None else metrics:
            for role, value in self.rewards[metric].details.of(row).items():
                details[role] = value if role == "block" else details.get(role, {}) | {metric: value}
        return details

    def shows_reward(self, row: int, reward: float | Mapping[str, float] | None) -> bool:
        """Whether the row has this reward, perhaps rounded; or these metrics, as far as both have them."""
        outcome = self.outcomes[row]
        if reward is None or outcome in (None, "failed"):
            return reward is None and outcome == "failed"
        if isinstance(reward, Mapping):
            assert isinstance(outcome, Values)
            return all(self.rewards[metric].shows(row, reward[metric]) for metric in outcome.keys() & reward.keys())
        return next(iter(self.rewards.values())).shows(row, reward)

    def ids(self) -> list[int | None]:
        if self._id is None:
            return [None] * len(self.table)
        try:
            numbers = self.table.numbers(self._id)
        except ValueError as error:
            raise ValueError(f"{error} If the column does not hold this study's trial ids, add --past.") from None
        for row, number in enumerate(numbers):
            if number is not None and not number.is_integer():
                raise ValueError(f"{self.table.where(row, self._id)}: {number!r} is not a trial's id.")
        return [None if number is None else int(number) for number in numbers]

    def inputs(self, row: int) -> dict[str, Value]:
        """Every parameter and context of a row that has no id."""
        inputs = filled_in(self._schema, self.fields, row, self.fixed)
        for name in self._wanted:
            if name not in inputs or name in self._lacking:
                _required(self.table, name, name)
                raise ValueError(f"{self.table.source}: there is no column {name!r}.")
        return inputs

    def changes(self, row: int, asked: Mapping[str, Value]) -> dict[str, Value]:
        """The inputs that a row sets otherwise than was asked. A blank cell changes nothing."""
        return {
            name: field.value(row)
            for name, field in self.fields.items()
            if not field.is_blank(row) and not field.shows(row, asked[name])
        }

    def shows_inputs(self, row: int, inputs: Mapping[str, Value], own: Mapping[str, Value]) -> bool:
        """Whether a row, which was read as these `inputs`, has a trial's `own`, perhaps rounded."""
        return all(
            identity(value) == identity(own[name])
            or (name in self.fields and self.fields[name].shows(row, own[name], asked=False))
            for name, value in inputs.items()
        )

    def time(self, row: int) -> float | None:
        if self._clock is None or (cell := self._times[row]) is None:
            return self._time
        if is_moment(cell):
            return time_from(str(cell), self.table.where(row, self._clock))
        number = self.table.number(row, self._clock)
        return None if number is None else float(number.value)


def _required(table: Table, header: str, name: str) -> str:
    try:
        return table.find(header)
    except ValueError as error:
        if header in table:
            raise
        raise ValueError(f"{error} To read it from another, add --column '{name}=HEADER'.") from None
