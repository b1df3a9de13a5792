"""Requests that arrive during one commit share the next. Commits have a thread, and fits another."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from kernelbandits._phrases import LOGGER
from kernelbandits.server.metrics import Metrics
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Host, Work

PATIENCE_SECONDS = 5.0  # of a check; longer than any commit but a huge batch's, and within a scraper's usual timeout


class Writer:
    """Use it from one event loop."""

    def __init__(self, host: Host, metrics: Metrics) -> None:
        self.host = host
        self.metrics = metrics
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._committing: asyncio.Task[None] | None = None
        self._commits = ThreadPoolExecutor(1, "commit")
        self._fits = ThreadPoolExecutor(1, "fit")
        self._is_fit_queued = False  # one that is already running may have missed the latest results
        self._is_aborted = False

    async def record(self, work: Work) -> Any:
        """The work's answer, once what it did is on disk."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((work, answer))
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_all())
        return await answer

    async def fitted(self) -> None:
        """Wait until asks use a fit to the results so far. Other requests go on meanwhile."""
        await asyncio.wrap_future(self._fits.submit(self._refit))

    async def check(self) -> None:
        """Take the study's lock as a write would, count the trials, and see that a write could be stored."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                self.metrics.count(await self.record(lambda _: self.host.overview()))
                await asyncio.wrap_future(self._commits.submit(self.host.check_writable))
        except TimeoutError:
            raise StorageError(f"The study did not answer within {PATIENCE_SECONDS:g} s.") from None

    def abort(self) -> None:
        """Store nothing more. Requests that wait for the study's lock fail."""
        self._is_aborted = True
        self.host.abort()

    def close(self) -> None:
        self._commits.shutdown()
        self._fits.shutdown(cancel_futures=True)

    async def _commit_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            outcomes = await asyncio.wrap_future(self._commits.submit(self._commit, [work for work, _ in group]))
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if not answer.cancelled():
                    (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)
            if not isinstance(outcomes[0], StorageError):
                self._commits.submit(self._queue_fit)
        self._committing = None

    def _commit(self, works: list[Work]) -> list[Any]:
        try:
            with self.metrics.commit(len(works)):
                return self.host.record_each(works)
        except Exception as error:
            return [error] * len(works)

    def _queue_fit(self) -> None:
        """This may wait for the fit's thread, so no reply waits for it."""
        with self._errors_logged():
            if not self._is_fit_queued and self.host.is_fit_due():
                self._is_fit_queued = True
                self._fits.submit(self._refit)

    def _refit(self) -> None:
        self._is_fit_queued = False
        start = time.perf_counter()
        with self._errors_logged():
            if self.host.refit():
                self.metrics.fit_seconds.observe(time.perf_counter() - start)

    @contextmanager
    def _errors_logged(self) -> Iterator[None]:
        """A fit that fails spoils no request: asks keep the last one, and the next commit tries again."""
        try:
            yield
        except Exception as error:
            if not self._is_aborted:
                LOGGER.error("A fit could not be made or recorded: %s", error)
