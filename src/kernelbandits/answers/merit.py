"""The rule of `best()`: the highest posterior mean, less a penalty for being less certain than the points played."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.answers.records import Prediction
from kernelbandits.domain.base import Score
from kernelbandits.model import Model
from kernelbandits.spaces.points import Point, Points, single


class Merit(NamedTuple):
    """The `penalty` multiplies the excess of a point's σ over the largest σ among the points played.

    A point whose σ is over `limit` times that largest one is not named while there is any other.
    """

    penalty: float
    limit: float

    @classmethod
    def under(cls, model: Model) -> "Merit":
        """Far from the results, the posterior mean is the prior's. One that was stated may be far off."""
        return UNDER_LEARNED_MEAN if "mean" in model.learned else UNDER_STATED_MEAN

    def without_limit(self) -> "Merit":
        return self._replace(limit=math.inf)


UNDER_LEARNED_MEAN = Merit(1.0, math.inf)
UNDER_STATED_MEAN = Merit(3.0, 1.5)


@compilable
def merit(mean: Floats, std: Floats, played_std: float, rule: Merit) -> Floats:
    """`played_std` is the largest σ among the points that have results. A point past the limit has merit −∞."""
    penalised = mean - rule.penalty * np.maximum(std - played_std, 0.0)
    return penalised if rule.limit == np.inf else np.where(std <= rule.limit * played_std, penalised, -np.inf)


def unbeaten(
    leader: Point,
    sign: float,
    centre: Score,
    predict: Callable[[Points], Prediction],
    highest: Callable[[Score], tuple[Point, float]],
) -> Point:
    """The leader or, if any point's lower bound lies above the leader's mean, the point whose bound is highest.

    `centre` gives the means that `predict` would. Both are multiplied by `sign`, so that more is better.
    """

    def mean(points: Points) -> Floats:
        return sign * centre(points)

    def lower(points: Points) -> Floats:
        at = predict(points)
        return at.lower if sign > 0 else -at.upper

    level = mean(single(leader)).item()

    def lead(points: Points) -> Floats:
        bounds = mean(points)
        ahead = np.flatnonzero(bounds > level)  # a bound is slow to work out, and never lies above its mean
        if len(ahead):
            bounds[ahead] = lower(points.take(ahead))
        return bounds

    rival, bound = highest(lead)
    return rival if bound > level and lower(single(rival)).item() > level else leader
