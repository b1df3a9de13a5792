"""The routes of the forms with which a study is run."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kernelbandits.server.page import asking, views
from kernelbandits.server.page.changes import Change
from kernelbandits.server.page.options import CellOptions
from kernelbandits.server.page.typed import Blank, Seen, Typed, leave_blank, record_change, record_typed
from kernelbandits.server.page.uploads import Upload
from kernelbandits.server.reads import TableFormat
from kernelbandits.server.responses import download, json_reply
from kernelbandits.server.workers import Served
from kernelbandits.server.writes import Ask

router = APIRouter(prefix="/page")


@router.get("/waiting")
async def waiting(workers: Served, known: int) -> Response:
    part = await workers.quick.answer(partial(views.waiting, known))
    return json_reply(part and part._asdict())


@router.post("/ask")
async def ask(workers: Served, body: Ask) -> Response:
    await workers.writer.fitted()  # a person's trials are costly, and worth the wait
    return json_reply(await workers.writer.record(partial(asking.ask, body, workers.writer.host)))


@router.post("/card")
async def card(workers: Served, body: Seen) -> Response:
    return json_reply({"html": await workers.quick.answer(partial(views.card, body.id, body.seen))})


@router.post("/blank")
async def blank(workers: Served, body: Blank) -> Response:
    return json_reply({"html": await workers.quick.answer(partial(leave_blank, body))})


@router.get("/correction")
async def correction(workers: Served, id: int) -> Response:
    return json_reply({"html": await workers.quick.answer(partial(views.correction, id))})


@router.get("/sheet")
async def sheet(workers: Served, format: TableFormat) -> Response:
    return download(await workers.quick.answer(partial(views.sheet, format)), "batch", format)


@router.post("/typed")
async def typed(workers: Served, options: Annotated[CellOptions, Query()], body: Typed) -> Response:
    return json_reply((await workers.quick.answer(partial(record_typed, body, options)))._asdict())


@router.post("/change")
async def change(workers: Served, body: Change) -> Response:
    return json_reply((await workers.quick.answer(partial(record_change, body)))._asdict())


@router.post("/upload")
async def upload(workers: Served, query: Annotated[Upload, Query()], request: Request) -> Response:
    return json_reply((await workers.slow.answer(partial(query.answer, await request.body())))._asdict())
