"""A study's page. Its routes but `/` may change with any release."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from kernelbandits.server.page import desk, report, views
from kernelbandits.server.page.changing import routes as changing
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import PAGE_HEADERS
from kernelbandits.server.workers import Served, Workers
from kernelbandits.storage import StorageError

router = APIRouter(include_in_schema=False)
for part in (desk, report, changing):
    router.include_router(part.router)


@router.get("/")
async def page(workers: Served) -> Response:
    served = {"title": workers.title, "identity": workers.identity, "api": workers.api, "home": workers.home}
    frame = await workers.quick.answer(partial(views.frame, served))
    headers = PAGE_HEADERS | {"X-Accel-Buffering": "no"}  # or nginx would hold the decision back until the end
    return StreamingResponse(_with_report(frame, workers), headers=headers, media_type="text/html")


async def _with_report(frame: str, workers: Workers) -> AsyncIterator[str]:
    """Each part is sent when it is ready, so the decision shows, and the forms work, while the evidence is drawn."""
    for place, drawn in (("<!-- decision -->", report.first_decision), ("<!-- evidence -->", report.first_evidence)):
        before, _, frame = frame.partition(place)
        yield before
        with suppress(Refusal, StorageError, RuntimeError):  # the page asks again, and shows the error
            yield await drawn(workers)
    yield frame
