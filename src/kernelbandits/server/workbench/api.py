"""The routes with which programs list, copy and archive studies. Making one is in `server.making`."""

import asyncio
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from kernelbandits.server import reads, replies
from kernelbandits.server.api import METRICS, metrics_reply
from kernelbandits.server.fields import Body
from kernelbandits.server.responses import json_reply
from kernelbandits.server.workbench.replies import Entries, Entry
from kernelbandits.server.workbench.workbench import Bench
from kernelbandits.server.writer import PATIENCE_SECONDS
from kernelbandits.storage import StorageError

Name = Annotated[str, Path(description="The study's name.")]

router = APIRouter()


class Listing(reads.Query):
    """Which studies to list."""

    archived: bool = Field(default=False, description="List the archived studies, in place of the others.")
    wait: float = Field(default=10, ge=0, le=600, description="The seconds to wait for summaries that are not current.")


class Copy(Body):
    """The copy has all that the study has now, and goes its own way."""

    name: str = Field(description="The copy's.")


@router.get("/api/studies")
async def studies(bench: Bench, query: Annotated[Listing, Query()]) -> Entries:
    """The studies, each with its best choice, its advice and its last change."""
    wanted = [study for study in await bench.listed() if study.archived == query.archived]
    return Entries(studies=await bench.summaries.entries(wanted, query.wait))


@router.get("/api/studies/{name}")
async def study(bench: Bench, name: Name) -> Entry:
    """One study's entry in that list."""
    return await bench.entry(name, Listing().wait)


@router.post("/api/studies/{name}/copy", status_code=HTTPStatus.CREATED)
async def copy(bench: Bench, name: Name, body: Copy) -> Entry:
    """Copy a study as of one moment, even while it is in use."""
    return await bench.copy(name, body.name)


@router.post("/api/studies/{name}/archive")
async def archive(bench: Bench, name: Name) -> Entry:
    """Take a study off the list. Nothing is deleted, and its routes go on working."""
    return await bench.set_archived(name, True)


@router.post("/api/studies/{name}/restore")
async def restore(bench: Bench, name: Name) -> Entry:
    """Put an archived study back on the list."""
    return await bench.set_archived(name, False)


@router.head("/health", include_in_schema=False)
@router.get("/health", response_model=replies.Health)
async def server_health(bench: Bench) -> Any:
    """Whether the folder or the database can be written to. It needs no token, and waits for no study."""
    try:
        await asyncio.wait_for(bench.check(), PATIENCE_SECONDS)
    except (StorageError, TimeoutError):
        raise StorageError("The studies cannot be written to.") from None  # the cause would say where they are
    return json_reply({"status": "ok"})


@router.get("/metrics", response_class=Response, responses=METRICS)
async def server_metrics(bench: Bench) -> Response:
    """Figures for Prometheus, of all studies together."""
    return metrics_reply(bench.shared.metrics.text(open_studies=len(bench.studies)))
