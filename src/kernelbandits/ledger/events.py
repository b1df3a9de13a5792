"""All that can happen to a study. Events hold the user's values and signs, and only what JSON can store.

A field that is added later needs a default, which is what the events already stored then mean.
An event is never changed; the classes are not frozen only because that would double the cost of making one.
"""

from dataclasses import dataclass
from typing import TypeAlias

from kernelbandits.spaces import Value

Where: TypeAlias = int | list[Value]
"""An arm's number, or the values of the parameters."""

REWARD = "reward"  # the metric of a study that names none


@dataclass(slots=True)
class Ask:
    """A trial begins. `forecast` is the mean and the standard deviation of its signed reward, to watch for jumps."""

    point: Where
    context: list[Value] | None = None
    time: float | None = None
    forecast: list[float] | None = None


@dataclass(slots=True)
class Tell:
    """A trial's result comes in. `point` is the one really used, if not the one asked."""

    trial: int
    reward: float
    point: Where | None = None
    weight: float = 1.0
    metric: str = REWARD


@dataclass(slots=True)
class Observe:
    """A result that nobody asked for comes in, as a new trial."""

    point: Where
    reward: float
    context: list[Value] | None = None
    time: float | None = None
    weight: float = 1.0
    metric: str = REWARD


@dataclass(slots=True)
class Fail:
    """A trial gave no result."""

    trial: int


@dataclass(slots=True)
class Expire:
    """Nobody waits for a trial any longer."""

    trial: int


@dataclass(slots=True)
class Fit:
    """A metric's model was fitted to its first `results`. The `parameters` mean something only in their `family`."""

    results: int
    family: str
    parameters: dict[str, float]
    metric: str = REWARD


@dataclass(slots=True)
class AddArms:
    """Rows join the list of arms; `table` holds them by column."""

    table: dict[str, list[Value]]


@dataclass(slots=True)
class RetireArms:
    """These arms are never offered again."""

    arms: list[int]


@dataclass(slots=True)
class Refute:
    """The results were found to refute the stated model, so its guarantees are withdrawn for good."""

    reason: str


Event: TypeAlias = Ask | Tell | Observe | Fail | Expire | Fit | AddArms | RetireArms | Refute
