"""Listening, and stopping at a signal."""

import gc
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from kernelbandits._numeric import one_thread
from kernelbandits.service.app import app_for
from kernelbandits.service.crew import crew_for
from kernelbandits.service.guard import is_loopback

GRACE_SECONDS = 20  # for the requests under way at a signal; Kubernetes kills at 30
IDLE_SECONDS = 75  # before a connection is closed; longer than proxies keep theirs, so that they do the closing
BACKLOG = 2048  # connections that wait to be accepted, as when a fleet of workers starts


def serve(location: str, title: str, host: str, port: int, token: str | None, announce: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. `announce` is given the URL once the study is open."""
    if not token and not is_loopback(host):
        raise ValueError(
            f"--host {host} would let other machines change the study, so it needs a token. "
            "Put a long random text in KERNELBANDITS_TOKEN, or give --token."
        )
    with listening(host, port) as listener, one_thread(), crew_for(location) as crew:
        server = server_for(app_for(crew, title, token))
        for ending in (signal.SIGINT, signal.SIGTERM):  # Uvicorn raises it again when it has stopped
            signal.signal(ending, server.handle_exit)
        gc.freeze()  # or each full collection would walk the whole study, while every request waits
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise ValueError(f"cannot listen: {error.strerror}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        backlog=BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    return uvicorn.Server(config)
