"""One bandit, over some of a study's parameters or, as is usual, all of them."""

import math
from contextlib import suppress
from typing import Any

from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import FrozenTrial

from kernelbandits import ArmsExhausted
from kernelbandits.optuna._rules import is_quotable
from kernelbandits.optuna._structure import Rules
from kernelbandits.study.bandit import Bandit


class Group:
    """`open` maps the numbers of Optuna's running trials to the ids of the bandit's pending ones."""

    def __init__(self, rules: Rules, **settings: Any) -> None:
        self.rules = rules
        space = {each.key: each.parameter.under(rule.text if rule else None) for each, rule in rules.items()}
        self.bandit = Bandit(space, **settings)
        self.open: dict[int, int] = {}
        parents = dict.fromkeys(rule.parent for rule in rules.values() if rule)
        counts = (each for each in parents if isinstance(each.distribution, IntDistribution))
        self._ends = [(each, end) for each in counts for end in each.parameter.ends().tolist()]

    def value(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> list[Any]:
        """The one that the bandit proposes for a parameter of a running trial, in a list; or none.

        A trial may have left the proposed branch, as when some of its values were fixed. The rest are then chosen anew.
        """
        dimension = next((each for each in self.rules if each.stands_for(name, distribution)), None)
        if dimension is None:
            return []
        if trial.number not in self.open:
            self._ask(trial.number, self._untried_end())
        rule = self.rules[dimension]
        if dimension.key not in self._proposal(trial) and rule and rule.holds(rule.parent.code_in(trial)):
            self.bandit.expire(self.open.pop(trial.number))
            self._ask(trial.number, self._taken(trial))
        code = self._proposal(trial).get(dimension.key)
        return [] if code is None else [dimension.decode(code, distribution)]

    def _untried_end(self) -> dict[str, float]:
        """The codes that lead to an end of an integer that decides on other parameters, if one has not been tried.

        More parameters may appear there, of which the bandit can know nothing. It tries every category by itself.
        """
        while self._ends:
            dimension, end = self._ends.pop()
            points = [trial.params for trial in self.bandit.trials if dimension.key in trial.params]
            if points and all(point[dimension.key] != end for point in points):
                fixed = {dimension.key: end}
                while rule := self.rules[dimension]:
                    dimension = rule.parent
                    fixed[dimension.key] = points[-1][dimension.key]
                return fixed
        return {}

    def _proposal(self, trial: FrozenTrial) -> dict[str, Any]:
        return self.bandit.trials[self.open[trial.number]].params

    def _ask(self, number: int, fixed: dict[str, float]) -> None:
        """Among the points that have the `fixed` codes, if any is on offer."""
        if equalities := [f"`{key}` == {code!r}" for key, code in fixed.items() if is_quotable(key)]:
            usual = list(self.bandit.overview().setup.constraints)
            try:
                with suppress(ArmsExhausted, ValueError):
                    self.bandit.update(constraints=usual + equalities)
                    self.open[number] = self.bandit.ask().id
                    return
            finally:
                self.bandit.update(constraints=usual)
        self.open[number] = self.bandit.ask().id

    def _taken(self, trial: FrozenTrial) -> dict[str, float]:
        return {each.key: code for each in self.rules if not math.isnan(code := each.code_in(trial))}

    def _used(self, trial: FrozenTrial) -> dict[str, float] | None:
        """The codes of the values that a trial took. None if it lacks one, or one has no code in today's space."""
        used = self._taken(trial)
        try:
            self.bandit.record(lambda transaction: transaction.locate(used, outside=True), dry_run=True)
        except (TypeError, ValueError):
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
