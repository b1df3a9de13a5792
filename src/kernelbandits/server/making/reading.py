"""How the page for a new study reads a sheet, and the controls that settle what is ambiguous in one."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kernelbandits._phrases import silenced
from kernelbandits._wording import Use, advice, offered, sentences, worded
from kernelbandits.io.sheets.dates import order_in, readings
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.input_checks import doubt_about_cells
from kernelbandits.io.sheets.roles import Measure, Role
from kernelbandits.io.tables import Table
from kernelbandits.io.tables.cells import bound_in, fold, one_unicode_form
from kernelbandits.io.tables.numerals import parse
from kernelbandits.server.page.controls import CONTROLS
from kernelbandits.server.page.options import FileOptions
from kernelbandits.server.refusal import about
from kernelbandits.server.wording import Control, Controls

MAX_COLUMNS = 500  # each has its own controls

ROLES: dict[Role, str] = {
    "setting": "A setting",
    "result": "A result",
    "replicate": "A replicate",
    "count": "A count",
    "day": "A day",
    "note": "A note",
    "context": "A context",
    "sd": "A standard deviation",
    "sem": "A standard error",
    "left out": "Left out",
}
MEASURES: dict[Measure, str] = {
    "number": "A value, or an average",
    "successes": "A number of successes",
    "rate": "A rate of success",
    "total": "A sum, such as revenue",
    "events": "A number of events",
}
SHEET = replace(CONTROLS["sheet"], kind="choice")
OF_READING = [
    *(CONTROLS[name] for name in ("decimal", "percent", "dates", "encoding", "map", "cumulative", "fill_down")),
    Control("as_written", "Take the settings as they are written", "tick", options={"input": None}),
]


class _Wording(Controls):
    """Each column has its own lists, under the same labels."""

    def instruction(self, use: Use) -> str | None:
        if use.option == "ignore":
            return f"make it “{ROLES['note']}”"
        if use.option == "input":
            return super().instruction(use._replace(values=()))
        if use.option in ("totals", "means"):
            return f"set “It holds” to “{MEASURES['successes' if use.option == 'totals' else 'number']}”"
        return super().instruction(use)


@contextmanager
def for_the_page() -> Iterator[None]:
    """Errors become refusals that name this page's controls."""
    with about(None), silenced(), worded(_Wording([SHEET, *OF_READING])):
        yield


class Reading(FileOptions):
    """`file` is the name of the file. With `as_written`, settings that look mistyped are categories of their own."""

    file: str = "the sheet"
    as_written: bool = False

    def table(self, data: bytes, percent: str | None = None) -> Table:
        table = Format(self.sheet, self.decimal, self.encoding, percent).read(Path(self.file), (), data)
        if not len(table):
            raise ValueError(f"{table.source}: there are no rows below the names of the columns.")
        if len(table.names) > MAX_COLUMNS:
            raise ValueError(f"{table.source}: there are {len(table.names):,} columns, and the limit is {MAX_COLUMNS}.")
        return table

    def with_percentages(self, table: Table, data: bytes, measures: Mapping[str, Measure | None]) -> Table:
        """The table again, in which 85% is the 85 that people will type, unless it is a rate of success.

        The user's choice is needed only for a column in which some numbers have the sign and others do not.
        """
        ways = {}
        for name in (name for name in table.names if table.names.count(name) == 1):
            signs = _signs_in(table, name)
            if len(signs) > 1:
                ways[name] = self.percent
            elif measures.get(name) == "rate":
                ways[name] = "implied" if signs == {False} and "%" in name else None
            elif signs == {True}:
                ways[name] = self.percent or "number"
        option = ", ".join(f"{fold(name)}={way}" for name, way in ways.items() if way)
        return self.table(data, option) if option else table

    def check_inputs(self, table: Table, names: Collection[str]) -> None:
        values = {name: one_unicode_form(table.values(name)) for name in names}
        doubts = [] if self.as_written else [doubt_about_cells(table, name, cells) for name, cells in values.items()]
        if any(doubts):
            raise ValueError("\n".join(filter(None, doubts)))

    def check_days(self, table: Table, name: str) -> None:
        cells = table.cells(name)
        if not self.dates and not order_in(cells):
            for row in (row for row, cell in enumerate(cells) if len(readings(cell)) > 1):
                problem = f"{table.where(row, name)}: in {cells[row]}, either the day or the month may come first."
                raise ValueError(sentences(problem, advice("Say which under {}.", offered("dates"))))


def _signs_in(table: Table, name: str) -> set[bool]:
    """For the numbers other than 0 in a column, whether they have a % sign."""
    signs = set()
    for cell, row in {cell: row for row, cell in enumerate(table.as_saved(name)[0])}.items():
        text = bound_in(str(cell))[1]
        if (number := parse(text, ".") or parse(text, ",")) and number.value:
            signs.add(table.is_percentage(row, name) or text.endswith("%"))
    return signs
