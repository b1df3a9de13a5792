"""How much of `run --budget` is left."""

import datetime
from collections.abc import Collection, Mapping
from statistics import fmean

from kernelbandits import Trial
from kernelbandits._checks import positive
from kernelbandits.cli.program import DURATION
from kernelbandits.cli.timing import Timing, cost_name, seconds_in
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import window_from
from kernelbandits.study.running import why_endless

_FINISHED = ("told", "failed", "retracted")


class Budget:
    """It is in the units of the study's cost; or with no cost, in seconds of the programs' durations.

    Results that nobody asked for cost nothing. With `more`, neither do the trials of other runs.
    """

    def __init__(self, schema: Schema, text: str, timing: Timing, *, more: bool) -> None:
        self._schema, self._timing, self._more = schema, timing, more
        self._cost = schema.setup.goal.cost
        self.total = positive("--budget", self._amount(text))
        self._costs: dict[int, float] = {}  # of the finished trials that count
        self._unfinished: set[int] = set()  # the others that will count
        self._seen = 0  # the number of trials that have been sorted into those

    def _amount(self, text: str) -> float:
        amount = window_from(text, "--budget")
        if not isinstance(amount, datetime.timedelta):
            return float(amount)
        names = [*self._cost.metrics, *self._cost.names] if self._cost else []
        units = [seconds_in(self._schema, self._schema.rewards.get(name, name)) for name in names]
        unit = units[0] if cost_name(self._schema) else 1.0 if set(units) <= {1.0} else None
        if unit is None:
            raise ValueError(f"--budget: the cost, {self._schema.setup.cost}, has no clear unit of time; give a number")
        return amount.total_seconds() / unit

    def in_words(self, amount: float) -> str:
        return f"{amount:.4g} of the budget of {self.total:g}{'' if self._cost else ' s'}"

    def count(self, trial: Trial) -> None:
        """One that this run plays."""
        self._unfinished.add(trial.id)

    def spent(self, running: Mapping[int, float], busy: Collection[int] = ()) -> float:
        """A trial under way counts with what it is expected to cost.

        Args:
            running: The seconds for which this run's programs have been running, by their trials' ids.
            busy: The ids of all the trials under way.
        """
        trials = self._schema.bandit.trials
        if not self._more:
            self._unfinished.update(trial.id for trial in trials[self._seen :] if trial.reason is not None)
            self._seen = len(trials)
        for id in [id for id in self._unfinished if trials[id].state in _FINISHED]:
            self._unfinished.remove(id)
            self._costs[id] = self._cost_of(trials[id])
        under_way = self._unfinished.intersection([*busy, *running])
        if self._cost:
            expected = sum(self._schema.bandit.cost_of(trials[id]) for id in under_way)
        else:
            usual = fmean([cost for cost in self._costs.values() if cost] or [0.0])
            expected = sum(max(usual, running.get(id, 0.0)) for id in under_way)
        return sum(self._costs.values()) + expected

    def _cost_of(self, trial: Trial) -> float:
        """A failure has no metrics, but where the cost is the duration, its own is known."""
        noted = trial.notes.get(DURATION)
        seconds = float(noted) if isinstance(noted, int | float) else 0.0
        if not self._cost:
            return seconds
        return (trial.state == "failed" and self._timing.as_cost(seconds)) or self._schema.bandit.cost_of(trial)

    def check_spends(self, told: int) -> None:
        """Refuse to go on for ever, after this run has `told` so many results."""
        paid = min(sum(map(bool, self._costs.values())), told)
        if self._cost and (endless := why_endless(told - paid, told)):
            raise ValueError(
                f"{endless}. Let the program print what the cost, {self._schema.setup.cost}, needs; "
                "or if that is its duration, name it with --duration."
            )
