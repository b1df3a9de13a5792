"""The routes that publish the study's frozen policy, and that evaluate another."""

import asyncio
import time
from dataclasses import asdict
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field

from kernelbandits import Evaluation, FrozenPolicy
from kernelbandits.server import reads
from kernelbandits.server.fields import Delta
from kernelbandits.server.refusal import Refusal, about
from kernelbandits.server.replies import as_json
from kernelbandits.server.responses import json_reply
from kernelbandits.server.workers import Served, Workers

if TYPE_CHECKING:
    from kernelbandits.server.follower import HeldStudy

router = APIRouter()

BYTES = "application/octet-stream"
REST = 3.0  # times as long as a freeze took, so that the reader has time for logs and reports, …
MAX_REST_SECONDS = 5.0  # … and a request is still answered well within a client's timeout
FLOORS_KEPT = 4

_FILE = {BYTES: {"schema": {"type": "string", "format": "binary"}}}
_POLICY: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file of a frozen policy. Its ETag is its version.", "content": _FILE},
    304: {"description": "The version in If-None-Match is still the latest."},
}


class Published(NamedTuple):
    """A policy's file and `version`, the version of the `study` that it was frozen from, and how long that took."""

    data: bytes
    version: str
    study: int
    seconds: float


class Freeze(reads.Query):
    """A request for the frozen policy of a study that has a list of arms."""

    floor: float | None = Field(default=None, ge=0, le=1, description="The least probability of each arm on offer.")

    def answer(self, known: int | None, study: "HeldStudy") -> Published | None:
        """None if the study is still of the `known` version."""
        if study.version == known:
            return None
        start = time.monotonic()
        with about(None, HTTPStatus.CONFLICT):
            policy = study.bandit.freeze(floor=self.floor)
        return Published(bytes(policy), policy.version, study.version, time.monotonic() - start)


class Evaluate(reads.Query):
    """The policy is the file in the body, or else one `arm`."""

    arm: int | None = Field(default=None, ge=0, description="The index of an arm that is always chosen.")
    method: Literal["dr", "snips", "ips"] = "dr"
    delta: Delta = 0.05
    metric: str | None = Field(default=None, description="One metric, in place of the objective.")

    def answer(self, data: bytes, study: "HeldStudy") -> bytes:
        if bool(data) == (self.arm is not None):
            raise Refusal("send either a frozen policy's file as the body, or an arm", "arm")
        with about(None):
            policy = FrozenPolicy(data, "The body") if data else self.arm
        with about(None, HTTPStatus.CONFLICT):
            found = study.bandit.evaluate(policy, method=self.method, delta=self.delta, metric=self.metric)
        return as_json(asdict(found))


class Publisher:
    """A reply has every result that was stored before its request. Requests that wait together share a freeze."""

    def __init__(self, workers: Workers) -> None:
        self._reader = workers.slow
        self._turn = asyncio.Lock()
        self._latest: dict[float | None, tuple[Published, float]] = {}  # by floor, with when the reader was asked
        self._rests_until = 0.0

    async def latest(self, query: Freeze) -> Published:
        came = time.monotonic()
        async with self._turn:
            known, asked = self._latest.get(query.floor, (None, 0.0))
            if known and asked > came:
                return known
            await asyncio.sleep(self._rests_until - time.monotonic())
            asked = time.monotonic()
            if newer := await self._reader.answer(partial(query.answer, known and known.study)):
                self._rests_until = time.monotonic() + min(REST * newer.seconds, MAX_REST_SECONDS)
            published = newer or known
            assert published
            self._latest.pop(query.floor, None)
            self._latest = dict([*self._latest.items(), (query.floor, (published, asked))][-FLOORS_KEPT:])
            return published


@router.get("/policy", response_class=Response, responses=_POLICY)
async def policy(
    workers: Served, query: Annotated[Freeze, Query()], if_none_match: Annotated[str, Header()] = ""
) -> Response:
    """A frozen policy from the results so far, with which a worker chooses by itself."""
    published = await workers.kept(Publisher).latest(query)
    headers = {"ETag": f'"{published.version}"', "Cache-Control": "private, no-cache"}
    if {"*", headers["ETag"]} & {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return Response(published.data, media_type=BYTES, headers=headers)


@router.post("/evaluate", response_model=Evaluation, openapi_extra={"requestBody": {"content": _FILE}})
async def evaluate(workers: Served, query: Annotated[Evaluate, Query()], request: Request) -> Response:
    """Estimate what a frozen policy, or one arm, would have earned on the study's decisions."""
    return json_reply(await workers.slow.answer(partial(query.answer, await request.body())))
