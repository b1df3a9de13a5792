"""Probability matching: each arm gets the share of the traffic that is its chance to be the best."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.inference.allocation import allocation, checked_floor
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.predictive import Predictive
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Points


@dataclass(frozen=True)
class Proportional(Policy):
    """Draw each arm by its share in `Bandit.allocation(floor=floor)`, and log that as the trial's `probability`.

    Args:
        floor: The least probability of each arm on offer.
    """

    floor: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "floor", checked_floor(self.floor))

    def score(self, belief: Belief) -> Floats:
        return np.where(np.arange(len(belief.mean)) == belief.inputs, 1.0, 0.0)

    def _inputs(self, round: Round, belief: Belief, points: Points, is_nearby: bool) -> int:
        """The position of the candidate that is drawn."""
        probabilities = shares(round, points, self.floor)
        drawn = int(round.rng.choice(len(points), p=probabilities))
        round.probability = probabilities.item(drawn)
        return drawn

    @property
    def _needs(self) -> Needs:
        return Needs(listed=True)


def shares(round: Round, arms: Points, floor: float) -> Floats:
    """The `allocation` among some arms in this round."""
    objective = round.objective
    metrics = {name: MetricPosterior.of(part, round.context, round.time) for name, part in objective.parts.items()}
    return allocation(
        partial(Predictive.at, objective.goal, objective.expression, metrics), objective.goal.sign, arms, floor
    )
