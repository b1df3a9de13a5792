"""The latest report, which all who look at the page share."""

import asyncio
from functools import partial

from fastapi import APIRouter, Response

from kernelbandits._templates import fill
from kernelbandits.server.page import views
from kernelbandits.server.responses import json_reply
from kernelbandits.server.workers import Served, Workers

router = APIRouter(prefix="/page")

NO_VERSION = -1
PATIENCE_SECONDS = 1.5  # about what a small study takes to draw; a large one shows its last report meanwhile


class LiveReport:
    """It is drawn only when asked for, and only if the study has changed."""

    def __init__(self, workers: Workers) -> None:
        self._reader = workers.slow
        self._latest: views.Part | None = None
        self._drawing: asyncio.Task[views.Part] | None = None

    async def fresh(self) -> views.Part:
        """Whoever asks during a drawing gets that one."""
        if self._drawing is None or self._drawing.done():
            self._drawing = asyncio.create_task(self._draw())
        return await asyncio.shield(self._drawing)

    async def soon(self) -> views.Part:
        """A fresh one if that is quick, or there is no other."""
        try:
            return await asyncio.wait_for(self.fresh(), PATIENCE_SECONDS if self._latest else None)
        except TimeoutError:
            assert self._latest
            return self._latest

    async def _draw(self) -> views.Part:
        known = self._latest.version if self._latest else NO_VERSION
        self._latest = await self._reader.answer(partial(views.report, known)) or self._latest
        assert self._latest
        return self._latest


async def first_decision(workers: Workers) -> str:
    """What takes the place of `<!-- decision -->` in the page as it is first sent."""
    return ""


async def first_evidence(workers: Workers) -> str:
    """The same for `<!-- evidence -->`."""
    return fill(__package__, "report.html", report=await workers.kept(LiveReport).soon())


@router.get("/report")
async def report(workers: Served, known: int) -> Response:
    part = await workers.kept(LiveReport).fresh()
    return json_reply(None if part.version == known else part._asdict())
