"""How a user's own policy chooses. It has only `score`, so what it needs is learned from what it reads."""

import math

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.domain.base import Domain
from kernelbandits.policies.base import Policy
from kernelbandits.policies.beliefs import BeliefAt, Beliefs
from kernelbandits.spaces.points import Point, Points


class _WatchedBelief(BeliefAt):
    """`is_joint` turns true once the candidates have been compared with each other."""

    def __init__(self, beliefs: Beliefs, points: Points) -> None:
        super().__init__(beliefs, points)
        self.mean = self.mean.copy()  # in case the policy writes to it
        self.is_joint = False

    def draw(self) -> Floats:
        self.is_joint = True
        return super().draw()

    def covariance(self, index: int) -> Floats:
        self.is_joint = True
        return super().covariance(index)

    def together(self) -> Points:
        self.is_joint = True
        return super().together()


def choose_by_score(policy: Policy, beliefs: Beliefs, domain: Domain) -> Point:
    """Scores from a joint belief mean nothing beside those of other points, so no search goes on from them."""
    belief = _WatchedBelief(beliefs, domain.shortlist)
    scores = _checked_scores(policy, belief)
    if belief.is_joint:
        return domain.pick(scores)
    return domain.climb(scores, lambda points: _checked_scores(policy, _WatchedBelief(beliefs, points)))


def _checked_scores(policy: Policy, belief: BeliefAt) -> Floats:
    count = len(belief.points)
    scores = np.asarray(policy.score(belief), dtype=float)
    if scores.shape == (count,) and not math.isnan(scores.max()):
        return scores
    problem = "NaN" if scores.shape == (count,) else f"shape {scores.shape}"
    raise ValueError(
        f"{type(policy).__name__}.score must return one number for each of the {count} candidates, got {problem}"
    )
