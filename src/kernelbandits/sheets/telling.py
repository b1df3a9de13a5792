"""The options with which a table is told, as the command line and the page take them."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelbandits.sheets.details import Given
from kernelbandits.sheets.importing import Import
from kernelbandits.sheets.results import NOTHING_GIVEN, Results
from kernelbandits.sheets.schema import BY_METRIC, Schema
from kernelbandits.sheets.values import split, time_from
from kernelbandits.tables import Table
from kernelbandits.tables.units import Unit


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

    def expected(self, schema: Schema) -> list[str]:
        """The headers by which to find the table in a file."""
        headers, _ = _headers(schema, self.columns)
        return [headers.get(name, name) for name in (*schema.inputs, *schema.rewards.values(), schema.id)]

    def job(self, schema: Schema, table: Table) -> Import:
        """Ready to run."""
        headers, replicates = _headers(schema, self.columns)
        fixed = schema.assignments(self.used, schema.parameters, "--set")
        fixed |= schema.assignments(self.context, schema.contexts, "--context")
        unit = Unit(after=self.unit) if self.unit else None
        time = time_from(self.time)
        results = Results(schema, table, headers, fixed, time, self.mapped, unit, self.given, replicates)
        return Import(schema, results, past=self.past, force=self.force, outside=self.outside, amend=self.amend)


def _headers(schema: Schema, pairs: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The table's names for the study's columns, from --column; and the reward's columns, if it has several."""
    names = [
        *schema.inputs,
        *schema.rewards.values(),
        schema.id,
        schema.state,
        schema.time,
        *schema.details.values(),
    ]
    names += [schema.detail_header(role, metric) for metric in schema.setup.goal.named for role in BY_METRIC]
    may_repeat = schema.reward if len(schema.rewards) == 1 else None
    roles = {role: name for role, name in schema.details.items() if role not in names}
    headers: dict[str, str] = {}
    rewards: dict[str, None] = {}
    for name, header in (split(pair, [*names, *roles], "--column") for pair in pairs):
        name = roles.get(name, name)
        if name == may_repeat:
            rewards[header] = None
        if headers.setdefault(name, header) != header and name != may_repeat:
            raise ValueError(f"--column gives {name} two columns, {headers[name]!r} and {header!r}.")
    return headers, list(rewards) if len(rewards) > 1 else []
