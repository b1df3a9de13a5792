"""One choice and what came of it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from kernelbandits.ledger.events import ByMetric, Label
from kernelbandits.spaces import Value

State = Literal["pending", "told", "failed", "expired", "retracted"]

DETAILS = {"n": 1, "sem": None, "block": None, "probability": None}  # with the values that say nothing
_SAID = ("id", "arm", "_params", "_context", "time", "state", "reward", "_metrics", "_notes", *DETAILS)


class Forecast(NamedTuple):
    """The `mean` and the standard deviation, `std`, of a result that is yet to come. The latter includes the noise."""

    mean: float
    std: float


class Trial:
    """One choice and what came of it. The bandit keeps it up to date; treat it as read-only.

    Attributes:
        id: 0, 1, 2, … in the order asked or observed.
        arm: The row of `Arms`; None on a box, or off the list.
        state: `"pending"`, `"told"`, `"failed"`, `"expired"` or `"retracted"`.
        reward: As told or last amended; None until then, and once retracted. With `metrics`, the objective at their
            values, if it is one number.
        n: The number of pulls of which the reward is the mean; by metric, if they differ.
        sem: The reward's standard error, or None; with `metrics`, by metric.
        block: The label of its day, plate or the like, or None.
        probability: That with which the policy drew this point; None if it does not say.
        reason: A few words on why it was chosen; None if no ask chose it.
        time: When it was asked.
    """

    __slots__ = (*_SAID, "reason", "_expected", "_point_id", "_is_asked", "_is_timed", "_counted", "_withdrawn")

    def __init__(
        self, id: int, arm: int | None, params: dict[str, Value], context: dict[str, Value] | None, time: float
    ) -> None:
        self.id = id
        self.arm = arm
        self._params = params
        self._context = context
        self.time = time
        self.state: State = "pending"
        self.reward: float | None = None
        self.n: ByMetric[int] = 1
        self.sem: ByMetric[float] | None = None
        self.block: Label | None = None
        self.probability: float | None = None
        self.reason: str | None = None
        self._expected: Sequence[float] | None = None
        self._metrics: dict[str, float] | None = None
        self._notes: dict[str, Label] | None = None
        self._point_id = 0
        self._is_asked = False
        self._is_timed = False  # whether its time was given, and not taken from the study's clock
        self._counted: tuple[str, ...] = ()  # the metrics among whose results it has a place, which it keeps for good
        self._withdrawn: ByMetric[float] | None = None  # what was retracted, to know it again in a table

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, in the order declared."""
        return dict(self._params)

    @property
    def context(self) -> dict[str, Any] | None:
        """The context, if the bandit has one."""
        return None if self._context is None else dict(self._context)

    @property
    def forecast(self) -> Forecast | None:
        """What was expected of its reward, or its first objective, when it was asked; None if nothing was known."""
        return None if self._expected is None else Forecast(*self._expected)

    @property
    def metrics(self) -> dict[str, float] | None:
        """The values told, by name, if the bandit has `metrics`."""
        return None if self._metrics is None else dict(self._metrics)

    @property
    def notes(self) -> dict[str, Any]:
        """What was noted with it, by name."""
        return dict(self._notes or ())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and all(getattr(self, name) == getattr(other, name) for name in _SAID)

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        names = ["id", "params", "arm", "context", "state", "reward", "metrics"]
        names += [name for name, plain in DETAILS.items() if getattr(self, name) != plain]
        names += ["notes"] if self._notes else []
        return f"Trial({', '.join(f'{n}={getattr(self, n)!r}' for n in names if getattr(self, n) is not None)})"


def measure_of(trial: Trial, metric: str) -> tuple[float | None, int, float | None]:
    """A metric's value in a trial, if it has one, with its n and its sem."""
    value = trial.reward if trial._metrics is None else trial._metrics.get(metric)
    n = trial.n.get(metric, 1) if isinstance(trial.n, dict) else trial.n
    sem = trial.sem.get(metric) if isinstance(trial.sem, dict) else trial.sem
    return value, n, sem
