"""One bandit, over parameters that always appear together."""

from typing import Any

from optuna.trial import FrozenTrial

from kernelbandits.bandit import Bandit
from kernelbandits.optuna._dimensions import Dimension
from kernelbandits.study import events


class Group:
    """`open` maps the numbers of Optuna's running trials to the ids of the bandit's pending ones."""

    def __init__(self, dimensions: tuple[Dimension, ...], **settings: Any) -> None:
        self.dimensions = {dimension.name: dimension for dimension in dimensions}
        self.bandit = Bandit({dimension.name: dimension.parameter for dimension in dimensions}, **settings)
        self.open: dict[int, int] = {}

    def proposal(self, number: int) -> dict[str, Any]:
        """The codes for this trial, the same however often it is asked."""
        if number not in self.open:
            self.open[number] = self.bandit.ask().id
        return self.bandit.trials[self.open[number]].params

    def _used(self, trial: FrozenTrial) -> dict[str, float] | None:
        """The codes of the values that a trial took. None if it lacks one, or one has no code in today's space."""
        try:
            used = {n: d.encode(trial.params[n], trial.distributions[n]) for n, d in self.dimensions.items()}
            events.point_of(self.bandit._study.history, used, "params", strict=False)
        except (KeyError, TypeError, ValueError):
            return None
        return used

    def _enter(self, used: dict[str, float]) -> int:
        """Make a pending trial at a point that the bandit did not choose."""
        study = self.bandit._study
        study.commit(lambda history: [["ask", events.point_of(history, used, "params", strict=False), None, None]])
        return len(study.history.trials) - 1

    def running(self, trial: FrozenTrial) -> None:
        if trial.number not in self.open and (used := self._used(trial)):
            self.open[trial.number] = self._enter(used)

    def told(self, trial: FrozenTrial, reward: float) -> None:
        id, used = self.open.pop(trial.number, None), self._used(trial)
        if id is not None and used:
            self.bandit.tell(id, reward, params=used)
        elif id is not None:
            self.bandit.expire(id)
        elif used:
            self.bandit._record(lambda history: events.observe(history, used, reward, None, None, strict=False))

    def failed(self, trial: FrozenTrial) -> None:
        """Blame the values really used; if the trial ended before it took them all, those proposed."""
        id, used = self.open.pop(trial.number, None), self._used(trial)
        if id is not None and used and used != self.bandit.trials[id].params:
            self.bandit.expire(id)
            id = None
        if id is not None:
            self.bandit.fail(id)
        elif used:
            self.bandit.fail(self._enter(used))
