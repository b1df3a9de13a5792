"""The routes of the forms that change a study."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Json

from kernelbandits.server.fields import Key
from kernelbandits.server.page.changing import views
from kernelbandits.server.page.changing.candidates import Retirement, Search, SheetOfCandidates, TypedCandidates
from kernelbandits.server.page.changing.change import Change, Notation
from kernelbandits.server.page.changing.counts import DayCounts
from kernelbandits.server.page.changing.settings import Baseline, Limits, NewValues, Ranges
from kernelbandits.server.reader import Reader
from kernelbandits.server.responses import json_reply
from kernelbandits.server.workers import Served

router = APIRouter(prefix="/page/changing")

InQuery = Annotated[Notation, Query()]


class SheetQuery(Notation):
    """The body is the file, so the fields of its `Change` come in the query."""

    name: str = "the sheet"
    attempt: Key
    answers: Json[dict[str, int]] | None = None


async def _made(reader: Reader, change: Change, notation: Notation) -> Response:
    return json_reply((await reader.answer(partial(change.answer, notation)))._asdict())


@router.get("/forms")
async def forms(workers: Served, known: str) -> Response:
    return json_reply(await workers.quick.answer(partial(views.forms, known)))


@router.post("/counts")
async def counts(workers: Served, notation: InQuery, body: DayCounts) -> Response:
    return await _made(workers.quick, body, notation)


@router.post("/candidates")
async def candidates(workers: Served, notation: InQuery, body: TypedCandidates) -> Response:
    return await _made(workers.quick, body, notation)


@router.post("/sheet")
async def sheet(workers: Served, query: Annotated[SheetQuery, Query()], request: Request) -> Response:
    data = await request.body()
    change = SheetOfCandidates(name=query.name, data=data, attempt=query.attempt, answers=query.answers or {})
    return await _made(workers.slow, change, query)


@router.post("/search")
async def search(workers: Served, notation: InQuery, body: Search) -> Response:
    return json_reply({"html": await workers.quick.answer(partial(body.answer, notation))})


@router.post("/retirement")
async def retirement(workers: Served, notation: InQuery, body: Retirement) -> Response:
    return await _made(workers.quick, body, notation)


@router.post("/ranges")
async def ranges(workers: Served, body: Ranges) -> Response:
    return await _made(workers.quick, body, Notation())


@router.post("/values")
async def values(workers: Served, notation: InQuery, body: NewValues) -> Response:
    return await _made(workers.quick, body, notation)


@router.post("/limits")
async def limits(workers: Served, body: Limits) -> Response:
    return await _made(workers.quick, body, Notation())


@router.post("/baseline")
async def baseline(workers: Served, notation: InQuery, body: Baseline) -> Response:
    return await _made(workers.quick, body, notation)
