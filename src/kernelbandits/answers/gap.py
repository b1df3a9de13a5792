"""The gap under a learned model: how far the best of all points lies above the leader, in all but δ of joint draws."""

from collections.abc import Callable

import numpy as np
from scipy import special

from kernelbandits.fitting.caution import quantile
from kernelbandits.fitting.likelihood import Likelihood
from kernelbandits.posterior.base import View, deviation_from
from kernelbandits.posterior.draws import MAX_CONTENDERS, factorised, rivals_of
from kernelbandits.spaces.points import Points

DRAWS = 400  # which give a quantile to a few percent
LEAST_DELTA = 0.05  # that so few draws resolve; for a smaller one they are widened, which errs on the safe side


def likely_gap(
    view_at: Callable[[Points], View],
    points: Points,
    leader: int,
    likelihood: Likelihood,
    delta: float,
    freedom: float | None,
    rng: np.random.Generator,
) -> float:
    """In the units of the rewards. `leader` is a position among the points. With a `freedom`, draws are Student's t."""
    widening = max(quantile(delta) / quantile(LEAST_DELTA), 1.0)
    whole = view_at(points)
    rivals = rivals_of(whole.mean, leader, widening * deviation_from(whole, leader))
    if not len(rivals):
        return 0.0
    contenders = rivals[:MAX_CONTENDERS]

    view = view_at(points.take(np.r_[leader, contenders]))
    factors, rest = factorised(view)
    rest *= quantile(LEAST_DELTA / len(rivals)) / quantile(LEAST_DELTA / len(contenders))  # for the rivals left out
    shared = rng.standard_normal((DRAWS, len(factors))) @ factors
    ranks = (np.arange(DRAWS)[:, None] + 0.5) / DRAWS
    sizes = widening * np.sqrt(freedom / special.chdtri(freedom, ranks)) if freedom else widening
    draws = view.mean + sizes * (shared + rest * rng.standard_normal(shared.shape))
    gaps = likelihood.mean_reward(draws.max(axis=1)) - likelihood.mean_reward(draws[:, 0])
    return float(np.quantile(gaps, 1 - max(delta, LEAST_DELTA)))
