"""The page's own routes. All but `/` may change with any release."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from kernelbandits._templates import fill
from kernelbandits.server.guard import UPLOAD
from kernelbandits.server.page import views
from kernelbandits.server.page.changes import Change
from kernelbandits.server.page.options import CellOptions
from kernelbandits.server.page.report import LiveReport
from kernelbandits.server.page.typed import Typed, record_change, record_typed
from kernelbandits.server.page.uploads import Upload
from kernelbandits.server.reads import TableFormat
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import download, json_reply
from kernelbandits.server.workers import Workers
from kernelbandits.storage import StorageError

REPORT_GOES_HERE = "<!-- report -->"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; "
        "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
}


def add_page(app: FastAPI, workers: Workers, title: str) -> None:
    router = APIRouter(include_in_schema=False)
    live = LiveReport(workers.slow)
    script = files(__package__).joinpath("live.js").read_bytes()

    @router.get("/")
    async def page() -> Response:
        try:
            frame = await workers.quick.answer(partial(views.frame, title))
        except (Refusal, StorageError) as error:
            html = fill(__package__, "unavailable.html", title=title, problem=str(error))
            return HTMLResponse(html, HTTPStatus.SERVICE_UNAVAILABLE, HEADERS)
        return StreamingResponse(_with_report(frame, live), headers=HEADERS, media_type="text/html")

    @router.get("/page/live.js")
    async def live_script() -> Response:
        return Response(script, headers=HEADERS, media_type="text/javascript")

    @router.get("/page/report")
    async def report(known: int) -> Response:
        part = await live.fresh()
        return json_reply(None if part.version == known else part._asdict())

    @router.get("/page/waiting")
    async def waiting(known: int) -> Response:
        part = await workers.quick.answer(partial(views.waiting, known))
        return json_reply(part and part._asdict())

    @router.get("/page/card")
    async def card(id: int) -> Response:
        return json_reply({"html": await workers.quick.answer(partial(views.card, id))})

    @router.get("/page/correction")
    async def correction(id: int) -> Response:
        return json_reply({"html": await workers.quick.answer(partial(views.correction, id))})

    @router.get("/page/sheet")
    async def sheet(format: TableFormat) -> Response:
        return download(await workers.quick.answer(partial(views.sheet, format)), "batch", format)

    @router.post("/page/typed")
    async def typed(options: Annotated[CellOptions, Query()], body: Typed) -> Response:
        return json_reply((await workers.quick.answer(partial(record_typed, body, options)))._asdict())

    @router.post("/page/change")
    async def change(body: Change) -> Response:
        return json_reply((await workers.quick.answer(partial(record_change, body)))._asdict())

    @router.post(UPLOAD)
    async def upload(query: Annotated[Upload, Query()], request: Request) -> Response:
        return json_reply((await workers.slow.answer(partial(query.answer, await request.body())))._asdict())

    app.include_router(router)


async def _with_report(frame: str, live: LiveReport) -> AsyncIterator[str]:
    """The forms go first, and work while the report is drawn."""
    before, _, after = frame.partition(REPORT_GOES_HERE)
    yield before
    with suppress(Refusal, StorageError, RuntimeError):  # the page asks again, and shows the error
        yield fill(__package__, "report.html", report=await live.soon())
    yield after
