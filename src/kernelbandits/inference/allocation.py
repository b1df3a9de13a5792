"""`allocation()`: each arm's probability of being the best, which is the share that Thompson sampling gives it."""

from collections.abc import Callable

import numpy as np

from kernelbandits._checks import positive
from kernelbandits._numeric import Floats
from kernelbandits.inference.predictive import Predictive
from kernelbandits.inference.sampling import MAX_CHALLENGERS, challengers
from kernelbandits.spaces.points import Points

DRAWS = 4096  # which give a share to within 0.008
ROUNDING = 1e-9  # by which floors that are meant to add up to 1 may exceed it


def checked_floor(floor: object, arms: int = 1) -> float:
    least = positive("floor", floor, or_zero=True)
    if least * arms > 1 + ROUNDING:
        among = f" among {arms:,} arms" if arms > 1 else ""
        raise ValueError(f"floor is the least share of each arm, so{among} it is at most {1 / arms:.6g}; got {floor!r}")
    return least


def allocation(objective_at: Callable[[Points], Predictive], sign: float, arms: Points, floor: float) -> Floats:
    """Each arm gets the floor, and of the rest its probability of having the highest sign · objective.

    Before any result the shares are even, unless a prior mean is given. Pending trials do not count, as the random
    choices spread a batch by themselves.
    """
    floor = checked_floor(floor, len(arms))
    at = objective_at(arms)
    if all(not each.metric.count and each.metric.fitted.model.mean is None for each in at.metrics.values()):
        return np.full(len(arms), 1 / len(arms))
    view = at.gaussian(sign)
    incumbent = int(view.mean.argmax())
    drawn = np.r_[incumbent, challengers(view, incumbent)[:MAX_CHALLENGERS]]
    at = objective_at(arms.take(drawn))
    probabilities = np.zeros(len(arms))
    if metric := at.rises_with(sign):
        winners = (metric.view.mean + metric.errors(DRAWS)).argmax(axis=1)
        probabilities[drawn] = np.bincount(winners, minlength=len(drawn)) / DRAWS
    else:  # as under min(yield, 90), arms may tie in a draw, and then share it
        values = np.fmax(sign * at.draws(DRAWS, clip=False), -np.inf)
        wins = values == values.max(axis=1, keepdims=True)
        probabilities[drawn] = 1 / wins.sum(axis=1) @ wins / DRAWS
    return floor + max(1 - floor * len(arms), 0.0) * probabilities
