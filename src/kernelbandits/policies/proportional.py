"""Probability matching: each arm gets the share of the traffic that is its chance to be the best."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.domain.base import Domain
from kernelbandits.inference.allocation import allocation, checked_floor
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.predictive import Predictive
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt, Beliefs
from kernelbandits.spaces.points import Point, Points


@dataclass(frozen=True, slots=True)
class Drawn(Point):
    """A point, with the probability that it had."""

    probability: float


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
        belief = cast(BeliefAt, belief)
        drawn = self._draw(belief.beliefs, belief.together())
        return np.where(belief.points.arms == drawn.arm, 1.0, 0.0)

    def choose(self, beliefs: Beliefs, domain: Domain) -> Point:
        return self._draw(beliefs, domain.shortlist)

    def _draw(self, beliefs: Beliefs, points: Points) -> Drawn:
        chances = shares(beliefs, points, self.floor)
        index = int(beliefs.rng.choice(len(points), p=chances))
        point = points.point(index)
        return Drawn(point.codes, point.arm, chances.item(index))

    @property
    def _needs(self) -> Needs:
        return Needs(listed=True)


def shares(beliefs: Beliefs, arms: Points, floor: float) -> Floats:
    """The `allocation` among some arms in this round."""
    goal = beliefs.estimate.ledger.goal
    parts = beliefs.estimate.parts.items()
    metrics = {name: MetricPosterior.of(part, beliefs.context, beliefs.time) for name, part in parts}
    return allocation(partial(Predictive.at, goal, goal.objectives[0], metrics), goal.sign, arms, floor)
