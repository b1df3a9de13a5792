"""The latest decision and its evidence, which all who look at a study's page share."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from kernelbandits._templates import fill
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page import drawing
from kernelbandits.server.page.drawing import Checked, Drawn
from kernelbandits.server.reads import TableFormat
from kernelbandits.server.responses import download, json_reply
from kernelbandits.server.workers import Served, Workers

router = APIRouter(prefix="/page")

NO_VERSION = -1
PATIENCE_SECONDS = 1.5  # about what a small study takes; a large one shows its last report meanwhile
FIRST_PATIENCE_SECONDS = 4.0  # with no last report; the forms, which come after the decision, wait no longer
MAX_KEPT = 8  # parts: the two for all contexts, and those of the contexts picked last
MAX_CONTEXT = 8000  # characters, which proxies allow in an address

Part = Callable[[str, Checked | None, HeldStudy], Drawn]
Key = tuple[Part, str]
Picked = Annotated[str, Query(max_length=MAX_CONTEXT)]


class LiveReport:
    """A part is drawn only when it is asked for, and only if the study has changed."""

    def __init__(self, workers: Workers) -> None:
        self._reader = workers.slow
        self._kept: OrderedDict[Key, Drawn] = OrderedDict()
        self._drawing: dict[Key, asyncio.Task[Drawn]] = {}
        self._checked: Checked | None = None

    def latest(self, part: Part) -> Drawn | None:
        """For all contexts."""
        return self._kept.get((part, ""))

    async def fresh(self, part: Part, context: str = "") -> Drawn:
        """Whoever asks during a drawing gets that one."""
        key = part, context
        if key not in self._drawing:
            task = self._drawing[key] = asyncio.create_task(self._draw(key))
            task.add_done_callback(partial(self._forget, key))
        return await asyncio.shield(self._drawing[key])

    async def soon(self, part: Part) -> Drawn | None:
        """A fresh one if that is quick, or else the last, if there is one."""
        try:
            return await asyncio.wait_for(
                self.fresh(part), PATIENCE_SECONDS if self.latest(part) else FIRST_PATIENCE_SECONDS
            )
        except TimeoutError:
            return self.latest(part)

    async def _draw(self, key: Key) -> Drawn:
        part, context = key
        drawn = self._kept.get(key)
        if drawn is None or drawn.version != await self._reader.answer(_version):
            drawn = await self._reader.answer(partial(part, context, self._checked))
            self._checked = drawn.checked
        self._kept[key] = drawn
        self._kept.move_to_end(key)
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        return drawn

    def _forget(self, key: Key, task: "asyncio.Task[Drawn]") -> None:
        del self._drawing[key]
        if not task.cancelled():
            task.exception()  # which is not to be logged if all who waited for it have gone


def _version(study: HeldStudy) -> int:
    return study.version


async def first_decision(workers: Workers) -> str:
    """What takes the place of `<!-- decision -->` in the page as it is first sent."""
    drawn = await workers.kept(LiveReport).soon(drawing.decision)
    return fill(__package__, "report.html", part="decision", decision=drawn)


async def first_evidence(workers: Workers) -> str:
    """The same for `<!-- evidence -->`. While there is no decision, the page's script fetches that first."""
    live = workers.kept(LiveReport)
    decision = live.latest(drawing.decision)
    evidence = decision and await live.soon(drawing.evidence)
    return fill(__package__, "report.html", part="evidence", decision=decision, evidence=evidence)


@router.get("/decision")
async def decision(workers: Served, known: int = NO_VERSION, context: Picked = "") -> Response:
    return _reply(await workers.kept(LiveReport).fresh(drawing.decision, context), known)


@router.get("/evidence")
async def evidence(workers: Served, decided: int, known: int = NO_VERSION, context: Picked = "") -> Response:
    """There is no news until the page shows a later decision, so the decision never waits for its evidence."""
    if known >= decided:
        return json_reply(None)
    return _reply(await workers.kept(LiveReport).fresh(drawing.evidence, context), known)


@router.get("/shares")
async def shares(workers: Served, format: TableFormat, context: Picked = "") -> Response:
    return download(await workers.slow.answer(partial(drawing.shares, context, format)), "shares", format)


def _reply(drawn: Drawn, known: int) -> Response:
    return json_reply(None if drawn.version == known else {"version": drawn.version, "html": "".join(drawn.blocks)})
