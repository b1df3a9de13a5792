"""One bandit, over parameters that always appear together."""

from typing import Any

from optuna.trial import FrozenTrial

from kernelbandits.optuna._dimensions import Dimension
from kernelbandits.study.bandit import Bandit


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
            self.bandit.record(lambda transaction: transaction.locate(used, outside=True), dry_run=True)
        except (KeyError, TypeError, ValueError):
            return None
        return used

    def running(self, trial: FrozenTrial) -> None:
        if trial.number not in self.open and (used := self._used(trial)):
            self.open[trial.number] = self.bandit.record(lambda transaction: transaction.start(used))

    def told(self, trial: FrozenTrial, reward: float | dict[str, float]) -> None:
        id, used = self.open.pop(trial.number, None), self._used(trial)
        if id is not None and used:
            self.bandit.record(lambda transaction: transaction.tell(id, reward, used), notices="none")
        elif id is not None:
            self.bandit.expire(id)
        elif used:
            self.bandit.record(lambda transaction: transaction.observe(used, reward, outside=True), notices="none")

    def failed(self, trial: FrozenTrial) -> None:
        """Blame the values really used; if the trial ended before it took them all, those proposed."""
        id, used = self.open.pop(trial.number, None), self._used(trial)
        if id is not None and used and used != self.bandit.trials[id].params:
            self.bandit.expire(id)
            id = None
        if id is not None:
            self.bandit.fail(id)
        elif used:
            self.bandit.record(lambda transaction: transaction.observe_failure(used))
