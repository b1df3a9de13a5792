"""A finished trial's values and constraints, as a bandit's metrics."""

import bisect
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

from optuna.trial import FrozenTrial, TrialState

from kernelbandits.gp.model import Model
from kernelbandits.study.metrics import MAX_METRICS

Outcome: TypeAlias = dict[str, float] | None
"""By metric; None for a failure."""


class Outcomes:
    """`signs` has 1 for each objective that is maximised, and −1 for the others. Constraints join as they appear.

    Once a bandit has no room for more metrics, further constraints share the last one. It is the largest of their
    values, which is at most 0 exactly when all of them are.
    """

    def __init__(self, signs: Sequence[float]) -> None:
        self._signs = {f"objective #{place}": sign for place, sign in enumerate(signs)}
        self._constraints: dict[str, str] = {}  # each one's metric, by Optuna's key
        self._completed: defaultdict[str, list[float]] = defaultdict(list)  # finite values, signed and sorted

    @property
    def metrics(self) -> int:
        return min(len(self._signs) + len(self._constraints), MAX_METRICS)

    def goal(self) -> dict[str, Any]:
        """Arguments of `Bandit`. With one metric they are those of a plain reward."""
        first, *_ = self._signs.values()
        goal: dict[str, Any] = {"direction": "maximize" if first > 0 else "minimize"}
        if self.metrics > 1:
            goal["metrics"] = dict.fromkeys(self._signs) | dict.fromkeys(self._constraints.values(), Model())
            goal["objective"] = [f"{'' if sign == first else '-'}`{name}`" for name, sign in self._signs.items()]
            goal["constraints"] = [f"`{name}` <= 0" for name in dict.fromkeys(self._constraints.values())]
        return goal

    def as_reward(self, outcome: dict[str, float]) -> float | dict[str, float]:
        """For a bandit with today's `goal`."""
        return outcome if self.metrics > 1 else next(iter(outcome.values()))

    def of(self, trial: FrozenTrial) -> Outcome:
        """Call it once for each trial, in order."""
        is_pruned = trial.state == TrialState.PRUNED
        has_steps = is_pruned and trial.last_step is not None
        values = [trial.intermediate_values[trial.last_step or 0]] if has_steps else trial.values
        if trial.state == TrialState.FAIL or not values or len(values) != len(self._signs):
            return None
        outcome = {}
        for (name, sign), value in zip(self._signs.items(), values, strict=True):
            if (reward := self._finite(name, sign * value, is_pruned)) is None:
                return None
            outcome[name] = sign * reward
        last = MAX_METRICS - len(self._signs) - 1
        for key, value in trial.constraints.items():
            name = self._constraints.setdefault(key, f"constraint #{min(len(self._constraints), last)}")
            outcome[name] = max(outcome.get(name, -math.inf), self._finite_constraint(name, value))
        return outcome

    def _finite(self, name: str, reward: float, is_pruned: bool) -> float | None:
        """A pruned trial's last value comes from an early step, so it is held within the worse half of the results."""
        completed = self._completed[name]
        if not reward > -math.inf:
            return None
        if is_pruned and completed:
            return min(max(reward, completed[0]), completed[(len(completed) - 1) // 2])
        if reward == math.inf:
            return completed[-1] if completed else None
        if not is_pruned:
            bisect.insort(completed, reward)
        return reward

    def _finite_constraint(self, name: str, value: float) -> float:
        """An infinite one counts as the largest so far, with its own sign."""
        sizes = self._completed[name]
        if math.isinf(value):
            return math.copysign(sizes[-1] if sizes and sizes[-1] else 1.0, value)
        bisect.insort(sizes, abs(value))
        return value
