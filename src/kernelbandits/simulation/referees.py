"""The environment's side of a run that is played by ask and tell: it pays each pull, and keeps the score."""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._randomness import Stream, generator
from kernelbandits.simulation.contenders import Context, Pull, Reward
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.goal_truth import GoalTruth
from kernelbandits.simulation.truth import Truth
from kernelbandits.spaces.goal import Goal
from kernelbandits.study.ledger.trial import Trial


class Verdict(NamedTuple):
    """On a recommendation."""

    simple_regret: float
    is_feasible: bool = True


class Referee:
    """For one reward. The arrays are those of a `Run`, and `t` is the index of a round."""

    metrics: dict[str, Floats] | None = None
    violations: Bools | None = None

    def __init__(self, environment: Environment, seed: int, rounds: int) -> None:
        self.rewards, self.regret = np.empty(rounds), np.empty(rounds)
        self._environment = environment
        self._errors = environment._errors(generator(seed, Stream.NOISE), rounds)
        self._truth = Truth(environment)

    def pay(self, pull: Pull | Trial, arm: int, t: int, context: Context) -> None:
        mean, self.regret[t] = self._truth.mean_and_regret(pull, t, context)
        self.rewards[t] = self._environment._reward(mean, arm, self._errors.item(t))

    def result(self, t: int) -> Reward:
        return self.rewards.item(t)

    def judge(self, pull: Pull | None, t: int, context: Context) -> Verdict:
        assert pull is not None
        return Verdict(self._truth.mean_and_regret(pull, t, context)[1])


class GoalReferee:
    """As `Referee`, under an objective and constraints. Each metric has noise of its own."""

    def __init__(self, environment: Environment, goal: Goal, seed: int, rounds: int) -> None:
        self.rewards, self.regret = np.empty(rounds), np.empty(rounds)
        self._results = {name: np.empty(rounds) for name in goal.metrics}
        self._is_broken = np.empty(rounds, dtype=bool)
        self.metrics = self._results if goal.named else None
        self.violations = self._is_broken if goal.constraints else None
        self._truth = GoalTruth(environment, goal)
        places = {name: place for place, name in enumerate(environment._metrics)}
        self._errors = {
            name: each._errors(generator(seed, Stream.NOISE, places.get(name, 0)), rounds)
            for name, each in self._truth.metrics.items()
        }

    def pay(self, pull: Pull | Trial, arm: int, t: int, context: Context) -> None:
        worth, self.regret[t] = self._truth.of(pull, t, context)
        self._is_broken[t] = not worth.is_feasible.item()
        results: dict[str, Any] = {}
        for name, each in self._truth.metrics.items():
            results[name] = each._reward(worth.values[name].item(), arm, self._errors[name].item(t))
            self._results[name][t] = results[name]
        reward = np.asarray(self._truth.goal.objectives[0].value(worth.values | results)).item()
        self.rewards[t] = reward if np.isfinite(reward) else np.nan

    def result(self, t: int) -> Reward:
        results = {name: values.item(t) for name, values in self._results.items()}
        return results if self.metrics else results.popitem()[1]

    def judge(self, pull: Pull | None, t: int, context: Context) -> Verdict:
        """To name no point, or one that breaks a constraint, costs at least as much as to name any feasible one."""
        if pull is not None:
            worth, regret = self._truth.of(pull, t, context)
            if worth.is_feasible.item():
                return Verdict(regret)
        return Verdict(self._truth.span(t, context), is_feasible=False)
