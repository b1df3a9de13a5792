"""Keeps bandits in step with one Optuna study. Each finished trial is taken in once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from kernelbandits.optuna._dimensions import Dimension
from kernelbandits.optuna._group import Group
from kernelbandits.optuna._outcomes import Outcome, Outcomes
from kernelbandits.spaces.box import MAX_PARAMETERS

MAX_CHANGES = 3  # of one parameter's range, before it counts as moving


class Mirror:
    """`groups` gives each parameter's group. A study without conditions has one, and `shared` is its whole space."""

    def __init__(self, signs: Sequence[float], seed: int, settings: dict[str, Any]) -> None:
        self.seed = seed
        self.settings = settings
        self._outcomes = Outcomes(signs)
        self.groups: dict[str, Group] = {}
        self.shared: dict[str, BaseDistribution] = {}
        self._finished: dict[int, tuple[FrozenTrial, Outcome]] = {}
        self._branches: set[frozenset[str]] = set()  # the sets of names that results have had
        self._latest: dict[str, BaseDistribution] = {}
        self._changes: Counter[str] = Counter()
        self._stale = False

    def update(self, trials: Sequence[FrozenTrial], number: int) -> None:
        """Take in what has happened, for the sake of trial `number`."""
        news = [trial for trial in trials if trial.number not in self._finished]
        for trial in news:
            if trial.state.is_finished():
                self._take(trial)
        if self._stale:
            self._regroup(number)
        for group in dict.fromkeys(self.groups.values()):
            for trial in news:
                if trial.state == TrialState.RUNNING and trial.number != number:
                    group.running(trial)

    def _take(self, trial: FrozenTrial) -> None:
        metrics = self._outcomes.metrics
        outcome = self._outcomes.of(trial)
        self._finished[trial.number] = trial, outcome
        if self._outcomes.metrics != metrics:  # a new constraint needs new bandits
            self.groups = {}
            self._stale = True
        if outcome is not None:
            self._note_space(trial)
        for group in dict.fromkeys(self.groups.values()):
            self._pass_on(group, trial, outcome)

    def _note_space(self, trial: FrozenTrial) -> None:
        varied = {name: each for name, each in trial.distributions.items() if not each.single()}
        if (branch := frozenset(varied)) not in self._branches:
            self._branches.add(branch)
            self._stale = True
        for name, distribution in varied.items():
            if self._latest.setdefault(name, distribution) != distribution and not self._moves(name):
                self._latest[name], self._stale = distribution, True
                self._changes[name] += 1

    def _moves(self, name: str) -> bool:
        return self._changes[name] > MAX_CHANGES and not isinstance(self._latest[name], CategoricalDistribution)

    def _regroup(self, number: int) -> None:
        """Group the parameters by the branches that they appear in. A group that is unchanged keeps its bandit."""
        together: defaultdict[tuple[bool, ...], list[Dimension]] = defaultdict(list)
        for name in sorted(self._latest):
            dimension = Dimension(name, None if self._moves(name) else self._latest[name])
            together[tuple(name in branch for branch in self._branches)].append(dimension)
        groups: dict[str, Group] = {}
        for members in together.values():
            for start in range(0, len(members), MAX_PARAMETERS):
                dimensions = tuple(members[start : start + MAX_PARAMETERS])
                group = self.groups.get(dimensions[0].name)
                if group is None or tuple(group.dimensions.values()) != dimensions:
                    # The trial's number is in the seed, so that workers with one seed do not search alike.
                    group = Group(
                        dimensions, rng=[self.seed, number, len(groups)], **self.settings, **self._outcomes.goal()
                    )
                    for trial, outcome in self._finished.values():
                        self._pass_on(group, trial, outcome)
                groups |= dict.fromkeys(group.dimensions, group)
        everywhere = together.get((True,) * len(self._branches), [])
        self.shared = {each.name: each.distribution for each in everywhere if each.distribution is not None}
        self.groups, self._stale = groups, False

    def _pass_on(self, group: Group, trial: FrozenTrial, outcome: Outcome) -> None:
        if outcome is None:
            group.failed(trial)
        else:
            group.told(trial, self._outcomes.as_reward(outcome))
