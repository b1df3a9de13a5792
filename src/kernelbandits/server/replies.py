"""What replies hold. The classes only describe them, for the OpenAPI document; `sheets` makes them."""

import json
from typing import Any, Literal

from pydantic import BaseModel, Field

from kernelbandits.server.fields import BoundText, Label, Values
from kernelbandits.study.trials import State

Number = float | None  # null stands for one that is not finite

_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))


def as_json(data: Any) -> bytes:
    """JSON has no infinity, so that becomes null."""
    try:
        return _ENCODER.encode(data).encode()
    except ValueError:
        return as_json(json.loads(json.dumps(data), parse_constant=lambda _: None))


class Problem(BaseModel):
    """Why a request was not carried out."""

    detail: str
    field: str | None = Field(description="The field, parameter or header that is at fault, if one is.")


class Forecast(BaseModel):
    """What was expected of a result when its trial was asked. `std` includes the noise."""

    mean: Number
    std: Number


class Trial(BaseModel):
    """One choice and what came of it."""

    id: int
    params: Values = Field(description="Without those that are inactive.")
    arm: int | None
    context: Values | None
    state: State
    reward: Number | BoundText
    time: float
    n: int | dict[str, int] = 1
    sem: float | dict[str, float] | None = None
    block: Label | None = None
    probability: float | None = None
    key: str | None = None
    metrics: dict[str, float | BoundText] | None = None
    notes: dict[str, Label] | None = None
    forecast: Forecast | None = None
    reason: str | None = None


class Asked(BaseModel):
    """The trials to run."""

    trials: list[Trial]
    recorded: bool = Field(description="False if an earlier request with this key made them.")


class Recorded(BaseModel):
    """A trial, as it now is on disk."""

    trial: Trial
    recorded: bool = Field(description="False if the study already had this.")


class Logged(BaseModel):
    """The number of a log's rows that had each effect. All of it is on disk."""

    told: int = Field(description="New results.")
    failed: int
    amended: int
    awaited: int = Field(description="New decisions that await their rewards.")
    joined: int = Field(description="New decisions whose rewards are in other rows.")
    expired: int = Field(description="New decisions whose windows have closed without a reward.")
    duplicate: int = Field(description="Rows that the study already had.")
    skipped: int = Field(description="Rewards whose keys no decision has.")
    unknown: list[str] = Field(description="The keys of those rewards.")
    notes: list[str] = Field(description="The columns that were only kept as notes.")


class EarlierStudy(BaseModel):
    """A study or a table from which the model of one metric learns."""

    name: str
    metric: str
    pulls: int = Field(description="The count of its results, each with its n.")


class Learned(BaseModel):
    """What a table added. It is on disk."""

    learned: list[EarlierStudy] = Field(description="Empty if the study had learned from these results already.")
    inputs: list[str] = Field(description="Those of the study's that the table has.")
    ignored: list[str] = Field(description="The columns that were not read.")


class Page(BaseModel):
    """Some of the trials."""

    trials: list[Trial]
    next: int | None = Field(description="The `start` of the next page; null on the last.")
    total: int = Field(description="The count of all the study's trials, in any state.")


class Estimate(BaseModel):
    """The mean reward of a choice, with its interval."""

    params: Values
    mean: Number
    lower: Number
    upper: Number


class Point(Estimate):
    """With the standard deviation of the estimate."""

    std: Number


class Prediction(BaseModel):
    """`reason` says why the intervals are not `guaranteed`."""

    points: list[Point]
    guaranteed: bool
    reason: str | None


class Best(Estimate):
    """The best choice, or one on the front."""

    arm: int | None
    guaranteed: bool
    reason: str | None
    metrics: dict[str, Number] | None
    objectives: dict[str, list[Number]] | None = Field(description="Each one's mean, lower end and upper end.")
    probability: float | None = Field(description="The chance that it meets all constraints.")


class Lift(Estimate):
    """The best choice's mean reward less the baseline's."""

    over: Values
    probability: float = Field(description="The chance that the difference is positive.")
    relative: Number = Field(description="As a share of the baseline's mean reward, unless that may be 0.")
    relative_lower: Number
    relative_upper: Number
    guaranteed: bool
    reason: str | None


class Diagnosis(BaseModel):
    """Whether to trust the model."""

    verdict: str
    trusted: bool
    coverage: Number
    explained: Number
    noise: Number
    suspects: list[int]
    importance: dict[str, Number]
    findings: list[str]
    metrics: "dict[str, Diagnosis] | None" = None


class Advice(BaseModel):
    """Whether to go on."""

    stop: bool
    gain: Number = Field(description="What so many more `trials` are expected to gain; null while that is unknown.")
    text: str
    trials: int
    tolerance: Number
    probability: float = Field(description="The chance that another choice is better by over the tolerance.")


class Standing(BaseModel):
    """As `kernelbandits status --json` prints it."""

    told: int
    pending: int
    failed: int
    expired: int
    retracted: int
    held: int = Field(description="The results whose windows are still open.")
    pending_ids: list[int]
    reward: str = Field(description="Its name, or the objective.")
    direction: Literal["maximize", "minimize"]
    constraints: list[str]
    cost: str | None = Field(description="What a trial costs, if asks weigh that.")
    earlier: list[EarlierStudy]
    context: Values | None
    delta: float
    best: Best | None
    best_was_run: bool | None
    best_run: Estimate | None = Field(description="The best choice that has been run, if `best` has not.")
    front: list[Best] | None
    lift: Lift | None
    gap: Number = Field(description="How much better than `best` another choice may be.")
    guaranteed: bool
    reason: str | None = Field(description="Why there is no guarantee, or no best choice.")
    diagnosis: Diagnosis
    latest_reason: str | None
    advice: Advice | None


class Share(BaseModel):
    """An arm's part of the traffic."""

    arm: int
    params: Values
    share: float


class Shares(BaseModel):
    """Of the arms that are not retired."""

    arms: list[Share]


class Health(BaseModel):
    """The study can be written to."""

    status: Literal["ok"]
