"""The latest report, which all who look at the page share."""

import asyncio
from functools import partial

from kernelbandits.server.page import views
from kernelbandits.server.reader import Reader

NO_VERSION = -1
PATIENCE_SECONDS = 1.5  # about what a small study takes to draw; a large one shows its last report meanwhile


class LiveReport:
    """It is drawn only when asked for, and only if the study has changed."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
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
