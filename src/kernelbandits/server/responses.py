"""Replies and errors as HTTP."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from kernelbandits._templates import fill
from kernelbandits.server.addresses import root_from, study_in
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.replies import as_json
from kernelbandits.storage import StorageError

JSON = "application/json"
MEDIA = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "json": JSON,
}
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; "
        "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
}
_SHOWN = 100  # characters of a name that is quoted back


def json_reply(data: Any) -> Response:
    """Of data, or of JSON that a reader has made."""
    return Response(data if isinstance(data, bytes) else as_json(data), media_type=JSON)


def download(data: bytes, name: str, format: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"', "Cache-Control": "no-store"}
    return Response(data, media_type=MEDIA[format], headers=headers)


def refused(refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    return Response(as_json({"detail": refusal.detail, "field": refusal.field}), refusal.status, headers, JSON)


def answer_errors(app: FastAPI) -> None:
    """Give every error the form of a `Problem`, or of a page where a page was asked for."""
    for kind in (Refusal, RequestValidationError, HTTPException, StorageError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    refusal, path = _as_refusal(error), request.scope["path"]
    if request.method != "GET" or not (path == "/" or study_in(path)):
        return refused(refusal, _headers_of(error, request) if isinstance(error, HTTPException) else None)
    page = fill(
        __package__,
        "problem.html",
        title=study_in(path) or "This page cannot be shown",
        problem=refusal.detail,
        may_pass=refusal.status == HTTPStatus.SERVICE_UNAVAILABLE,
        home=study_in(path) and root_from(path),
    )
    return HTMLResponse(page, refusal.status, PAGE_HEADERS)


def _headers_of(error: HTTPException, request: Request) -> Mapping[str, str] | None:
    """Where a path has several routes, Starlette's `Allow` names only the methods of the first."""
    if error.status_code != HTTPStatus.METHOD_NOT_ALLOWED:
        return error.headers
    methods = request.app.openapi()["paths"].get(request.scope["path"], ())
    return {"Allow": ", ".join(methods).upper()} if len(methods) > 1 else error.headers


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            return _invalid(error)
        case HTTPException():
            return Refusal(error.detail, status=error.status_code)
        case StorageError():
            return Refusal(str(error), status=HTTPStatus.SERVICE_UNAVAILABLE)
    return Refusal("The server failed; its log says where.", status=HTTPStatus.INTERNAL_SERVER_ERROR)


def _invalid(error: RequestValidationError) -> Refusal:
    if isinstance(error.body, bytes):
        return Refusal(f"send the body as {JSON}", "Content-Type", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    faults = error.errors()
    if faults[0]["type"] == "json_invalid":
        detail = f"The body is not JSON: {faults[0]['ctx']['error']}, at character {faults[0]['loc'][1]}."
        return Refusal(detail, status=HTTPStatus.BAD_REQUEST)
    # A misspelling explains a missing field. Of the forms that a field may take, the one that got furthest was meant.
    fault = max(faults, key=lambda fault: (fault["type"] == "extra_forbidden", len(fault["loc"])))
    if len(fault["loc"]) == 1:
        return Refusal("The body must be a JSON object with the request's fields.")
    message = "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
    inside = fault["loc"][2:]
    if fault["loc"][1] in ("context", "params") and inside:
        index = f", at index {inside[-1]}" if isinstance(inside[-1], int) else ""
        message = f"In {str(inside[0])[:_SHOWN]!r}{index}: {message[0].lower()}{message[1:]}"
    return Refusal(message[0].lower() + message[1:], str(fault["loc"][1])[:_SHOWN])
