"""One choice and what came of it, as users see it."""

import math
from typing import Any, NamedTuple

from kernelbandits._censored import Reading, on_side, to_json
from kernelbandits._numeric import or_none
from kernelbandits._phrases import abridged
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.study.ledger.measurement import ByMetric, Label, Measurement
from kernelbandits.study.ledger.table import RETRACTED, STATES, TOLD, State, TrialTable

DETAILS = {"n": 1, "sem": None, "block": None, "probability": None, "key": None}  # with the values that say nothing
EARLY = "early_"  # before the name of a reward that was told in a window which is still open
_COMPARED = ("id", "arm", "params", "context", "time", "state", "reward", "metrics", "notes", *DETAILS)
_COPIED = (*_COMPARED[1:], "reason", "forecast", "is_early", "_told")


class Forecast(NamedTuple):
    """The `mean` and the standard deviation, `std`, of a result that is yet to come. The latter includes the noise."""

    mean: float
    std: float


class Trial:
    """One choice and what came of it. It is read-only, and always shows the bandit's latest record of the trial.

    A copy or a pickle of it stays as it was when it was made.

    Attributes:
        id: 0, 1, 2, … in the order asked or observed.
    """

    __slots__ = ("_table", "id")

    def __init__(self, table: TrialTable, id: int) -> None:
        self._table = table
        self.id = id

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, in the order declared."""
        return self._table.params(self.id)

    @property
    def arm(self) -> int | None:
        """The row of `Arms`; None on a box, or off the list."""
        points = self._table.points
        arm = points.actions.arms[points.action_of[self._table.point_ids[self.id]]]
        return arm if points.is_by_arm and arm != NO_ARM else None

    @property
    def context(self) -> dict[str, Any] | None:
        """The context, if the bandit has one."""
        points = self._table.points
        return points.context.params(points.context_of(self._table.point_ids[self.id])) if points.context else None

    @property
    def time(self) -> float:
        """When it was asked."""
        table = self._table
        time = table.times[self.id]
        return int(time) if self.id < table.first_timed and not table.is_timed[self.id] else time

    @property
    def state(self) -> State:
        """`"pending"`, `"told"`, `"failed"`, `"expired"` or `"retracted"`."""
        return STATES[self._table.states[self.id]]

    @property
    def is_early(self) -> bool:
        """Whether it was told its reward while its window is still open, so that the reward does not count yet.

        Leave such trials out of an average, since those that pay nothing are still pending.
        """
        return self._table.states[self.id] == TOLD and not self._table.has_counted(self.id)

    @property
    def reward(self) -> Reading | None:
        """As told or last amended; None until then, and once retracted.

        It may be an `AtLeast` or an `AtMost`. With `metrics`, it is the objective at their values, if that is known.
        """
        table = self._table
        first = table.metrics[0]
        rewards, sides = (table.objectives, table.objective_sides) if table.names else (first.values, first.sides)
        if table.states[self.id] != TOLD or math.isnan(reward := rewards[self.id]):
            return None
        return on_side(sides[self.id], reward)

    @property
    def metrics(self) -> dict[str, Reading] | None:
        """The values told, by name, if the bandit has `metrics`."""
        told = self._told if self._table.names and self._table.states[self.id] != RETRACTED else None
        return told.reward if told else None  # type: ignore[return-value]

    @property
    def n(self) -> ByMetric[int]:
        """The number of pulls of which the reward is the mean; by metric, if they differ."""
        if not self._table.names:
            return self._table.metrics[0].pulls[self.id]
        return told.n if (told := self._told) else 1

    @property
    def sem(self) -> ByMetric[float] | None:
        """The reward's standard error, or None; with `metrics`, by metric."""
        if not self._table.names:
            return or_none(self._table.metrics[0].errors[self.id])
        return told.sem if (told := self._told) else None

    @property
    def block(self) -> Label | None:
        """The label of its day, plate or the like, or None."""
        return self._table.blocks[self.id]

    @property
    def probability(self) -> float | None:
        """That with which the policy drew this point; None if it does not say."""
        return or_none(self._table.probabilities[self.id])

    @property
    def key(self) -> str | None:
        """That of the decision or the request which made it, or None."""
        return self._table.keys[self.id]

    @property
    def reason(self) -> str | None:
        """A few words on why it was chosen; None if no ask chose it."""
        return self._table.reasons[self.id]

    @property
    def forecast(self) -> Forecast | None:
        """What was expected of its reward, or its first objective, when it was asked; None if nothing was known."""
        mean = self._table.forecast_means[self.id]
        return None if math.isnan(mean) else Forecast(mean, self._table.forecast_stds[self.id])

    @property
    def notes(self) -> dict[str, Any]:
        """What was noted with it, by name."""
        return dict(self._table.notes[self.id] or ())

    @property
    def _told(self) -> Measurement | None:
        """Its result, even if that was retracted."""
        measures = self._table.measures(self.id)
        return Measurement.of(self._table.names, measures, self.block) if any(measures) else None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trial) or self.id != other.id:
            return False
        return all(getattr(self, name) == getattr(other, name) for name in _COMPARED)

    def __hash__(self) -> int:
        return self.id

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copy, (self.id, {name: getattr(self, name) for name in _COPIED})

    def __repr__(self) -> str:
        names = ["id", "params", "arm", "context", "state", "reward", "metrics"]
        names += [name for name, plain in DETAILS.items() if getattr(self, name) != plain]
        names += ["notes"] if self.notes else []
        values = abridged({name: getattr(self, name) for name in names})
        return f"Trial({', '.join(f'{name}={value!r}' for name, value in values.items() if value is not None)})"


class _Copy(Trial):
    """A trial apart from its study. Its slots take the place of the properties."""

    __slots__ = _COPIED

    def __init__(self, id: int, values: dict[str, Any]) -> None:
        super().__init__(None, id)  # type: ignore[arg-type]
        for name, value in values.items():
            setattr(self, name, value)


def as_exported(trial: Trial) -> Trial:
    """The trial as tables show it. One that `is_early` is pending like the rest of its window, with its reward noted.

    Shown as told, the clicks of an open window would inflate any estimate that is made from the table.
    """
    if not trial.is_early:
        return trial
    told: dict[str, Any] = trial.metrics or {"reward": trial.reward}
    early = {EARLY + name: to_json(value) for name, value in told.items()}
    blank = {"state": "pending", "reward": None, "metrics": None, "n": 1, "sem": None, "block": None, "_told": None}
    return _Copy(trial.id, {name: getattr(trial, name) for name in _COPIED} | blank | {"notes": trial.notes | early})


def trial_at(table: TrialTable, id: int) -> Trial:
    """The one object that shows a row."""
    trial: Trial | None = table.shown[id]
    if trial is None:
        trial = table.shown[id] = Trial(table, id)
    return trial
