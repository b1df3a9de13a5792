"""Requests that arrive during one commit share the next. Commits have a thread, and fits another."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from kernelbandits._phrases import LOGGER, printable
from kernelbandits.server.metrics import Metrics
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Host, Work
from kernelbandits.study.overview import Overview
from kernelbandits.study.transaction import Transaction

PATIENCE_SECONDS = 5.0  # of a check that waits for another's lock; within a scraper's usual timeout
LONG_SECONDS = 0.1  # of work on one request; an ordinary ask takes a few milliseconds

_label: ContextVar[str | None] = ContextVar("label", default=None)


def _with_label(record: logging.LogRecord) -> bool:
    if label := _label.get():
        record.msg, record.args = f"{printable(label)}: {record.getMessage()}", ()
    return True


LOGGER.addFilter(_with_label)


class Writer:
    """Use it from one event loop. A `label` starts each notice that the study gives.

    Attributes:
        has_fitted: Whether asks have a fit to go by, if the results allow one.
        overview: As of the last `check`.
    """

    def __init__(self, host: Host, metrics: Metrics, label: str | None = None) -> None:
        self.host = host
        self.metrics = metrics
        self.has_fitted = False
        self.overview: Overview | None = None
        self._working_since = math.inf  # when the commit that is under way got the study's lock
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._committing: asyncio.Task[None] | None = None
        self._commits = ThreadPoolExecutor(1, "commit", _label.set, (label,))
        self._fits = ThreadPoolExecutor(1, "fit", _label.set, (label,))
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
        """Take the study's lock as a write would, and see that a write could be stored.

        A commit of this writer that has the lock and is still at work, as on a large batch, passes for that.
        """
        checking, deadline = asyncio.create_task(self._check()), time.monotonic() + PATIENCE_SECONDS
        try:
            while not checking.done():
                if time.monotonic() > self._working_since + LONG_SECONDS:
                    return
                if time.monotonic() > deadline:
                    raise StorageError(f"The study did not answer within {PATIENCE_SECONDS:g} s.")
                await asyncio.wait([checking], timeout=LONG_SECONDS)
            checking.result()
        finally:
            checking.cancel()

    def fit_now(self) -> None:
        """As `fitted`, before there is an event loop."""
        self._fits.submit(self._refit).result()

    def abort(self) -> None:
        """Store nothing more. Requests that wait for the study's lock fail."""
        self._is_aborted = True
        self.host.abort()

    def close(self) -> None:
        self._commits.shutdown()
        self._fits.shutdown(cancel_futures=True)
        self.host.close()

    async def _check(self) -> None:
        self.overview = await self.record(self._look)
        await asyncio.wrap_future(self._commits.submit(self.host.check_writable))

    def _look(self, _: Transaction) -> Overview:
        """The work of a check. No fit follows it, since recording one would change the study."""
        return self.host.overview()

    async def _commit_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            outcomes = await asyncio.wrap_future(self._commits.submit(self._commit, [work for work, _ in group]))
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if not answer.cancelled():
                    (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)
            if not isinstance(outcomes[0], StorageError) and any(work != self._look for work, _ in group):
                self._commits.submit(self._queue_fit)
        self._committing = None

    def _commit(self, works: list[Work]) -> list[Any]:
        try:
            with self.metrics.commit(len(works)):
                return self.host.record_each([partial(self._do, work) for work in works])
        except Exception as error:
            return [error] * len(works)

    def _do(self, work: Work, transaction: Transaction) -> Any:
        self._working_since = time.monotonic()
        try:
            return work(transaction)
        finally:
            self._working_since = math.inf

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
        self.has_fitted = True

    @contextmanager
    def _errors_logged(self) -> Iterator[None]:
        """A fit that fails spoils no request: asks keep the last one, and the next commit tries again."""
        try:
            yield
        except Exception as error:
            if not self._is_aborted:
                LOGGER.error("A fit could not be made or recorded: %s", error)
