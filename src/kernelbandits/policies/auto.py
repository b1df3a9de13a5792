"""The default policy."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.policies.base import Belief, FullBelief, Policy

ROAM_AFTER = 120  # rounds; sooner, remote pulls are too few to hit a narrow peak and too large a share of the cost
BOX_WIDTH, LIST_WIDTH = 1.1, 1.6
DRIFT_WIDTH = 0.3  # doubled for a learned kernel, which knows little of the slopes beside the peak
RECHECKS = 3  # rounds after a remote pull in which a reward that the model dismissed as luck may be checked
CONTENDERS = 6


@dataclass(frozen=True)
class AutoUCB(Policy):
    """The default: UCB with a small width, which exploits early, plus about √t pulls far from all points played.

    Those pulls find what too smooth a model would miss for ever. Under drift it samples narrowly instead.
    It needs no `norm_bound` and has no regret guarantee.
    """

    def score(self, belief: Belief) -> Floats:
        belief, t = cast(FullBelief, belief), belief.round
        if belief.starting:
            return belief.lottery()
        square = root if (root := math.isqrt(t)) ** 2 == t else 0
        if belief.drifting:
            return _under_drift(belief, square)
        if square and t > ROAM_AFTER:
            return belief.remoteness()
        if t > ROAM_AFTER and t - root**2 <= RECHECKS and (overlooked := belief.overlooked()) is not None:
            return overlooked
        width = (LIST_WIDTH if belief.listed else BOX_WIDTH) + 0.2 * math.log(max(t / 100, 1.0))
        return belief.mean + width * belief.std


def _under_drift(belief: FullBelief, square: int) -> Floats:
    """Uncertainty never vanishes, so a still world's width would explore for ever; a narrow draw follows the slope.

    A model of the past can be sure of the wrong leader, so in a few rounds the least known contender is played.
    """
    if square % 2 and belief.learning and belief.round > ROAM_AFTER:
        return belief.remoteness()
    if square and not square % 2:
        return np.where(belief.mean >= np.sort(belief.mean)[-CONTENDERS:][0], belief.std, -1.0)
    return belief.mean + DRIFT_WIDTH * (1 + belief.learning) * belief.draw()
