"""The questions that a reader answers, each with the body of its reply."""

import tempfile
from http import HTTPStatus
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from kernelbandits.io.sheets.records import record_of, record_of_prediction, records_of_shares
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.status import status_of
from kernelbandits.io.sheets.writing import Rows, export_of, spread
from kernelbandits.io.tables import write_table
from kernelbandits.server.fields import TIME, Body, Delta, Index, Time, Values, moment
from kernelbandits.server.refusal import about
from kernelbandits.server.replies import as_json
from kernelbandits.spaces import Value
from kernelbandits.study.measurement import MAX_PULLS
from kernelbandits.study.trials import State, as_exported

MAX_PAGE = 10_000  # trials in one reply, which is then a few megabytes
MAX_POINTS = 100_000  # that one request names; a fine map of two parameters
_POINTS = Field(max_length=MAX_POINTS, fail_fast=True)

TableFormat = Literal["csv", "tsv", "xlsx"]


class Query(BaseModel):
    """A misspelt parameter is not passed over."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _InContext(Query):
    context: list[str] = Field(default=[], description="NAME=VALUE, for each input of the study's context.")
    time: str | None = Field(default=None, description=TIME)

    def seen(self, schema: Schema, or_latest: bool = False) -> dict[str, Value] | None:
        with about("context"):
            context = schema.context(self.context, "context", or_latest=or_latest)
            schema.setup.checked_context(context)
        return context


class Status(_InContext):
    """What is left out of the context is as in the latest trial."""

    delta: Delta = 0.05
    trials: int = Field(default=10, ge=1, le=MAX_PULLS, description="The further trials that the advice is about.")
    tolerance: float | None = Field(default=None, ge=0, description="A difference that is too small to matter.")

    def answer(self, schema: Schema) -> bytes:
        needs_context = self.context or schema.bandit.overview().told
        context = self.seen(schema, or_latest=True) if needs_context else None
        return as_json(
            status_of(schema, self.delta, context, moment(self.time), trials=self.trials, tolerance=self.tolerance)
        )


class Allocation(_InContext):
    """For a study that has a list of arms."""

    floor: float = Field(default=0.0, ge=0, le=1, description="The least share of each arm.")

    def answer(self, schema: Schema) -> bytes:
        context = self.seen(schema)
        with about("floor") if self.floor and schema.space.rows is not None else about(None, HTTPStatus.CONFLICT):
            shares = schema.bandit.allocation(floor=self.floor, context=context, time=moment(self.time))
        return as_json({"arms": records_of_shares(schema.bandit, shares)})


class Predict(Body):
    """Where to estimate the mean reward."""

    points: Annotated[list[Values], _POINTS] | Annotated[list[Index], _POINTS] | None = Field(
        default=None, description="Parameters, or arms' indices; by default every arm."
    )
    metric: str | None = Field(default=None, description="One metric, in place of the objective.")
    delta: Delta = 0.05
    context: Values | None = None
    time: Time | None = Field(default=None, description=TIME)

    def answer(self, schema: Schema) -> bytes:
        setup = schema.setup
        with about("context"):
            setup.checked_context(self.context)
        is_metric_good = self.metric in setup.models or (self.metric is None and len(setup.objective) <= 1)
        with about("points" if is_metric_good else "metric"):
            band = schema.bandit.predict(
                self.points, delta=self.delta, context=self.context, time=moment(self.time), metric=self.metric
            )
        return as_json(record_of_prediction(band))


class Trials(Query):
    """In order of id. A trial whose window is open is pending, and any reward is in its note `early_reward`."""

    start: int = Field(default=0, ge=0, description="The first id to consider: 0, and then each reply's `next`.")
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)
    state: State | None = Field(default=None, description="Only the trials that are in this state.")

    def answer(self, schema: Schema) -> bytes:
        trials = schema.bandit.trials
        shown = (as_exported(trials[id]) for id in range(self.start, len(trials)))
        wanted = (trial for trial in shown if self.state in (None, trial.state))
        page = [record_of(trial, explain=True) for trial in islice(wanted, self.limit)]
        following = next(wanted, None)
        return as_json({"trials": page, "next": following and following.id, "total": len(trials)})


class Export(Query):
    """As `kernelbandits export` writes it."""

    format: Literal[TableFormat, "json"] = "csv"
    explain: bool = Field(default=False, description="Add each trial's forecast, and why it was chosen.")

    def answer(self, schema: Schema) -> bytes:
        trials = schema.bandit.trials
        if self.format == "json":
            return as_json([record_of(as_exported(trial), self.explain) for trial in trials])
        return file_of(schema, export_of(schema, trials, self.explain), self.format)


def file_of(schema: Schema, rows: Rows, format: TableFormat) -> bytes:
    with tempfile.TemporaryDirectory() as folder, about("format", HTTPStatus.CONFLICT):
        path = Path(folder, f"trials.{format}")
        write_table(path, *spread(*rows, schema.vectors))
        return path.read_bytes()
