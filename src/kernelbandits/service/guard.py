"""Who may send a request, and how large it may be."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelbandits.service.refusal import Refusal
from kernelbandits.service.responses import refused

MAX_BODY = 8 * 2**20  # bytes; the indices of a million arms fit
MAX_UPLOAD = 64 * 2**20  # bytes; a million rows of a few columns fit
UPLOAD = "/page/upload"
OPEN_TO_ALL = "/health"  # a load balancer has no token, and learns nothing of the study

_CHALLENGE = {"WWW-Authenticate": 'Basic realm="kernelbandits", charset="UTF-8"'}  # so that a browser asks for it


class Guard:
    """Keeps other sites' pages out.

    A page can send requests to any address, but the browser then names it as their Origin. It can also point a name of
    its own at this machine, but that name is then their Host; with a token, any name will do.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        limit = MAX_UPLOAD if scope["path"] == UPLOAD else MAX_BODY
        if refusal := self._refusal(scope["path"], headers, limit):
            response = refused(refusal, _CHALLENGE if refusal.status == HTTPStatus.UNAUTHORIZED else None)
            await response(scope, receive, send)
        else:
            await self._app(scope, _limited(receive, limit) if b"transfer-encoding" in headers else receive, send)

    def _refusal(self, path: str, headers: dict[bytes, bytes], limit: int) -> Refusal | None:
        host = headers.get(b"host", b"").lower()
        if self._token is None and not _names_loopback(host):
            detail = "without a token, the server answers only to localhost and loopback addresses"
            return Refusal(detail, "Host", HTTPStatus.FORBIDDEN)
        origin = headers.get(b"origin")
        if origin is not None and origin.lower() not in (b"http://" + host, b"https://" + host):
            return Refusal("no page but the server's own may use it", "Origin", HTTPStatus.FORBIDDEN)
        if self._token and path != OPEN_TO_ALL and not hmac.compare_digest(_token_in(headers), self._token):
            detail = "send the server's token as 'Bearer TOKEN' or, in a browser, as the password"
            return Refusal(detail, "Authorization", HTTPStatus.UNAUTHORIZED)
        if int(headers.get(b"content-length", 0)) > limit:
            return Refusal(_too_large(limit), status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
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


def _token_in(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    with suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""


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
