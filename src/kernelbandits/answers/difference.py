"""The difference of the mean rewards at two points, from their joint posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.posterior.base import View, deviation, deviation_from

_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)  # which find an extreme to one part in 10,000


class Difference(NamedTuple):
    """Bounds on it, why they are not guaranteed or None, and the chance that it is positive."""

    lower: float
    upper: float
    reason: str | None
    chance: float

    def or_else(self, other: "Difference") -> "Difference":
        """What holds if either is right."""
        chance = min(self.chance, other.chance, key=lambda chance: abs(chance - 0.5))
        return Difference(
            min(self.lower, other.lower), max(self.upper, other.upper), self.reason or other.reason, chance
        )


def credible_range(
    pair: View, level_variance: float, as_reward: Callable[[Floats], Floats], width: float
) -> tuple[float, float]:
    """The least and the greatest difference, first less second, within `width` deviations of the mean of the pair.

    That is the credible interval if `as_reward` is linear, and close to it if it bends.
    """
    apart = deviation_from(pair, 1)[0]
    along = (pair.covariance(1)[0] - pair.variance[1]) / apart if apart else 0.0  # of the second, with the difference
    across = deviation(pair.variance[1] + level_variance - along**2)
    second = pair.mean[1] + width * (along * np.cos(_ANGLES) + across * np.sin(_ANGLES))
    first = second + (pair.mean[0] - pair.mean[1]) + width * apart * np.cos(_ANGLES)
    differences = as_reward(first) - as_reward(second)
    return float(differences.min()), float(differences.max())


def chance_above(pair: View, sign: float, freedom: float | None) -> float:
    """That the first reward is the higher; by Student's t, if there is a `freedom`."""
    lead = sign * float(pair.mean[0] - pair.mean[1])
    apart = float(deviation_from(pair, 1)[0])
    if not apart:
        return float(lead > 0)
    return float(special.stdtr(freedom, lead / apart) if freedom else special.ndtr(lead / apart))
