"""The home page, which lists the studies."""

from http import HTTPStatus
from typing import Any
from zlib import crc32

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from kernelbandits._templates import fill
from kernelbandits.server.addresses import page_of
from kernelbandits.server.responses import PAGE_HEADERS, json_reply
from kernelbandits.server.workbench.workbench import Bench, Workbench
from kernelbandits.storage.catalog import MAX_NAME

TEMPLATES = "kernelbandits.server"  # so that the styles of a study's page can be included
PATIENCE_SECONDS = 0.3  # for summaries; the page fetches those that take longer

router = APIRouter(include_in_schema=False)


@router.get("/")
async def home(bench: Bench) -> Response:
    page = fill(TEMPLATES, "workbench/home.html", title=bench.title, max_name=MAX_NAME, listing=await _listing(bench))
    return HTMLResponse(page, headers=PAGE_HEADERS)


@router.get("/page/studies")
async def listing(bench: Bench, known: int) -> Response:
    part = await _listing(bench)
    return json_reply(None if part["version"] == known else part)


@router.get("/studies/{name}")
async def to_page(name: str) -> Response:
    return RedirectResponse(f"../{page_of(name)}", HTTPStatus.SEE_OTHER)


async def _listing(bench: Workbench) -> dict[str, Any]:
    bench.expect_visit()
    studies = await bench.listed()
    archived = [study.name for study in studies if study.archived]
    entries = await bench.summaries.entries([study for study in studies if not study.archived], PATIENCE_SECONDS)
    html = fill(TEMPLATES, "workbench/studies.html", entries=entries, archived=archived, page_of=page_of)
    return {"version": crc32(html.encode()), "html": html}
