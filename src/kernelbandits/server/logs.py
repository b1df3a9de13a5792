"""The route that takes a log of decisions or rewards, as a file."""

from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from kernelbandits._wording import worded
from kernelbandits.io.sheets.account import counts_of_log
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.server import reads, replies
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import json_reply
from kernelbandits.server.wording import Parameters
from kernelbandits.server.workers import Served
from kernelbandits.storage import StorageError
from kernelbandits.study.transaction import KeyReused

if TYPE_CHECKING:
    from kernelbandits.server.follower import HeldStudy

router = APIRouter()

_SOURCE = "The log"
_FILE = {"schema": {"type": "string", "format": "binary"}}
TABLE_BODY = {
    "description": "CSV, a workbook, JSON lines or Parquet. The contents decide the format, whatever the Content-Type.",
    "required": True,
    "content": {"application/octet-stream": _FILE},
}


class Log(reads.Query):
    """The headers of a log's columns, where they differ from the usual ones."""

    key: str | None = Field(default=None, min_length=1, description="The header of the keys.")
    probability: str | None = Field(default=None, description="That of the probabilities; empty if there are none.")
    reward: str | None = Field(default=None, min_length=1, description="That of the reward, or of the first metric.")
    time: str | None = Field(default=None, description="That of the times; empty if there are none.")
    skip_unknown: bool = Field(default=False, description="Skip the rewards whose keys no decision has.")

    def answer(self, data: bytes, study: "HeldStudy") -> bytes:
        parameters = {study.key: "key", study.probability: "probability", study.reward: "reward", study.time: "time"}
        given = {name: header for name, each in parameters.items() if (header := getattr(self, each)) is not None}
        columns = [f"{name}={header}" for name, header in ({study.key: study.key} | given).items()]
        options = ImportOptions(columns=columns, skip_unknown=self.skip_unknown)
        try:
            with worded(Parameters(switches={"skip-unknown": "skip_unknown=true"}, columns=parameters)):
                job = Import(study, Format().read(Path(_SOURCE), options.expected(study), data), options)
                study.bandit.record(job.fill)
        except StorageError:
            raise
        except KeyReused as error:
            raise Refusal(str(error), status=HTTPStatus.CONFLICT) from None
        except (TypeError, ValueError, OverflowError) as error:
            raise Refusal(str(error)) from None
        return replies.as_json(counts_of_log(job) | {"notes": job.results.unread})


@router.post("/log", response_model=replies.Logged, openapi_extra={"requestBody": TABLE_BODY})
async def log(workers: Served, query: Annotated[Log, Query()], request: Request) -> Response:
    """Record a log of decisions or of their rewards, whole or not at all. A key counts once, so a retry is safe."""
    return json_reply(await workers.slow.answer(partial(query.answer, await request.body())))
