"""Listening, and stopping at a signal."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelbandits.server.app import routes_for_study, routes_for_workbench
from kernelbandits.server.guard import Guard, is_loopback
from kernelbandits.server.metrics import Timed
from kernelbandits.server.refusal import stopping
from kernelbandits.server.responses import refused
from kernelbandits.server.sharing import process_settings
from kernelbandits.server.tokens import Token
from kernelbandits.server.workbench.workbench import Workbench
from kernelbandits.server.workers import Shared, Workers
from kernelbandits.storage import StorageError
from kernelbandits.storage.catalog import Catalog

GRACE_SECONDS = 20  # for the requests under way at a signal; Kubernetes kills at 30
COMMIT_SECONDS = 1  # after that, to answer a commit that is under way; and as long again for the threads to end
IDLE_SECONDS = 75  # before a connection is closed; longer than proxies keep theirs, so that they do the closing
BACKLOG = 2048  # connections that wait to be accepted, as when a fleet of workers starts


def serve(
    studies: str | Catalog, title: str, host: str, port: int, token: Token | None, announce: Callable[[int], None]
) -> None:
    """One study's location or a catalog, until SIGINT or SIGTERM. `announce` is given the port once all is ready."""
    if token is None and not is_loopback(host):
        raise ValueError(
            f"--host {host} would let other machines change the study, so it needs a token. Leave out --no-token."
        )
    with ExitStack() as stack:
        listener = stack.enter_context(listening(host, port))
        has_many = isinstance(studies, Catalog)
        stack.enter_context(process_settings(has_many_studies=has_many))
        common = stack.enter_context(closing(Shared.new(has_many_studies=has_many)))
        if isinstance(studies, str):
            workers = stack.enter_context(closing(Workers(studies, common, title)))
            with suppress(StorageError):  # a study that cannot be written to can still be shown
                workers.writer.host.check_writable()
                workers.writer.fit_now()
            gc.freeze()  # the study too, which stays
            routes, stop_writes = routes_for_study(workers), workers.writer.abort
        else:
            studies.prepare()
            bench = Workbench(studies, common, title)
            stack.callback(bench.studies.close)
            routes, stop_writes = routes_for_workbench(bench), bench.studies.abort

        def abort() -> None:
            stop_writes()
            common.close()  # the readers record what the pages send
            # No thread can be interrupted in a long fit, or while a lock keeps it waiting. By now it can store nothing.
            forced_exit = threading.Timer(2 * COMMIT_SECONDS, os._exit, [0])
            forced_exit.daemon = True
            forced_exit.start()

        server = server_for(Timed(Guard(routes, token), common.metrics), abort)
        for ending in (signal.SIGINT, signal.SIGTERM):  # Uvicorn raises it again when it has stopped
            signal.signal(ending, server.handle_exit)
        announce(listener.getsockname()[1])
        server.run([listener])


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise ValueError(f"cannot listen: {error.strerror}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: ASGIApp, abort: Callable[[], None] = lambda: None) -> uvicorn.Server:
    """At a signal, `abort` is called when the requests under way have finished or have run out of time."""
    config = uvicorn.Config(
        _refusing_when_cancelled(app),
        http="h11",  # httptools drops the body of a request with `Upgrade: h2c`, as Java's client sends
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        backlog=BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS + COMMIT_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_upgrading)
    return _Server(config, abort)


class _Server(uvicorn.Server):
    """Stops the writes before Uvicorn cancels their requests, so that none is stored after its refusal."""

    def __init__(self, config: uvicorn.Config, abort: Callable[[], None]) -> None:
        super().__init__(config)
        self._abort = abort

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._abort)
        await super().shutdown(sockets)
        self._abort()


def _refusing_when_cancelled(app: ASGIApp) -> ASGIApp:
    """A request that is cancelled at shutdown gets 503, where Uvicorn would send 500 and log a traceback."""

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_noted(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await app(scope, receive, send_noted)
        except asyncio.CancelledError:
            if not has_begun:
                await refused(stopping())(scope, receive, send)

    return respond


def _is_not_about_upgrading(record: logging.LogRecord) -> bool:
    """A server may ignore an `Upgrade` header, but Uvicorn warns of each, and advises installing WebSockets."""
    return not record.getMessage().startswith(("Unsupported upgrade request", "No supported WebSocket library"))
