"""Keeps bandits in step with one Optuna study. Each finished trial is taken in once."""

from collections.abc import Sequence
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from kernelbandits.optuna._group import Group
from kernelbandits.optuna._outcomes import Outcome, Outcomes
from kernelbandits.optuna._structure import Structure


class Mirror:
    """There is one of the `groups`, unless the `structure` finds parameters that cannot share a bandit."""

    def __init__(self, signs: Sequence[float], seed: int, settings: dict[str, Any]) -> None:
        self.seed = seed
        self.settings = settings
        self.structure = Structure()
        self.groups: list[Group] = []
        self._outcomes = Outcomes(signs)
        self._finished: dict[int, tuple[FrozenTrial, Outcome]] = {}
        self._stale = False

    def update(self, trials: Sequence[FrozenTrial], number: int) -> None:
        """Take in what has happened, for the sake of trial `number`."""
        news = [trial for trial in trials if trial.number not in self._finished]
        for trial in news:
            if trial.state.is_finished():
                self._take(trial)
        if self._stale:
            self._regroup(number)
        for group in self.groups:
            for trial in news:
                if trial.state == TrialState.RUNNING and trial.number != number:
                    group.running(trial)

    def _take(self, trial: FrozenTrial) -> None:
        metrics = self._outcomes.metrics
        outcome = self._outcomes.of(trial)
        self._finished[trial.number] = trial, outcome
        if self._outcomes.metrics != metrics:  # a new constraint needs new bandits
            self.groups = []
            self._stale = True
        if outcome is not None:
            self._stale |= self.structure.add(trial)
        for group in self.groups:
            self._pass_on(group, trial, outcome)

    def _regroup(self, number: int) -> None:
        """A bandit whose space is unchanged is kept."""
        groups: list[Group] = []
        for rules in self.structure.spaces():
            group = next((each for each in self.groups if each.rules == rules), None)
            if group is None:
                # The trial's number is in the seed, so that workers with one seed do not search alike.
                group = Group(rules, rng=[self.seed, number, len(groups)], **self.settings, **self._outcomes.goal())
                for trial, outcome in self._finished.values():
                    self._pass_on(group, trial, outcome)
            groups.append(group)
        self.groups, self._stale = groups, False

    def _pass_on(self, group: Group, trial: FrozenTrial, outcome: Outcome) -> None:
        if outcome is None:
            group.failed(trial)
        else:
            group.told(trial, self._outcomes.as_reward(outcome))
