"""The options with which a table is imported, as the command line and the page take them."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelbandits._wording import named
from kernelbandits.io.sheets.dates import ORDERS
from kernelbandits.io.sheets.details import Given
from kernelbandits.io.sheets.keys import log_headers
from kernelbandits.io.sheets.results import NOTHING_GIVEN, Results
from kernelbandits.io.sheets.schema import BY_METRIC, Schema
from kernelbandits.io.sheets.values import split, time_from
from kernelbandits.io.tables import Table


@dataclass(frozen=True)
class ImportOptions:
    """What the user has said of a table.

    Attributes:
        columns: The table's headers for the study's columns, each as NAME=HEADER.
        mapped: What some cells of the reward's column stand for, each as CELL=VALUE.
        used: Values for parameters that have no column or a blank cell, each as NAME=VALUE. `context` is alike.
        time: The time of rows that have none.
        unit: The reward's unit, or NAME=UNIT for any columns.
        given: A count, an error, a block or notes for every row.
        past: Whether to ignore the table's ids, and take no row for the answer to a pending trial.
        force: Whether every row without an id is a new result.
        outside: Whether rows may lie beyond the declared values.
        amend: Whether a row that differs from its trial's result corrects it. If false, such a row is a new result
            unless it has an id. If None, it is an error.
        pending: Whether rows without ids answer the pending trials that have their settings. If None, such a row is
            an error.
        key: The headers of the columns that tell the rows apart. If there are none, the study's last key is used.
        matches: Whether rows that only look like told results are those results ("skip") or new ones ("add").
        cumulative: Whether the counts are running totals. If None, they are as the study was last told.
        dates: Whether the day ("dmy") or the month ("mdy") comes first in a date such as 3/4/2031.
        skip_unknown: Whether a log's rewards for keys that no decision has are skipped. Otherwise they are an error.
    """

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
    skip_unknown: bool = False

    def __post_init__(self) -> None:
        if self.pending and (self.past or self.force):
            raise ValueError(
                f"{named('pending')} says that rows answer pending trials, "
                f"so it takes neither {named('past')} nor {named('force')}"
            )
        if self.force and self.matches == "skip":
            raise ValueError(f"{named('force')} adds every row, so it takes no {named('matches', 'skip')}")
        chosen = (named("matches"), self.matches, ("skip", "add")), (named("dates"), self.dates, ORDERS)
        for option, text, choices in chosen:
            if text and text not in choices:
                raise ValueError(f"{option} must be {' or '.join(choices)}, got {text!r}")

    def expected(self, schema: Schema) -> list[str]:
        """The headers by which to find the table in a file."""
        headers, _ = _headers(schema, self.columns)
        return [headers.get(name, name) for name in (*schema.inputs, *schema.rewards.values(), schema.id, schema.key)]

    def read(self, schema: Schema, table: Table) -> Results:
        schema = schema.with_units(self.unit)
        headers, replicates = _headers(schema, self.columns)
        fixed = schema.assignments(self.used, schema.parameters, named("set"))
        fixed |= schema.assignments(self.context, schema.contexts, named("context"))
        headers = {name: "" for name in (schema.key, schema.probability) if schema.is_left_out(name)} | headers
        headers |= log_headers(schema, table, headers, self.key, fixed, past=self.past)
        return Results(schema, table, headers, fixed, time_from(self.time), self.mapped, self.given, replicates)


def _headers(schema: Schema, pairs: Sequence[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The table's names for the study's columns, from --column; and the columns of each metric that has several."""
    names = [
        *schema.inputs,
        *schema.rewards.values(),
        schema.id,
        schema.state,
        schema.time,
        *schema.all_details.values(),
    ]
    names += [schema.detail_header(role, metric) for metric in schema.setup.goal.named for role in BY_METRIC]
    roles = {role: name for role, name in schema.all_details.items() if role not in names}
    headers: dict[str, str] = {}
    rewards: dict[str, dict[str, None]] = {name: {} for name in schema.rewards.values()}
    for name, header in (split(pair, [*names, *roles], named("column")) for pair in pairs):
        name = roles.get(name, name)
        if name in rewards:
            rewards[name][header] = None
        if headers.setdefault(name, header) != header and name not in rewards:
            raise ValueError(f"{named('column')} gives {name} two columns, {headers[name]!r} and {header!r}.")
    return headers, {name: list(columns) for name, columns in rewards.items() if len(columns) > 1}
