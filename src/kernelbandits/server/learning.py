"""The route that takes the results of an earlier study, as a file."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from kernelbandits._checks import MAX_KEY
from kernelbandits._wording import worded
from kernelbandits.io.sheets.details import Given
from kernelbandits.io.sheets.earlier import learn_from_table
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.server import reads, replies
from kernelbandits.server.logs import TABLE_BODY
from kernelbandits.server.refusal import about
from kernelbandits.server.responses import json_reply
from kernelbandits.server.wording import Parameters
from kernelbandits.server.workers import Served

if TYPE_CHECKING:
    from kernelbandits.server.follower import HeldStudy

router = APIRouter()

_SOURCE = "The table"
_WORDING = Parameters(
    ["column", "set", "map", "unit", "sheet", "decimal", "encoding", "percent"],
    switches={"totals": "totals=true", "means": "totals=false"},
)


class Learn(reads.Query):
    """How to read the table, as with the options of `kernelbandits learn`."""

    name: str = Field(default="table", min_length=1, max_length=MAX_KEY, description="What the status calls it.")
    column: list[str] = Field(default=[], description="NAME=HEADER, for a column that has another name.")
    set: list[str] = Field(default=[], description="NAME=VALUE, for a parameter that the table does not give.")
    map: list[str] = Field(default=[], description="CELL=VALUE, for a result such as `n.d.`.")
    totals: bool | None = Field(default=None, description="Whether a reward is the sum of its n pulls.")
    unit: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    percent: str | None = None

    def answer(self, data: bytes, study: "HeldStudy") -> bytes:
        options = ImportOptions(self.column, self.map, self.set, unit=self.unit, given=Given(totals=self.totals))
        form = Format(self.sheet, self.decimal, self.encoding, self.percent)
        with about(None), worded(_WORDING):
            table = form.read(Path(_SOURCE), options.expected(study), data)
            return replies.as_json(learn_from_table(study, table, options, self.name))


@router.post("/learn", response_model=replies.Learned, openapi_extra={"requestBody": TABLE_BODY})
async def learn(workers: Served, query: Annotated[Learn, Query()], request: Request) -> Response:
    """Let a table of an earlier study's results guide this study. They count once, so a retry is safe."""
    return json_reply(await workers.slow.answer(partial(query.answer, await request.body())))
