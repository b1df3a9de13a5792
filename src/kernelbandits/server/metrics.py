"""Figures for Prometheus."""

import re
import time
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelbandits.study.overview import Overview

NAMESPACE = "kernelbandits"
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # from a commit to a large fit
REQUESTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # in one commit
_NAMED = re.compile(r"(/studies/|/static/)[^/]+")


class Metrics:
    """Of one server."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        own: dict[str, Any] = {"namespace": NAMESPACE, "registry": self._registry}
        requests = Histogram("request_seconds", "Time to reply.", ["route", "status"], buckets=SECONDS, **own)
        self.request_seconds = cache(requests.labels)
        self.fit_seconds = Histogram("fit_seconds", "Time to make the fits that are due.", buckets=SECONDS, **own)
        self._commit_seconds = Histogram("commit_seconds", "Time to decide and store.", buckets=SECONDS, **own)
        self._commit_requests = Histogram("commit_requests", "Requests in one commit.", buckets=REQUESTS, **own)

    def commit(self, requests: int) -> AbstractContextManager[Any]:
        """Times one."""
        self._commit_requests.observe(requests)
        return self._commit_seconds.time()

    def text(self, *, study: Overview | None = None, open_studies: int | None = None) -> bytes:
        """With the count of a study's trials, whoever recorded them, or that of the studies in memory."""
        now = CollectorRegistry()
        if study:
            trials = Gauge("trials", "The study's trials.", ["state"], namespace=NAMESPACE, registry=now)
            trials.labels("told").set(study.told + study.held)
            trials.labels("pending").set(len(study.pending))
            trials.labels("expired").set(len(study.expired))
            trials.labels("failed").set(study.failed)
        if open_studies is not None:
            Gauge("open_studies", "Studies in memory.", namespace=NAMESPACE, registry=now).set(open_studies)
        return generate_latest(self._registry) + generate_latest(now)


class Timed:
    """Times each request to its reply."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if "status" in message:
                seconds = self._metrics.request_seconds(_route_of(scope), int(message["status"]))
                seconds.observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, send_timed)


def _route_of(scope: Scope) -> str:
    """Paths that are no route share a label, as do those that differ in a name, so that strangers can add none."""
    if "route" not in scope:
        return "other"
    return _NAMED.sub(r"\1{name}", scope["path"]) if scope["path_params"] else str(scope["path"])
