"""Figures for Prometheus."""

import time
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelbandits.study.overview import Overview

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # from a commit to a large fit
REQUESTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # in one commit


class Metrics:
    """Of one server, but for `trials`, which is of the whole study."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "kernelbandits", "registry": self.registry}
        requests = Histogram("request_seconds", "Time to reply.", ["route", "status"], buckets=SECONDS, **own)
        self.request_seconds = cache(requests.labels)
        self.fit_seconds = Histogram("fit_seconds", "Time to make the fits that are due.", buckets=SECONDS, **own)
        self._commit_seconds = Histogram("commit_seconds", "Time to decide and store.", buckets=SECONDS, **own)
        self._commit_requests = Histogram("commit_requests", "Requests in one commit.", buckets=REQUESTS, **own)
        self._trials = Gauge("trials", "The study's trials.", ["state"], **own)

    def commit(self, requests: int) -> AbstractContextManager[Any]:
        """Times one."""
        self._commit_requests.observe(requests)
        return self._commit_seconds.time()

    def count(self, study: Overview) -> None:
        self._trials.labels("told").set(study.told + study.held)
        self._trials.labels("pending").set(len(study.pending))
        self._trials.labels("expired").set(len(study.expired))
        self._trials.labels("failed").set(study.failed)


class Timed:
    """Times each request to its reply. Paths that are no route share a label, so that strangers can add none."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if "status" in message:
                route = scope["path"] if "route" in scope else "other"
                self._metrics.request_seconds(route, int(message["status"])).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, send_timed)
