"""Results that are typed or uploaded. Both are told as a table, so all of them count or none."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from kernelbandits.reports.templates import fill
from kernelbandits.service.fields import Body, Index
from kernelbandits.service.follower import HeldStudy
from kernelbandits.service.page.views import MAX_WAITING
from kernelbandits.service.reads import Query
from kernelbandits.service.refusal import about
from kernelbandits.sheets.account import notices_of, rows_as_read, summary_of, table_of
from kernelbandits.sheets.details import Given
from kernelbandits.sheets.fields import Format
from kernelbandits.sheets.importing import Import
from kernelbandits.sheets.telling import Telling
from kernelbandits.tables.typed import TypedTable

MAX_PREVIEWED = 500  # rows that are shown; the summary counts them all


class Typed(Body):
    """The text of each field, by its column's name and its trial's id."""

    ids: list[Index] = Field(min_length=1, max_length=MAX_WAITING)
    cells: dict[str, list[str]]


class Reading(Query):
    """The options of `tell`. `map`, `column`, `set` and `context` hold a NAME=VALUE on each line."""

    name: str = "the sheet"
    dry_run: bool = False
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    percent: str | None = None
    unit: str | None = None
    totals: Literal["totals", "means"] | None = None
    map: str = ""
    column: str = ""
    set: str = ""
    context: str = ""
    time: str | None = None
    amend: bool | None = None
    past: bool = False
    force: bool = False
    outside: bool = False

    def tell_file(self, data: bytes, study: HeldStudy) -> str:
        with about(None):
            form = Format(self.sheet, self.decimal, self.encoding, self.percent)
            telling = self._telling()
            return self._tell(telling.job(study, form.read(Path(self.name), telling.expected(study), data)), study)

    def tell_typed(self, typed: Typed, study: HeldStudy) -> str:
        with about(None):
            table = TypedTable(study.id, typed.ids, typed.cells, self.decimal, self.percent)
            details = [f"{name}={name}" for name in study.details.values() if name in typed.cells]
            telling = replace(self._telling(), columns=details)  # or counts of 1, 2 and 3 would pass for a numbering
            return self._tell(telling.job(study, table), study)

    def _telling(self) -> Telling:
        return Telling(
            columns=_lines(self.column),
            mapped=_lines(self.map),
            used=_lines(self.set),
            context=_lines(self.context),
            time=self.time,
            unit=self.unit,
            given=Given(totals=None if self.totals is None else self.totals == "totals"),
            past=self.past,
            force=self.force,
            outside=self.outside,
            amend=self.amend,
        )

    def _tell(self, job: Import, study: HeldStudy) -> str:
        """Gives an account of it, as HTML."""
        job.run(dry_run=self.dry_run)
        names, rows = table_of(study, rows_as_read(job, MAX_PREVIEWED if self.dry_run else 0))
        return fill(
            __package__,
            "account.html",
            source=job.results.table.source,
            summary=summary_of(job.counts, self.dry_run, from_table=True),
            notices=[*notices_of(job), *(notice.replace(" (tell --amend)", "") for notice in study.notices)],
            names=names,
            rows=rows,
            total=len(job.readings),
            may_record=self.dry_run and any(job.counts[effect] for effect in ("told", "failed", "amended", "noted")),
        )


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
