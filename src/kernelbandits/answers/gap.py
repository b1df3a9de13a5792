"""The gap under a learned model: how far the best of all points lies above the leader, in all but δ of joint draws."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats, Ints
from kernelbandits.fitting.caution import quantile
from kernelbandits.posterior.base import View, deviation_from
from kernelbandits.posterior.draws import MAX_CONTENDERS, factorised, rivals_of

DRAWS = 400  # which give a quantile to a few percent
LEAST_DELTA = 0.05  # that so few draws resolve; for a smaller one they are widened, which errs on the safe side


@dataclass(frozen=True)
class Contest:
    """The leader and the points that may beat it.

    Attributes:
        positions: Theirs among all the points, with the leader's first.
        left_out: The factor on each one's own error that allows for the rivals which did not fit in a draw.
    """

    positions: Ints
    left_out: float
    delta: float

    @classmethod
    def among(cls, view: View, leader: int, delta: float) -> "Contest":
        rivals = rivals_of(view.mean, leader, _widening(delta) * deviation_from(view, leader))
        left_out = quantile(LEAST_DELTA / max(len(rivals), MAX_CONTENDERS)) / quantile(LEAST_DELTA / MAX_CONTENDERS)
        return cls(np.r_[leader, rivals[:MAX_CONTENDERS]], left_out, delta)

    def draws(self, view: View, freedom: float | None, rng: np.random.Generator) -> Floats:
        """Of f at the `positions`, with a row for each draw. With a `freedom`, they are Student's t."""
        factors, rest = factorised(view)
        shared = rng.standard_normal((DRAWS, len(factors))) @ factors
        ranks = (np.arange(DRAWS)[:, None] + 0.5) / DRAWS
        sizes = _widening(self.delta) * (np.sqrt(freedom / special.chdtri(freedom, ranks)) if freedom else 1.0)
        return view.mean + sizes * (shared + rest * self.left_out * rng.standard_normal(shared.shape))

    def gap(self, best: Floats, leader: Floats) -> float:
        """From the value of the best point and of the leader in each draw."""
        return float(np.quantile(best - leader, 1 - max(self.delta, LEAST_DELTA)))


def _widening(delta: float) -> float:
    return max(quantile(delta) / quantile(LEAST_DELTA), 1.0)
