"""A table of results, read in a study's terms. Nothing here looks at the study's trials."""

import math
from collections.abc import Mapping
from typing import Literal, TypeAlias, get_args

from kernelbandits.cli.fields import fields_of
from kernelbandits.cli.session import Session
from kernelbandits.cli.values import time_from
from kernelbandits.spaces import Value
from kernelbandits.study.trial import State
from kernelbandits.tables import MISSING, Table
from kernelbandits.tables.cells import is_moment

Outcome: TypeAlias = float | Literal["failed"] | None

FAILED = frozenset({"failed", "fail", "failure"})
_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(MISSING - {"nan"} | {"pending"}),
    **dict.fromkeys(FAILED, "failed"),
    "true": 1.0,
    "false": 0.0,
}


def states_in(table: Table, header: str) -> list[str] | None:
    """The column's words, if they are trials' states and not something of the lab's own."""
    words = [str(cell or "").lower() for cell in table.cells(header)] if header in table else []
    return words if any(words) and set(words) <= {"", *get_args(State), *FAILED} else None


class Results:
    """
    Args:
        headers: The table's names for those of the study's columns that it calls something else.
        fixed: Values for inputs that have no column.
        time: The time of rows that have none.
    """

    def __init__(
        self, session: Session, table: Table, headers: Mapping[str, str], fixed: Mapping[str, Value], time: float | None
    ) -> None:
        self.table, self.fixed, self._time = table, fixed, time
        self.fields = fields_of(table, session.inputs, headers)
        if both := [name for name in fixed if name in self.fields]:
            raise ValueError(f"{table.source} has a column {both[0]!r}, so no option can give its value")

        def header(name: str) -> str | None:
            return table.find(headers.get(name, name)) if name in headers or name in table else None

        self._id, self._check, state = header(session.id), header(session.check), header(session.state)
        self.checks = table.cells(self._check) if self._check else [None] * len(table)
        self.states = states_in(table, state) if state else None
        self.is_export = bool(self._id and self.states and "told" in self.states)
        # A lab's own column called "time" is more often a duration than a date.
        self._clock = header(session.time) if session.time in headers or self.is_export else None
        self._times = table.cells(self._clock) if self._clock else [None] * len(table)
        self.reward = _required(table, headers.get(session.reward, session.reward), session.reward)
        self.outcomes = self._outcomes()
        self._wanted = [name for name in session.inputs if name not in fixed]
        used = {self._id, self._check, self._clock, self.reward, state if self.states else None}
        used |= {field.header for field in self.fields.values()}
        self.unread = [name for name in table.names if name not in used]

    def _outcomes(self) -> list[Outcome]:
        table, outcomes = self.table, list[Outcome]()
        numbers = table.numbers(self.reward, missing=_WORDS)
        for row, (cell, number) in enumerate(zip(table.cells(self.reward), numbers, strict=True)):
            outcome = _WORDS.get(str(cell).lower()) if number is None else number
            if self.states and self.states[row] in FAILED:
                if isinstance(outcome, float):
                    raise ValueError(f"{table.where(row)}: marked as failed, yet it has a result. Clear one of them.")
                outcome = "failed"
            outcomes.append(outcome)
        return outcomes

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
        for name in self._wanted:
            if name not in self.fields:
                _required(self.table, name, name)
                raise ValueError(f"{self.table.source}: there is no column {name!r}.")
        return {**self.fixed, **{name: field.required(row) for name, field in self.fields.items()}}

    def changes(self, row: int, asked: Mapping[str, Value]) -> dict[str, Value]:
        """The inputs that a row sets otherwise than was asked. A blank cell changes nothing."""
        return {
            name: field.value(row)
            for name, field in self.fields.items()
            if not field.is_blank(row) and not field.shows(row, asked[name])
        }

    def shows_reward(self, row: int, reward: float | None) -> bool:
        """Whether the row has this reward, but for digits that a spreadsheet dropped on saving."""
        if reward is None or self.outcomes[row] == reward:
            return self.outcomes[row] == (reward if reward is not None else "failed")
        number = self.table.number(row, self.reward, missing=_WORDS)
        if number is None:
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
