"""Probability matching: each arm gets the share of the traffic that is its chance to be the best."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import cast

import numpy as np

from kernelbandits._checks import positive
from kernelbandits._numeric import Floats
from kernelbandits._randomness import Stream, generator
from kernelbandits.domain.base import Domain
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt, Beliefs
from kernelbandits.posterior.base import View, deviation_from
from kernelbandits.posterior.draws import MAX_CONTENDERS, MAX_FACTORS, factorised, rivals_of
from kernelbandits.spaces.points import Point, Points
from kernelbandits.surrogate.estimate import Estimate

DRAWS = 4096  # which give a share to within 0.008
SHARES_INDEX = 2**43  # in the stream of draws, beyond any that a posterior uses
ROUNDING = 1e-9  # by which floors that are meant to add up to 1 may exceed it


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
        chances = shares(beliefs.estimate, points, beliefs.context, beliefs.time, self.floor)
        index = int(beliefs.rng.choice(len(points), p=chances))
        point = points.point(index)
        return Drawn(point.codes, point.arm, chances.item(index))

    @property
    def _needs(self) -> Needs:
        return Needs(listed=True)


def checked_floor(floor: object, arms: int = 1) -> float:
    least = positive("floor", floor, or_zero=True)
    if least * arms > 1 + ROUNDING:
        among = f" among {arms:,} arms" if arms > 1 else ""
        raise ValueError(f"floor is the least share of each arm, so{among} it is at most {1 / arms:.6g}; got {floor!r}")
    return least


def shares(estimate: Estimate, points: Points, context: tuple[float, ...], time: float, floor: float) -> Floats:
    """Each point gets the floor, and of the rest its chance to be the best. Before any result, all are even.

    Trials under way do not count, as the draws spread a batch by themselves.
    """
    floor = checked_floor(floor, len(points))
    if not estimate.done and estimate.fitted.model.mean is None:
        return np.full(len(points), 1 / len(points))
    view_at = partial(estimate.posterior.as_of(time).at, context=context)
    return floor + max(1 - floor * len(points), 0.0) * _chances(view_at, points, estimate.use.seed)


def _chances(view_at: Callable[[Points], View], points: Points, seed: int) -> Floats:
    whole = view_at(points)
    leader = int(whole.mean.argmax())
    contenders = np.r_[leader, rivals_of(whole.mean, leader, deviation_from(whole, leader))[:MAX_CONTENDERS]]
    view = view_at(points.take(contenders))
    factors, rest = factorised(view)
    shared, own = _normals(seed, len(contenders))
    draws = view.mean + shared[:, : len(factors)] @ factors
    if len(factors) < len(contenders):
        draws += rest * own
    return np.bincount(contenders[draws.argmax(axis=1)], minlength=len(points)) / DRAWS


@lru_cache(maxsize=2)
def _normals(seed: int, width: int) -> tuple[Floats, Floats]:
    """The same in every round, so that the shares published are those drawn from."""
    rng = generator(seed, Stream.DRAWS, SHARES_INDEX)
    return rng.standard_normal((DRAWS, min(width, MAX_FACTORS))), rng.standard_normal((DRAWS, width))
