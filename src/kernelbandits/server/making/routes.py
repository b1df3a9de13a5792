"""The routes that make a study: one for programs, and the page's own, which may change with any release."""

from functools import partial
from http import HTTPStatus
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ValidationError

from kernelbandits._templates import fill
from kernelbandits.server.addresses import page_of
from kernelbandits.server.guard import MAX_BODY, MAX_UPLOAD
from kernelbandits.server.making.body import Study
from kernelbandits.server.making.form import Form
from kernelbandits.server.making.proposal import Upload
from kernelbandits.server.making.reading import MEASURES, OF_READING, SHEET
from kernelbandits.server.making.starts import STARTS
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import PAGE_HEADERS, json_reply
from kernelbandits.server.workbench.replies import Entry
from kernelbandits.server.workbench.workbench import Bench
from kernelbandits.storage.catalog import MAX_NAME
from kernelbandits.study.bandit import MAX_BATCH

Fields = TypeVar("Fields", bound=BaseModel)

router = APIRouter()


@router.post("/api/studies", status_code=HTTPStatus.CREATED)
async def create(bench: Bench, body: Study) -> Entry:
    """Make a study. It is stored whole or not at all. A name that is taken gives 409."""
    return await bench.create(body.name, body.make)


@router.get("/new", include_in_schema=False)
async def page() -> Response:
    html = fill(
        "kernelbandits.server",
        "making/new.html",
        title="Make a study",
        starts=STARTS,
        measures=MEASURES,
        sheet=SHEET,
        controls=OF_READING,
        max_name=MAX_NAME,
        max_batch=MAX_BATCH,
        max_upload=MAX_UPLOAD,
    )
    return HTMLResponse(html, headers=PAGE_HEADERS)


@router.post("/new/sheet", include_in_schema=False)
async def sheet(bench: Bench, request: Request) -> Response:
    upload, data = await _parts(request, Upload)
    return json_reply((await bench.compute(partial(upload.propose, data)))._asdict())


@router.post("/new/study", include_in_schema=False)
async def study(bench: Bench, request: Request) -> Response:
    form, data = await _parts(request, Form)
    try:
        entry = await bench.create(form.name.strip(), partial(form.make, data))
    except Refusal as refusal:
        if refusal.field != "name":
            raise
        raise Refusal(f"“The study’s name”: {refusal.detail.removeprefix('name: ')}", status=refusal.status) from None
    return json_reply({"page": page_of(entry.name)})


async def _parts(request: Request, model: type[Fields]) -> tuple[Fields, bytes]:
    """The body is a line of JSON with the page's fields, and then the file, if there is one."""
    line, _, data = (await request.body()).partition(b"\n")
    if len(line) > MAX_BODY:
        detail = f"What is typed on the page is larger than the limit of {MAX_BODY >> 20} MiB."
        raise Refusal(detail, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    try:
        return model.model_validate_json(line), data
    except ValidationError as error:
        fault = error.errors()[0]
        place = ", ".join(str(part)[:100] for part in fault["loc"])
        raise Refusal(f"The page's fields cannot be used ({place}): {fault['msg']}.") from None
