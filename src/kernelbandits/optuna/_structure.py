"""The shape of a study's space, inferred from its results: the dimensions, their conditions, and their bandits."""

from collections import Counter, defaultdict
from typing import TypeAlias

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from kernelbandits._numeric import Bools, Floats
from kernelbandits.optuna._dimensions import Dimension
from kernelbandits.optuna._rules import Rule, rule_on
from kernelbandits.spaces.box import MAX_PARAMETERS

MAX_CHANGES = 3  # of one parameter's range, before it counts as moving

Rules: TypeAlias = dict[Dimension, Rule | None]


class Structure:
    """A parameter has one dimension, or one for each of its ranges if a category decides among those.

    Attributes:
        shared: The parameters that every result has had, with one range that does not move.
    """

    def __init__(self) -> None:
        self.shared: dict[str, BaseDistribution] = {}
        self._trials: list[FrozenTrial] = []
        self._branches: set[frozenset[str]] = set()  # the sets of names that results have had
        self._latest: dict[str, BaseDistribution] = {}
        self._changes: Counter[str] = Counter()
        self._rules: Rules = {}

    def add(self, trial: FrozenTrial) -> bool:
        """Take in a result, and say whether the last `spaces` may no longer suit."""
        self._trials.append(trial)
        varied = {name: each for name, each in trial.distributions.items() if not each.single()}
        is_news = frozenset(varied) not in self._branches
        self._branches.add(frozenset(varied))
        for name, distribution in varied.items():
            if self._latest.setdefault(name, distribution) != distribution and not self._moves(name):
                self._latest[name], is_news = distribution, True
                self._changes[name] += 1
        is_covered = varied.keys() == {each.name for each in self._rules if each.is_in(trial)}
        return (
            is_news
            or not is_covered
            or not all(
                rule.is_borne_out(rule.parent.code_in(trial), each.is_in(trial))
                for each, rule in self._rules.items()
                if rule
            )
        )

    def spaces(self) -> list[Rules]:
        """That of each bandit, in order of name. A dimension goes with its parent.

        Those that have no rule, or find their parent's bandit full, go with the others that are in the same trials.
        """
        self._rules = self._inferred()
        presence = {each: self._presence(each) for each in self._rules}
        together: defaultdict[bytes, list[Rules]] = defaultdict(lambda: [{}])
        homes: dict[Dimension, Rules] = {}
        for dimension in sorted(presence, key=lambda each: -presence[each].sum()):  # so that parents come first
            rule = self._rules[dimension]
            if rule and len(homes[rule.parent]) < MAX_PARAMETERS:
                homes[dimension] = homes[rule.parent]
            else:
                alike, rule = together[presence[dimension].tobytes()], None
                alike += [{}] if len(alike[-1]) == MAX_PARAMETERS else []
                homes[dimension] = alike[-1]
            homes[dimension][dimension] = rule
        self.shared = {each.name: each.distribution for each in presence if each.distribution and presence[each].all()}
        return [dict(sorted(s.items(), key=lambda item: item[0].key)) for alike in together.values() for s in alike]

    def _moves(self, name: str) -> bool:
        return self._changes[name] > MAX_CHANGES and not isinstance(self._latest[name], CategoricalDistribution)

    def _presence(self, dimension: Dimension) -> Bools:
        return np.array(list(map(dimension.is_in, self._trials)))

    def _inferred(self) -> Rules:
        whole = [Dimension(name, None if self._moves(name) else self._latest[name]) for name in sorted(self._latest)]
        codes = {each: np.array(list(map(each.code_in, self._trials))) for each in whole}
        categories = {each: codes[each] for each in whole if isinstance(each.distribution, CategoricalDistribution)}
        by_branch = {each: self._by_branch(each.name, categories) for each in whole if self._changes[each.name]}
        parents = {each: codes[each] for each in whole if not by_branch.get(each)}
        rules: Rules = {}
        for each in whole:
            rules |= by_branch.get(each) or {each: self._rule_for(each, parents)}
        return rules

    def _by_branch(self, name: str, categories: dict[Dimension, Floats]) -> Rules:
        """A dimension for each range of a number; none unless the categories explain them all."""
        ranges = dict.fromkeys(trial.distributions[name] for trial in self._trials if name in trial.distributions)
        rules: Rules = {}
        for branch, distribution in enumerate((each for each in ranges if not each.single()), 1):
            dimension = Dimension(name, distribution, branch)
            if isinstance(distribution, CategoricalDistribution) or not (rule := self._rule_for(dimension, categories)):
                return {}
            rules[dimension] = rule
        return rules

    def _rule_for(self, dimension: Dimension, parents: dict[Dimension, Floats]) -> Rule | None:
        """On its last parent, while that will do. Otherwise one that was suggested before it, and lately, is best."""
        is_present, last = self._presence(dimension), self._rules.get(dimension)
        if is_present.all():
            return None
        if last and last.parent in parents and (rule := rule_on(last.parent, parents[last.parent], is_present)):
            return rule
        order = list(self._trials[int(is_present.argmax())].params)

        def doubt(rule: Rule) -> tuple[bool, int, int]:
            lead = order.index(dimension.name) - order.index(rule.parent.name)
            return lead < 0, rule.doubt, abs(lead)

        found = filter(None, (rule_on(parent, codes, is_present) for parent, codes in parents.items()))
        return min(found, key=doubt, default=None)
