"""What a reward says about f. A posterior knows only targets and precisions, and a likelihood makes them."""

import math
from dataclasses import dataclass

import numpy as np

from kernelbandits.fitting.taming import tame
from kernelbandits.posterior.pooling import Series

MAX_STANDARDISED = 1e6  # a wild reward that comes between two fits must not overflow the posterior


@dataclass(frozen=True)
class Gaussian:
    """A reward, signed so that more is better, is shift + scale · (f + noise).

    Attributes:
        noise: R, in the units of f.
        regularizer: λ, the variance that a result of weight 1 is taken to have.
        floor: Rewards below it are raised to it. None where f is in the user's units, and rewards stay as they are.
    """

    noise: float
    regularizer: float
    shift: float = 0.0
    scale: float = 1.0
    floor: float | None = None

    def pseudo(self, reward: float, weight: float) -> tuple[float, float]:
        """The target and the precision of one result."""
        if self.floor is not None:
            standardised = (max(reward, self.floor) - self.shift) / self.scale
            reward = min(max(standardised, -MAX_STANDARDISED), MAX_STANDARDISED)
        return reward, weight / self.regularizer

    def pseudo_all(self, results: Series) -> Series:
        """The same for many results. Here a point is held to the floor by its mean, not by each reward."""
        targets = results.values
        if self.floor is not None:
            with np.errstate(over="ignore"):
                standardised = (tame(results, self.floor) - self.shift) / self.scale
            targets = np.clip(standardised, -MAX_STANDARDISED, MAX_STANDARDISED)
        return results._replace(values=targets, weights=results.weights / self.regularizer)

    @property
    def precision(self) -> float:
        """That of one pull whose reward is not known yet."""
        return 1 / self.regularizer

    def forecast(self, mean: float, variance: float) -> tuple[float, float]:
        """The mean and the standard deviation of a reward, from the mean and the variance of f."""
        return self.shift + self.scale * mean, self.scale * math.sqrt(abs(variance) + self.regularizer)
