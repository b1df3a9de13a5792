"""The kinds of value that requests hold. Whether one suits a study is for the library to say."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from kernelbandits._checks import MAX_KEY
from kernelbandits.io.sheets.values import time_from
from kernelbandits.server.refusal import about
from kernelbandits.spaces.vectors import MAX_VECTOR
from kernelbandits.study.bandit import MAX_BATCH
from kernelbandits.study.clock import time_of
from kernelbandits.study.measurement import MAX_ERROR, MAX_PULLS, MAX_TEXT


def _as_whole(value: Any) -> Any:
    """R and MATLAB write 3 as 3.0."""
    return int(value) if type(value) is float and value.is_integer() else value


Whole = BeforeValidator(_as_whole)

Index = Annotated[int, Field(ge=0), Whole]
BatchSize = Annotated[int, Field(ge=1, le=MAX_BATCH), Whole]
Pulls = Annotated[int, Field(ge=1, le=MAX_PULLS), Whole]
Error = Annotated[float, Field(ge=0, le=MAX_ERROR)]
Label = Annotated[str, Field(max_length=MAX_TEXT)] | int | float
Numbers = Annotated[list[float | None], Field(max_length=MAX_VECTOR, fail_fast=True)]
Values = dict[str, str | int | float | bool | Numbers | None]
BoundText = Annotated[
    str,
    Field(
        pattern=r"^ *(>=?|<=?|≥|≤) *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *$",
        description="A result that is known only as a bound, such as `>60` or `<0.1`.",
    ),
]
Time = float | str
Key = Annotated[str, Field(min_length=1, max_length=MAX_KEY)]
Delta = Annotated[float, Field(gt=0, lt=1, description="The chance allowed for an interval or the gap to be wrong.")]

TIME = "For drift and expiry: a number; or an ISO date or `now`, which count in days."


class Body(BaseModel):
    """Text is not taken for a number, and a misspelt field is not passed over."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


def moment(time: Time | None) -> float | None:
    if time is None:
        return None
    with about("time"):
        return time_from(time, "time") if isinstance(time, str) else time_of(time)
