"""The routes for programs."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from kernelbandits._checks import MAX_KEY
from kernelbandits.server import reads, replies, writes
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.responses import JSON, MEDIA, download, json_reply
from kernelbandits.server.workers import Served
from kernelbandits.storage import StorageError

KEY_HEADER = "Idempotency-Key"

PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": replies.Problem, "description": "The request is at fault, and changed nothing."},
    503: {"model": replies.Problem, "description": "The study cannot be reached. Try again, with the same key."},
}
METRICS: dict[int | str, dict[str, Any]] = {200: {"content": {"text/plain": {}}}}
_FILES: dict[int | str, dict[str, Any]] = {200: {"content": {media: {} for media in MEDIA.values() if media != JSON}}}

router = APIRouter()
checks = APIRouter()


@router.post("/ask", response_model=replies.Asked)
async def ask(workers: Served, request: Request, body: writes.Ask | None = None) -> Response:
    """Get the next trial, or a batch."""
    body = body or writes.Ask()
    _take_key(request, body)
    if body.wait or not workers.writer.has_fitted:
        await workers.writer.fitted()
    return json_reply(await workers.writer.record(partial(body.apply, host=workers.writer.host)))


@router.post("/tell", response_model=replies.Recorded)
async def tell(workers: Served, body: writes.Tell) -> Response:
    """Give a trial its result. The reply means that it is on disk."""
    return json_reply(await workers.writer.record(body.apply))


@router.post("/observe", response_model=replies.Recorded)
async def observe(workers: Served, request: Request, body: writes.Observe) -> Response:
    """Record a result that nobody asked for."""
    _take_key(request, body)
    return json_reply(await workers.writer.record(body.apply))


@router.post("/fail", response_model=replies.Recorded)
async def fail(workers: Served, body: writes.Fail) -> Response:
    """Mark a trial as having given no result."""
    return json_reply(await workers.writer.record(body.apply))


@router.post("/amend", response_model=replies.Recorded)
async def amend(workers: Served, body: writes.Amend) -> Response:
    """Correct a result, a failure, a retraction or a trial's time."""
    return json_reply(await workers.writer.record(body.apply))


@router.post("/retract", response_model=replies.Recorded)
async def retract(workers: Served, body: writes.Retract) -> Response:
    """Take a trial back."""
    return json_reply(await workers.writer.record(body.apply))


@router.get("/status", response_model=replies.Standing)
async def status(workers: Served, query: Annotated[reads.Status, Query()]) -> Response:
    """The counts, the best choice, how sure that is, and whether to trust the model."""
    return json_reply(await workers.quick.answer(query.answer))


@router.post("/predict", response_model=replies.Prediction)
async def predict(workers: Served, body: reads.Predict | None = None) -> Response:
    """Estimate the mean reward of some choices, with intervals."""
    return json_reply(await workers.quick.answer((body or reads.Predict()).answer))


@router.get("/allocation", response_model=replies.Shares)
async def allocation(workers: Served, query: Annotated[reads.Allocation, Query()]) -> Response:
    """The share of the traffic to give each arm."""
    return json_reply(await workers.quick.answer(query.answer))


@router.get("/trials", response_model=replies.Page)
async def trials(workers: Served, query: Annotated[reads.Trials, Query()]) -> Response:
    """One page of the trials."""
    return json_reply(await workers.quick.answer(query.answer))


@router.get("/export", response_model=list[replies.Trial], responses=_FILES)
async def export(workers: Served, query: Annotated[reads.Export, Query()]) -> Response:
    """Every trial, as a file."""
    return download(await workers.slow.answer(query.answer), "trials", query.format)


@checks.head("/health", include_in_schema=False)
@checks.get("/health", response_model=replies.Health)
async def health(workers: Served) -> Response:
    """Whether the study can be written to. At `/health` it needs no token."""
    try:
        await workers.writer.check()
    except StorageError:
        raise StorageError("The study cannot be written to.") from None  # the cause would say where it is
    return json_reply({"status": "ok"})


@checks.get("/metrics", response_class=Response, responses=METRICS)
async def metrics(workers: Served) -> Response:
    """Figures for Prometheus."""
    with suppress(StorageError):
        await workers.writer.check()
    return metrics_reply(workers.writer.metrics.text(study=workers.writer.overview))


def metrics_reply(text: bytes) -> Response:
    return Response(text, media_type=CONTENT_TYPE_LATEST)


def _take_key(request: Request, body: writes.Ask | writes.Observe) -> None:
    """From the usual header, unless the body has one."""
    key = request.headers.get(KEY_HEADER)
    if key is None or body.key is not None:
        return
    if not 0 < len(key) <= MAX_KEY:
        raise Refusal(f"a key has 1 to {MAX_KEY} characters", KEY_HEADER)
    body.key = key
