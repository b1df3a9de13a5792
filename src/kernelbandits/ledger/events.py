"""All that can happen to a study. Events hold the user's values and signs, and only what JSON can store.

A field that is added later needs a default, which is what the events already stored then mean.
"""

from typing import NamedTuple, TypeAlias

from kernelbandits.spaces import Value

Where: TypeAlias = int | list[Value]
"""An arm's number, or the values of the parameters."""

REWARD = "reward"  # the metric of a study that names none


class Ask(NamedTuple):
    """A trial begins. `forecast` is the mean and the standard deviation of its signed reward, to watch for jumps."""

    point: Where
    context: list[Value] | None = None
    time: float | None = None
    forecast: list[float] | None = None


class Tell(NamedTuple):
    """A trial's result comes in. `point` is the one really used, if not the one asked."""

    trial: int
    reward: float
    point: Where | None = None
    weight: float = 1.0
    metric: str = REWARD


class Observe(NamedTuple):
    """A result that nobody asked for comes in, as a new trial."""

    point: Where
    reward: float
    context: list[Value] | None = None
    time: float | None = None
    weight: float = 1.0
    metric: str = REWARD


class Fail(NamedTuple):
    """A trial gave no result."""

    trial: int


class Expire(NamedTuple):
    """Nobody waits for a trial any longer."""

    trial: int


class Fit(NamedTuple):
    """A metric's model was fitted to its first `results`. The `parameters` mean something only in their `family`."""

    results: int
    family: str
    parameters: dict[str, float]
    metric: str = REWARD


class AddArms(NamedTuple):
    """Rows join the list of arms; `table` holds them by column."""

    table: dict[str, list[Value]]


class RetireArms(NamedTuple):
    """These arms are never offered again."""

    arms: list[int]


class Refute(NamedTuple):
    """The results were found to refute the stated model, so its guarantees are withdrawn for good."""

    reason: str


Event: TypeAlias = Ask | Tell | Observe | Fail | Expire | Fit | AddArms | RetireArms | Refute
