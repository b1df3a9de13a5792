"""The options under "How to read results", which are those of the command `tell`."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from kernelbandits.io.sheets.details import Given, label_from
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.server.reads import Query


class CellOptions(Query):
    """How to read a cell, whether typed or uploaded. `map` holds a CELL=VALUE on each line.

    `percents` holds a COLUMN=HOW on each line, and takes the place of `percent`.
    """

    decimal: str | None = None
    percent: str | None = None
    percents: str = ""
    unit: str | None = None
    totals: Literal["totals", "means"] | None = None
    map: str = ""

    @property
    def percent_option(self) -> str | None:
        return ", ".join(_lines(self.percents)) or self.percent

    def for_import(self) -> ImportOptions:
        given = Given(totals=None if self.totals is None else self.totals == "totals")
        return ImportOptions(mapped=_lines(self.map), unit=self.unit, given=given)


class FileOptions(CellOptions):
    """How to read a file. `column`, `set` and `context` hold a NAME=VALUE on each line, and `key` a column."""

    sheet: str | None = None
    encoding: str | None = None
    column: str = ""
    set: str = ""
    context: str = ""
    time: str | None = None
    n: int | None = Field(default=None, ge=1)
    block: str | None = None
    amend: bool | None = None
    past: bool = False
    force: bool = False
    outside: bool = False
    pending: bool | None = None
    key: str = ""
    alike: str | None = None  # --matches; a field of that name would hide a method of its form
    cumulative: bool | None = None
    dates: str | None = None
    fill_down: bool = False
    skip_unknown: bool = False

    def for_import(self) -> ImportOptions:
        of_cells = super().for_import()
        return replace(
            of_cells,
            columns=_lines(self.column),
            used=_lines(self.set),
            context=_lines(self.context),
            time=self.time,
            given=replace(of_cells.given, n=self.n, block=label_from(self.block), fill_down=self.fill_down),
            past=self.past,
            force=self.force,
            outside=self.outside,
            amend=self.amend,
            pending=self.pending,
            key=_lines(self.key),
            matches=self.alike,
            cumulative=self.cumulative,
            dates=self.dates,
            skip_unknown=self.skip_unknown,
        )


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
