"""The studies that are in memory. Each is loaded at its first request, and closed when it has been idle."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from kernelbandits.server.reader import ReaderProcess
from kernelbandits.server.refusal import stopping
from kernelbandits.server.workers import Workers
from kernelbandits.storage.errors import RefusedError

T = TypeVar("T")

IDLE_SECONDS = 300.0
MAX_OPEN = 100  # beyond which the longest idle are closed sooner; each takes four of the usual 1,024 open files


async def on_own_thread(function: Callable[[], T]) -> T:
    """A pool's threads could all be waiting for slow studies."""
    executor = ThreadPoolExecutor(1, "study")
    try:
        return await asyncio.wrap_future(executor.submit(function))
    finally:
        executor.shutdown(wait=False)


@dataclass(eq=False)
class _Open:
    loading: asyncio.Task[Workers]
    requests: int = 0
    last_used: float = field(default_factory=time.monotonic)

    @property
    def workers(self) -> Workers | None:
        """None until it is loaded, and if it could not be."""
        loading = self.loading
        return loading.result() if loading.done() and not loading.cancelled() and not loading.exception() else None


class OpenStudies:
    """`load` gives the workers of the study with a name. Use this from one event loop."""

    def __init__(self, load: Callable[[str], Workers], process: ReaderProcess) -> None:
        self._load = load
        self._process = process
        self._by_name: dict[str, _Open] = {}
        self._all: set[_Open] = set()  # also those that have failed, and still have requests under way
        self._sweeping: asyncio.TimerHandle | None = None
        self._last_used = time.monotonic()
        self._is_aborted = False

    def __len__(self) -> int:
        return len(self._all)

    def peek(self, name: str) -> Workers | None:
        """A study that is open anyway. Looking does not keep it so."""
        return study.workers if (study := self._by_name.get(name)) else None

    def forget(self, name: str, workers: Workers) -> None:
        """Have the next request open a study anew."""
        if self.peek(name) is workers:
            del self._by_name[name]

    @asynccontextmanager
    async def opened(self, name: str) -> AsyncIterator[Workers]:
        """If the study turns out to have been replaced or damaged, the next request opens it anew."""
        if name not in self._by_name:
            self._by_name[name] = _Open(asyncio.create_task(on_own_thread(lambda: self._load(name))))
            self._all.add(self._by_name[name])
        study = self._by_name[name]
        study.requests += 1
        try:
            workers = await asyncio.shield(study.loading)
            if self._is_aborted:
                raise stopping()
            yield workers
        except Exception as error:
            if (isinstance(error, RefusedError) or not study.workers) and self._by_name.get(name) is study:
                del self._by_name[name]
            raise
        finally:
            study.requests -= 1
            study.last_used = time.monotonic()
            if self._by_name.get(name) is not study or len(self._all) > MAX_OPEN:
                self._close_idle()
            self.note_use()

    def note_use(self) -> None:
        """The reader process ends once no study is open and the server has been idle too, which frees all it had."""
        self._last_used = time.monotonic()
        self._sweep_later()

    def _sweep_later(self) -> None:
        self._sweeping = self._sweeping or asyncio.get_running_loop().call_later(IDLE_SECONDS / 5, self._sweep)

    def abort(self) -> None:
        """Store nothing more."""
        self._is_aborted = True
        for study in self._all:
            if workers := study.workers:
                workers.writer.abort()

    def close(self) -> None:
        _close_each([workers for study in self._all if (workers := study.workers)])

    def _sweep(self) -> None:
        self._sweeping = None
        self._close_idle()
        if self._all or time.monotonic() < self._last_used + IDLE_SECONDS:
            self._sweep_later()
        else:
            self._process.end_if_idle()

    def _close_idle(self) -> None:
        idle = [study for study in self._all if not study.requests and study.loading.done()]
        idle.sort(key=lambda study: study.last_used)
        named, long_ago = set(self._by_name.values()), time.monotonic() - IDLE_SECONDS
        surplus = idle[: max(len(self._all) - MAX_OPEN, 0)]
        closed = {*surplus, *(study for study in idle if study not in named or study.last_used < long_ago)}
        self._all -= closed
        self._by_name = {name: study for name, study in self._by_name.items() if study not in closed}
        if loaded := [workers for study in closed if (workers := study.workers)]:
            asyncio.get_running_loop().run_in_executor(None, _close_each, loaded)


def _close_each(studies: list[Workers]) -> None:
    while studies:
        studies.pop().close()
    gc.collect()  # a study's parts refer to each other
