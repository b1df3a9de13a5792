"""What the trials of a study with a cost have cost."""

import math
from typing import NamedTuple

from kernelbandits._censored import side_of
from kernelbandits.spaces.goal import Goal
from kernelbandits.study.bandit import Bandit


class Spent(NamedTuple):
    """The `total` of so many `trials`, of which some told only `bounds`. The `untold` ones are left out."""

    total: float
    trials: int
    bounds: int
    untold: int


def spent(bandit: Bandit, goal: Goal) -> Spent | None:
    """On the trials that have a result or have failed; None if the study has no cost."""
    if goal.cost is None:
        return None
    costs, bounds, untold = [], 0, 0
    for trial in bandit.trials:
        if trial.state not in ("told", "failed"):
            continue
        told = [trial.metrics.get(name) if trial.metrics else trial.reward for name in goal.cost.metrics]
        if None in told:
            untold += 1
        else:
            costs.append(bandit.cost_of(trial))
            bounds += any(map(side_of, told))
    return Spent(math.fsum(costs), len(costs), bounds, untold)
