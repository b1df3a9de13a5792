"""The default policy."""

import math
from dataclasses import dataclass
from typing import cast

from kernelbandits._numeric import Floats
from kernelbandits.policies.base import Belief, FullBelief, Policy


@dataclass(frozen=True)
class AutoUCB(Policy):
    """The default: UCB with a small width, which exploits early, plus about √t pulls far from all points played.

    Those pulls find what too smooth a model would miss for ever. It needs no `norm_bound` and has no regret guarantee.
    """

    def score(self, belief: Belief) -> Floats:
        belief, t = cast(FullBelief, belief), belief.round
        if belief.starting:
            return belief.lottery()
        if t > 50 and math.isqrt(t) ** 2 == t:
            return belief.remoteness()
        width = 1.0 if belief.drifting else 1.0 + 0.25 * math.log(max(t / 100, 1.0))
        return belief.mean + width * belief.std
