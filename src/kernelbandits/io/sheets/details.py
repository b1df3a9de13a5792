"""What a table says of each result besides its reward: its count, its error, its block and its notes."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kernelbandits._wording import advice, named, sentences, term, use
from kernelbandits.gp.model import Model, has_link
from kernelbandits.io.sheets.schema import BY_METRIC, Schema
from kernelbandits.io.sheets.values import no_column
from kernelbandits.io.tables import MISSING, Cell, Table
from kernelbandits.io.tables.cells import Verbatim

_PLAIN = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d\d?)?")  # not 007, nor 1,5, nor 5 mg, which all stay text
_MOST_DIGITS = 15  # of a whole number; a longer one is a bar code, and a spreadsheet would round it
_LEAST_NUMBERED = 3  # rows; fewer counts may well be 1, 2


def role_in_words(role: str) -> str:
    words = {"n": f"number of {term('pulls')}", "sem": "standard error", "sd": "deviation", "block": term("block")}
    return f"the {words[role]}"


@dataclass(frozen=True)
class Given:
    """What options say of every row. `totals` says whether a reward is the sum over its n pulls; None if not said.

    With `fill_down`, a blank among blocks or times stands for the cell above it.
    """

    n: int | None = None
    sem: float | None = None
    block: Cell = None
    notes: Mapping[str, Cell] = field(default_factory=dict)
    totals: bool | None = None
    fill_down: bool = False

    @property
    def details(self) -> dict[str, Any]:
        return {name: value for name in ("n", "sem", "block") if (value := getattr(self, name)) is not None}


class Whose(NamedTuple):
    """The model and the name, if it has one, of a metric; and whether a table has no other."""

    model: Model
    metric: str | None
    is_alone: bool


class Details:
    """`columns` holds the table's header for each of n, sem, sd and block that it has.

    `spellings` holds the study's label for each block that the table writes otherwise.

    Args:
        headers: Those that --column gives, by the study's names. An empty one says that the table has no such column.
        taken: The headers that are read as something else.
        are_replicates: Whether each row is one of several side by side, of which an n or an error would be a summary.
        is_export: Whether the table holds a study's own values, in which an error of 0 means an exact result.
    """

    def __init__(
        self,
        schema: Schema,
        table: Table,
        whose: Whose,
        headers: Mapping[str, str],
        given: Given,
        taken: Iterable[str | None],
        are_replicates: bool,
        is_export: bool = False,
    ) -> None:
        self._is_export = is_export
        self._table = table
        self._given = given
        self._names = schema.details
        self._declared = schema.declared
        named = {role: headers[name] for role, name in schema.details.items() if name in headers}
        found = {role: header for role in schema.details if (header := _header_of(role, schema, table, set(taken)))}
        if not whose.is_alone:
            self._refuse_shared_errors(schema, found | named | given.details)
        for role in BY_METRIC if whose.metric else ():
            own = schema.detail_header(role, whose.metric)
            if own in headers or own in table:
                named[role] = headers.get(own, own)
        blocks = named.get("block", found.get("block"))
        self._overriding = set(given.details)  # the roles for which an option stands in place of any column
        if blocks and None in table.cells(blocks):
            self._overriding.discard("block")
        unwanted = {*named, *self._overriding, *self._unsuited(whose.model, found, named, are_replicates)}
        self.columns = {role: header for role, header in found.items() if role not in unwanted}
        self.columns |= {role: table.find(header) for role, header in named.items() if header}
        self._check_roles()
        self._numbers = {role: self._read(role) for role in ("n", "sem", "sd") if role in self.columns}
        self._blocks = table.as_saved(self.columns["block"])[0] if "block" in self.columns else None
        self._written_blocks = self._blocks
        if self._blocks and given.fill_down:
            self._blocks = filled_down(self._blocks)
        self.spellings: dict[Cell, Cell] = {}

    def _refuse_shared_errors(self, schema: Schema, said: Mapping[str, Any]) -> None:
        for role in ("sem", "sd"):
            if said.get(role):
                example = schema.detail_header(role, schema.setup.goal.primary_metric)
                raise ValueError(f"{self._table.source}: say whose {role} it is, with a column such as {example!r}.")

    def _unsuited(
        self, model: Model, found: Mapping[str, str], named: Mapping[str, str], are_replicates: bool
    ) -> set[str]:
        """The roles that a column cannot be meant to have, though it has the name."""
        is_numbering = "n" in found and "n" not in self._declared and self._numbers_the_rows(found["n"])
        unsuited = {"n"} if are_replicates or is_numbering else set()
        has_count = named.get("n") or self._given.n or ("n" in found and "n" not in named and not unsuited)
        if are_replicates or has_link(model) or named.get("sem") or named.get("sd"):
            unsuited |= {"sem", "sd"}
        if not has_count or "sem" in found or self._given.sem is not None:
            unsuited.add("sd")
        return unsuited

    def _numbers_the_rows(self, header: str) -> bool:
        cells = list(map(str, self._table.cells(header)))
        first = 0 if cells[:1] == ["0"] else 1
        return len(cells) >= _LEAST_NUMBERED and cells == [str(first + row) for row in range(len(cells))]

    def _check_roles(self) -> None:
        source = self._table.source
        if both := sorted(self.columns.keys() & self._overriding):
            raise ValueError(f"{source}: --{both[0]} and the column {self.columns[both[0]]!r} both give it. Keep one.")
        if "sd" in self.columns and "sem" in self.columns.keys() | self._given.details:
            raise ValueError(f"{source}: sd and sem both give a result's error. Keep one.")
        if "sd" in self.columns and not self.has("n"):
            raise ValueError(sentences(f"{source}: sd gives a result's error only along with n.", count_advice()))

    def _read(self, role: str) -> list[float | None]:
        try:
            return self._table.numbers(self.columns[role], missing=MISSING)
        except ValueError as error:
            raise ValueError(sentences(str(error), self._if_not(role))) from None

    def _if_not(self, role: str) -> str:
        return advice("If the column is not each result's {}, {}", role, no_column(self._names[role]))

    def has(self, role: str) -> bool:
        return role in self.columns or role in self._given.details

    def count(self, row: int) -> float | None:
        """As it is written; None if blank."""
        return self._numbers["n"][row] if "n" in self._numbers else self._given.n

    def is_filled(self, row: int) -> bool:
        """Whether a row gives a count or an error."""
        return any(numbers[row] for numbers in self._numbers.values())

    def is_filled_down(self, row: int) -> bool:
        """Whether a row takes its block from above."""
        return bool(self._blocks and self._written_blocks and self._blocks[row] != self._written_blocks[row])

    def written_block(self, row: int) -> Cell:
        label = None if self._blocks is None else label_from(self._blocks[row])
        label = self._given.block if label is None else label
        return label.replace("\N{NO-BREAK SPACE}", " ") or None if isinstance(label, str) else label

    def block(self, row: int) -> Cell:
        label = self.written_block(row)
        return self.spellings.get(label, label)

    def refuse_blank_blocks(self, rows: Iterable[int]) -> None:
        """Refuse a blank in one of these rows if others have blocks, as when a date is written once for each day."""
        blocks = self._blocks or []
        if self._given.block is None and any(block is not None for block in blocks):
            for row in (row for row in rows if blocks[row] is None):
                where = self._table.where(row, self.columns["block"])
                above = advice("If it stands for the {} above it, {}.", term("block"), use("fill-down"))
                or_none = advice(", or {} for none", use("block", "", verb=""))
                raise ValueError(
                    sentences(
                        f"{where}: the cell is blank, and other rows have {term('blocks')}.",
                        above * (not self._given.fill_down),
                        advice("To give such rows a {}, {}{}.", term("block"), use("block", then="LABEL"), or_none),
                    )
                )

    def of(self, row: int) -> dict[str, Any]:
        """The arguments of `tell` that the table has, for a row that has a reward."""
        details = self._given.details
        if "n" in self.columns:
            details["n"] = self._checked_count(row)
        for role in self._numbers.keys() - {"n"}:
            error = self._numbers[role][row]
            if error is not None and error < 0:
                raise ValueError(
                    f"{self._table.where(row, self.columns[role])}: an error cannot be negative, got {error:g}."
                )
            if error == 0 and details.get("n") == 1 and (role == "sd" or not self._is_export):
                error = None  # one pull has no scatter, which says nothing of its error
            details["sem"] = error / math.sqrt(details["n"]) if error and role == "sd" else error
        if self.has("block"):
            details["block"] = self.block(row)
        return details

    def _checked_count(self, row: int) -> int:
        count = self.count(row)
        if count is None or count < 1 or not float(count).is_integer():
            problem = "the cell is blank" if count is None else f"got {count:g}"
            raise ValueError(
                f"{self._table.where(row, self.columns['n'])}: a result's number of {term('pulls')} must be "
                f"a whole number from 1 up, but {problem}. {self._if_not('n')}"
            )
        return int(count)

    def match_scale(
        self, reward: str, rows: list[int], percent: str | None, on_scale: Callable[[float, str], float]
    ) -> None:
        """Read these rows' errors as their rewards were. An error of 2 beside a reward of 85% is refused."""
        table = self._table
        if self._given.sem:
            self._given = replace(self._given, sem=on_scale(self._given.sem, named("sem")))
        for role in self._numbers.keys() - {"n"}:
            header, errors = self.columns[role], self._numbers[role]
            for row in rows:
                if errors[row] and (error := table.number(row, header, percent=percent)):
                    has_sign = table.is_percentage(row, header)
                    if percent is None and has_sign != table.is_percentage(row, reward):
                        raise ValueError(f"{table.where(row, header)}: give this and {reward!r} a % sign, or neither.")
                    errors[row] = error.value / (100 if percent == "implied" and not has_sign else 1)


def _header_of(role: str, schema: Schema, table: Table, taken: set[str | None]) -> str | None:
    names = [schema.details[role], *([] if schema.is_input(role) else [role])]
    return next((header for name in names if name in table and (header := table.find(name)) not in taken), None)


def filled_down(cells: list[Cell]) -> list[Cell]:
    above: Cell = None
    return [(above := above if cell is None else cell) for cell in cells]


class Notes:
    """A table's other columns. `columns` has their cells by the note's name; those that share a name are numbered."""

    def __init__(self, schema: Schema, table: Table, headers: Iterable[str], given: Given) -> None:
        self._schema, self._table = schema, table
        self.columns: dict[str, list[Cell]] = {name: [cell] * len(table) for name, cell in given.notes.items()}
        self._given = dict(given.notes)
        self._headers: dict[str, str] = {}
        for header in dict.fromkeys(headers):
            self.add(header)

    def add(self, header: str) -> str:
        """Keep a column as a note, and return the note's name."""
        name = self._schema.note_name(header)
        self._headers[name] = header
        for number, cells in enumerate(self._table.as_saved(header), 1):
            self.columns[name if number == 1 else f"{name} ({number})"] = list(map(label_from, cells))
        return name

    def header_of(self, name: str) -> str | None:
        return self._headers.get(name)

    def of(self, row: int) -> dict[str, Cell]:
        """Without the blank ones, which take nothing away."""
        return self._given | {name: cells[row] for name, cells in self.columns.items() if cells[row] is not None}


def count_advice() -> str:
    """For a table that needs each row's n and has none."""
    or_one = advice(", or {}", use("n", then="N", verb=""))
    return advice("{}{}.", use("column", "n=", then="HEADER", verb="Add"), or_one)


def label_from(cell: Cell) -> Cell:
    """A plain numeral as a number, and anything else as it stands."""
    if isinstance(cell, str):
        if isinstance(cell, Verbatim) or not _PLAIN.fullmatch(cell) or len(cell.partition(".")[0]) > _MOST_DIGITS:
            return str(cell)
        cell = float(cell)
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 10**_MOST_DIGITS else float(cell)
    return cell
