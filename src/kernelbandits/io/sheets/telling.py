"""The options with which a table is told, as the command line and the page take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from kernelbandits.io.sheets.dates import ORDERS
from kernelbandits.io.sheets.details import Given
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.plan import Matches
from kernelbandits.io.sheets.results import NOTHING_GIVEN, Results
from kernelbandits.io.sheets.schema import BY_METRIC, Schema
from kernelbandits.io.sheets.values import split, time_from
from kernelbandits.io.tables import Table

T = TypeVar("T", bound=str)


@dataclass(frozen=True)
class Telling:
    """`columns`, `mapped`, `used` and `context` hold NAME=VALUE. See also `Results` and `Import`."""

    columns: Sequence[str] = ()
    mapped: Sequence[str] = ()
    used: Sequence[str] = ()
    context: Sequence[str] = ()
    time: str | None = None
    unit: str | None = None
    given: Given = NOTHING_GIVEN
    past: bool = False
    force: bool = False
    outside: bool = False
    amend: bool | None = None
    pending: bool | None = None
    key: Sequence[str] = ()
    matches: str | None = None
    cumulative: bool | None = None
    dates: str | None = None

    def expected(self, schema: Schema) -> list[str]:
        """The headers by which to find the table in a file."""
        headers, _ = _headers(schema, self.columns)
        return [headers.get(name, name) for name in (*schema.inputs, *schema.rewards.values(), schema.id)]

    def job(self, schema: Schema, table: Table) -> Import:
        """Ready to run."""
        schema = schema.with_units(self.unit)
        headers, replicates = _headers(schema, self.columns)
        fixed = schema.assignments(self.used, schema.parameters, "--set")
        fixed |= schema.assignments(self.context, schema.contexts, "--context")
        time = time_from(self.time)
        results = Results(schema, table, headers, fixed, time, self.mapped, self.given, replicates)
        if self.pending and (self.past or self.force):
            raise ValueError("--pending says that rows answer pending trials, so it takes neither --past nor --force")
        if self.force and self.matches == "skip":
            raise ValueError("--force adds every row, so it takes no --matches skip")
        return Import(
            schema,
            results,
            past=self.past,
            force=self.force,
            outside=self.outside,
            amend=self.amend,
            pending=self.pending,
            key=self.key,
            matches=_one_of(self.matches, get_args(Matches), "--matches"),
            cumulative=self.cumulative,
            dates=_one_of(self.dates, ORDERS, "--dates"),
        )


def _one_of(text: str | None, choices: Sequence[T], option: str) -> T | None:
    if text and text not in choices:
        raise ValueError(f"{option} must be {' or '.join(choices)}, got {text!r}")
    return next((choice for choice in choices if choice == text), None)


def _headers(schema: Schema, pairs: Sequence[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The table's names for the study's columns, from --column; and the columns of each metric that has several."""
    names = [
        *schema.inputs,
        *schema.rewards.values(),
        schema.id,
        schema.state,
        schema.time,
        *schema.details.values(),
    ]
    names += [schema.detail_header(role, metric) for metric in schema.setup.goal.named for role in BY_METRIC]
    roles = {role: name for role, name in schema.details.items() if role not in names}
    headers: dict[str, str] = {}
    rewards: dict[str, dict[str, None]] = {name: {} for name in schema.rewards.values()}
    for name, header in (split(pair, [*names, *roles], "--column") for pair in pairs):
        name = roles.get(name, name)
        if name in rewards:
            rewards[name][header] = None
        if headers.setdefault(name, header) != header and name not in rewards:
            raise ValueError(f"--column gives {name} two columns, {headers[name]!r} and {header!r}.")
    return headers, {name: list(columns) for name, columns in rewards.items() if len(columns) > 1}
