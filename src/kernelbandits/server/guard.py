"""Who may send a request, and how large it may be."""

import ipaddress
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import refused
from kernelbandits.server.signin import SignIn
from kernelbandits.server.tokens import Token

MAX_BODY = 8 * 2**20  # bytes; the indices of a million arms fit
MAX_UPLOAD = 64 * 2**20  # bytes; a million rows of a few columns fit
UPLOADS = ("/log", "/learn", "/page/upload", "/page/changing/sheet", "/new/sheet", "/new/study")  # how their paths end
OPEN_TO_ALL = "/health"  # a load balancer has no token, and learns nothing of the study


class Guard:
    """Keeps out clients that lack the token, and other sites' pages.

    A page can send requests to any address, but the browser then names it as their Origin. It can also point a name of
    its own at this machine, but that name is then their Host; with a token, any name will do.
    """

    def __init__(self, app: ASGIApp, token: Token | None) -> None:
        self._app = app
        self._sign_in = SignIn(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        limit = MAX_UPLOAD if scope["path"].endswith(UPLOADS) else MAX_BODY
        if response := self._intercept(scope, headers, limit):
            await response(scope, receive, send)
        else:
            await self._app(scope, _limited(receive, limit) if b"transfer-encoding" in headers else receive, send)

    def _intercept(self, scope: Scope, headers: dict[bytes, bytes], limit: int) -> Response | None:
        """The reply to a request that is not to reach the routes."""
        host = headers.get(b"host", b"").lower()
        if self._sign_in is None and not _names_loopback(host):
            detail = "without a token, the server answers only to localhost and loopback addresses"
            return refused(Refusal(detail, "Host", HTTPStatus.FORBIDDEN))
        origin = headers.get(b"origin")
        if origin is not None and origin.lower() not in (b"http://" + host, b"https://" + host):
            return refused(Refusal("no page but the server's own may use it", "Origin", HTTPStatus.FORBIDDEN))
        if self._sign_in and scope["path"] != OPEN_TO_ALL and (response := self._sign_in.intercept(scope, headers)):
            return response
        if int(headers.get(b"content-length", 0)) > limit:
            return refused(Refusal(_too_large(limit), status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE))
        return None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{header.decode()}").hostname or "")
    return False


def _limited(receive: Receive, limit: int) -> Receive:
    """For a body that comes in chunks, and so states no length."""
    size = 0

    async def receive_counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _too_large(limit))
        return message

    return receive_counted


def _too_large(limit: int) -> str:
    return f"The body is larger than the limit of {limit >> 20} MiB."
