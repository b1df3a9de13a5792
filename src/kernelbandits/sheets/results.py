"""A table of results, read in a study's terms. Nothing here looks at the study's trials."""

import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from kernelbandits.sheets.details import Details, Given, Notes
from kernelbandits.sheets.fields import fields_of, filled_in
from kernelbandits.sheets.replicates import replicates_in
from kernelbandits.sheets.scales import known_unit
from kernelbandits.sheets.schema import Schema
from kernelbandits.sheets.totals import are_totals, check_total
from kernelbandits.sheets.values import number_from, time_from
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity
from kernelbandits.tables import MISSING, Number, Table
from kernelbandits.tables.cells import is_moment
from kernelbandits.tables.errors import NotANumberError
from kernelbandits.tables.numerals import parse
from kernelbandits.tables.units import Unit

Outcome: TypeAlias = float | Literal["failed"] | None

STATES = frozenset({"pending", "told", "failed", "expired", "retracted"})  # as an export has them
FAILED = frozenset({"failed", "fail", "failure"})
_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(MISSING - {"nan"} | {"pending"}),
    **dict.fromkeys(FAILED, "failed"),
    "true": 1.0,
    "false": 0.0,
}
NOTHING_GIVEN = Given()
_SHOWN_WORDS = 6  # in one message


def words_from(pairs: Iterable[str] | None, table: Table, header: str) -> dict[str, Outcome]:
    """What --map CELL=VALUE says that cells in the reward's column stand for. A VALUE is read as a cell would be."""
    words: dict[str, Outcome] = {}
    for pair in pairs or ():
        cell, _, meaning = (part.strip().lower() for part in pair.rpartition("="))
        if not cell or not meaning:
            raise ValueError(f"--map takes CELL=VALUE, where VALUE is a number, failed or blank; got {pair!r}")
        outcome: Outcome = None
        if meaning != "blank":
            outcome = "failed" if meaning in FAILED else _mapped_number(meaning, table, header)
        if words.setdefault(cell, outcome) != outcome:
            raise ValueError(f"--map gives {cell!r} two meanings")
    codes = {number.value: outcome for cell, outcome in words.items() if (number := parse(cell, "."))}
    for cell in set(map(str, table.cells(header))) if codes else ():  # -999 is also written -999.0
        if (number := parse(cell, ".") or parse(cell, ",")) and number.value in codes:
            words.setdefault(cell.lower(), codes[number.value])
    return words


def _mapped_number(text: str, table: Table, header: str) -> float:
    signed = text.endswith("%")
    number = number_from(text.removesuffix("%"), "a VALUE of --map, unless failed or blank,")
    if number and not signed and not table.percent and any(table.is_percentage(r, header) for r in range(len(table))):
        raise ValueError(f"{table.where(None, header)} has % signs, so give --map's value one too, or add --percent.")
    return number / 100 if table.percent == "implied" or (signed and table.percent != "number") else number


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
        if not replicates and schema.reward not in headers and schema.reward not in table:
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
        self.reward = _required(table, headers.get(schema.reward, schema.reward), schema.reward)
        self._words = _WORDS | words_from(mapped, table, self.reward)
        self.unit_is_known = known_unit(table, self.reward, schema.unit(schema.reward) or unit)
        self.numbers: dict[int, float] = {}  # the rewards that are written as numbers, by row
        self.outcomes = self._outcomes()
        self._wanted = list(schema.inputs)
        used = {self._id, self._check, self._clock, self.reward, state if self.states else None}
        used |= {field.header for field in self.fields.values()}
        used |= {header(schema.probability) if self.is_export else None}
        self.details = Details(schema, table, headers, given, used, are_replicates=bool(replicates))
        self._drop_idle_rows()
        self.details.match_scale(self.reward, list(self.numbers))
        self.are_totals = self._divide_totals(given.totals)
        self.unread = [name for name in table.names if name not in {*used, *self.details.columns.values()}]
        self.notes = Notes(schema, table, self.unread, given)
        self._lacking = schema.descriptors.lacking(self._wanted, [*self.fields, *fixed], others=bool(self.unread))

    def _outcomes(self) -> list[Outcome]:
        table, outcomes = self.table, list[Outcome]()
        try:
            numbers = table.numbers(self.reward, missing=self._words)
        except NotANumberError as error:
            raise ValueError(f"{error} {self._remedy()}") from None
        for row, (cell, number) in enumerate(zip(table.cells(self.reward), numbers, strict=True)):
            outcome = self._words.get(str(cell).lower()) if number is None else number
            if number and table.percent == "implied" and (shown := self._number(row)):
                outcome = float(shown.value)
            if number is not None and isinstance(outcome, float):
                self.numbers[row] = outcome
            if self.states and self.states[row] == "retracted" and outcome is not None:
                raise ValueError(f"{table.where(row)}: marked as retracted, yet it has a result. Clear one of them.")
            if self.states and self.states[row] in FAILED:
                if isinstance(outcome, float):
                    raise ValueError(f"{table.where(row)}: marked as failed, yet it has a result. Clear one of them.")
                outcome = "failed"
            outcomes.append(outcome)
        return outcomes

    def _drop_idle_rows(self) -> None:
        """A row of "0 from 0 visitors" holds no result."""
        for row, outcome in enumerate(self.outcomes):
            if outcome == 0 and self.details.count(row) == 0:
                self.outcomes[row] = None
                self.numbers.pop(row, None)

    def _divide_totals(self, said: bool | None) -> bool:
        """Turn the rewards into means if they are totals, and say whether they were."""
        if said and not self.details.has("n"):
            raise ValueError(f"{self.table.source}: --totals needs each row's n. Add --column n=HEADER, or --n N.")
        if not self.details.has("n") or (self.is_export and not said):
            return False
        setup = self._schema.setup
        rewards = {row: outcome for row, outcome in enumerate(self.outcomes) if isinstance(outcome, float)}
        counts = {row: self.details.of(row)["n"] for row in rewards}
        said = setup.labels.get("totals") if said is None else said
        if said is None and not any(self.table.is_percentage(row, self.reward) for row in rewards):
            pairs = [(reward, counts[row]) for row, reward in rewards.items()]
            said = are_totals(setup.model.likelihood, pairs, self.table.where(None, self.reward))
        if not said:
            return False
        for row, total in rewards.items():
            check_total(setup.model.likelihood, total, counts[row], self.table.where(row, self.reward))
            self.outcomes[row] = total / counts[row]
            if row in self.numbers:
                self.numbers[row] = total / counts[row]
        return True

    def details_of(self, row: int) -> dict[str, Any]:
        """The arguments of `tell` that a row gives; none if it has no reward."""
        return self.details.of(row) if isinstance(self.outcomes[row], float) else {}

    def _number(self, row: int) -> Number | None:
        number = self.table.number(row, self.reward, missing=self._words)
        implied = self.table.percent == "implied" and not self.table.is_percentage(row, self.reward)
        return number.shifted(-2) if number and implied else number

    def _remedy(self) -> str:
        cells: dict[str, None] = {}
        for row, cell in enumerate(self.table.cells(self.reward)):
            try:
                self._number(row)
            except NotANumberError:
                cells[str(cell)[:80]] = None
            if len(cells) == _SHOWN_WORDS:
                break
        options = " ".join(f"--map {shlex.quote(f'{cell}=VALUE')}" for cell in cells)
        return f"Say what such cells stand for with {options}, where each VALUE is a number, failed or blank."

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

    def shows_reward(self, row: int, reward: float | None) -> bool:
        """Whether the row has this reward, but for digits that a spreadsheet dropped on saving."""
        if reward is None or self.outcomes[row] == reward:
            return self.outcomes[row] == (reward if reward is not None else "failed")
        number = self._number(row)
        if number is None or self.are_totals:
            return False
        return math.isclose(number.value, reward, rel_tol=1e-9) or (
            number.digits >= 6 and number.is_rounding_of(reward)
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
