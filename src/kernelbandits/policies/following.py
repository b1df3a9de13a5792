"""The default's rounds under drift, where σ never vanishes and an upper bound would explore for ever."""

import math

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.model import learns_kernel
from kernelbandits.policies.beliefs import BeliefAt, Beliefs

WIDTH = 0.3  # of a draw; doubled for a learned kernel, which knows little of the slopes beside the peak
DOUBT = 0.25  # over √t: the share of the rounds for each kind of exploring, whose cost then grows as √t
CONTENDERS = 6  # the leader and its neighbours, among which a slow drift moves the peak


def is_time_to_follow(beliefs: Beliefs) -> bool:
    """A learned kernel may hide a peak, so under one a few rounds explore as they would without drift."""
    model = beliefs.estimate.fitted.model
    return bool(model.drift) and not (learns_kernel(model) and _doubts(beliefs))


def following(belief: BeliefAt) -> Floats:
    """A narrow draw, which follows the slope.

    A model of the past can be sure of the wrong leader, so a few rounds go to the least known contender.
    """
    if _doubts(belief.beliefs):
        is_contender = belief.mean >= np.sort(belief.mean)[-CONTENDERS:][0]
        return np.where(is_contender, belief.std, -1.0)
    width = WIDTH * (1 + learns_kernel(belief.beliefs.estimate.fitted.model))
    return belief.mean + width * belief.draw()


def _doubts(beliefs: Beliefs) -> bool:
    return beliefs.rng.random() < DOUBT / math.sqrt(beliefs.trial + 1)
