"""Checking a client's token. A program sends it in a header; a browser exchanges it for a cookie, as in Jupyter."""

import base64
import hmac
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qs

from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Scope

from kernelbandits._templates import fill
from kernelbandits.server.addresses import page_of, root_from, study_in
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import refused
from kernelbandits.server.tokens import Token

COOKIE_SECONDS = 30 * 24 * 3600  # as in Jupyter

_BASIC = 'Basic realm="kernelbandits", charset="UTF-8"'
_BEARER = 'Bearer realm="kernelbandits"'
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
}

Headers = dict[bytes, bytes]


class SignIn:
    """The cookie is derived from the token, so it outlasts a restart and ends when the token changes."""

    def __init__(self, token: Token) -> None:
        self._token = token.text.encode(errors="surrogateescape")
        self._is_given = token.is_given
        self._cookie = hmac.new(self._token, b"kernelbandits cookie", "sha256").hexdigest()

    def intercept(self, scope: Scope, headers: Headers) -> Response | None:
        """None if the request may go on. Otherwise a refusal, or the redirect that completes a sign-in."""
        if scope["path"] == "/" and (linked := _in_query(scope, "token").strip()):
            if hmac.compare_digest(linked, self._token):
                return self._redirect(headers, _study_wanted(scope))
            return self._refuse(scope, headers, is_wrong=True)
        if hmac.compare_digest(_token_in_header(headers), self._token) or self._has_cookie(headers):
            return None
        return self._refuse(scope, headers, is_wrong=False)

    def _has_cookie(self, headers: Headers) -> bool:
        expected = f"{_cookie_name(headers)}={self._cookie}".encode()
        return any(hmac.compare_digest(pair.strip(), expected) for pair in headers.get(b"cookie", b"").split(b";"))

    def _redirect(self, headers: Headers, study: str) -> Response:
        """The address is relative and the cookie names no path, so both suit a proxy that adds a prefix."""
        response = RedirectResponse(
            f"./{page_of(study) if study else ''}", HTTPStatus.SEE_OTHER, {"Cache-Control": "no-store"}
        )
        response.set_cookie(
            _cookie_name(headers),
            self._cookie,
            max_age=COOKIE_SECONDS,
            path=None,
            secure=headers.get(b"x-forwarded-proto") == b"https",
            httponly=True,
            samesite="lax",  # under "strict", a link that is clicked in a mail or a chat would not sign in
        )
        return response

    def _refuse(self, scope: Scope, headers: Headers, *, is_wrong: bool) -> Response:
        wants_page = scope["method"] == "GET" and b"text/html" in headers.get(b"accept", b"")
        is_browser = wants_page or b"sec-fetch-mode" in headers
        # Basic makes a browser ask for a password in place of showing the page. That suits only a token that was given.
        # A page's script is never to bring that dialog up, as it would at each poll.
        asks_password = not is_browser or (wants_page and self._is_given and not is_wrong)
        challenge = {"WWW-Authenticate": _BASIC if asks_password else _BEARER}
        if wants_page:
            values = {"root": root_from(scope["path"]), "study": _study_wanted(scope), "is_wrong": is_wrong}
            page = fill(__package__, "signin.html", title="Sign in", is_given=self._is_given, **values)
            return HTMLResponse(page, HTTPStatus.UNAUTHORIZED, _PAGE_HEADERS | challenge)
        detail = "send the server's token as 'Bearer TOKEN' or, in a browser, reload the page and sign in"
        if not self._is_given:
            detail += ". The command `kernelbandits token STUDY` prints it."
        return refused(Refusal(detail, "Authorization", HTTPStatus.UNAUTHORIZED), challenge)


def _cookie_name(headers: Headers) -> str:
    """A browser keeps one set of cookies for all ports of a host, so the name holds the port that the browser uses."""
    port = headers.get(b"host", b"").rpartition(b":")[2]
    return f"kernelbandits-{port.decode()}" if port.isdigit() else "kernelbandits"


def _in_query(scope: Scope, name: str) -> bytes:
    query = parse_qs(scope["query_string"].decode("latin-1"), encoding="latin-1")
    return query.get(name, [""])[0].encode("latin-1")  # type: ignore[no-any-return]


def _study_wanted(scope: Scope) -> str:
    """The name of the study whose page was asked for, which the form carries along; empty if there is none."""
    return study_in(scope["path"]) or _in_query(scope, "study").decode(errors="replace")


def _token_in_header(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    with suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""
