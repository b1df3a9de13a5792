"""What a reward says about f. A posterior knows only targets and precisions, and a likelihood makes them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.fitting.link import Link
from kernelbandits.fitting.taming import tame
from kernelbandits.fitting.warp import NO_WARP, Warp
from kernelbandits.posterior.pooling import Series, pool

MAX_STANDARDISED = 1e6  # a wild reward that comes between two fits must not overflow the posterior


@dataclass(frozen=True)
class Gaussian:
    """A reward, signed so that more is better, is shift + scale · (f + noise).

    Attributes:
        noise: R, in the units of f.
        regularizer: λ, the variance that a result of weight 1 is taken to have.
        standardises: False where f is in the user's units, and rewards stay as they are.
        floor: Where they are standardised, rewards below it are raised to it.
        warp: A point's mean reward is shift + scale · warp.backward(f).
        noisier: For the ids of points whose repeats scatter more than others, the factor on λ.
        least_variance: That of a result whose standard error is 0.
        usual_weight: That of a result which is yet to come.
    """

    noise: float
    regularizer: float
    shift: float = 0.0
    scale: float = 1.0
    standardises: bool = False
    floor: float = -math.inf
    warp: Warp = NO_WARP
    noisier: Mapping[int, float] = field(default_factory=dict)
    least_variance: float = 0.0
    usual_weight: float = 1.0

    def weight_for(self, error: Any) -> Any:
        """R²/sem²: the weight of a result that has this standard error, in the units of the rewards."""
        with np.errstate(over="ignore"):
            share = np.square(error / self.scale) / (self.noise**2 or self.regularizer)
        return 1 / np.clip(share, self.least_variance / self.regularizer, MAX_STANDARDISED**4)

    def pseudo(self, reward: float, weight: float) -> tuple[float, float]:
        """The target and the precision of one result; under a warp, of all the results at a point."""
        if self.standardises:
            standardised = (max(reward, self.floor) - self.shift) / self.scale
            reward = min(max(standardised, -MAX_STANDARDISED), MAX_STANDARDISED)
        if self.warp.bend:
            reward = float(self.warp.forward(reward))
        return reward, weight / self.regularizer

    def pseudo_all(self, results: Series) -> Series:
        """The same for many results. Here a point is held to the floor by its mean, not by each reward."""
        if self.warp.bend:
            groups = pool(results)
            results = Series(groups.point_ids, groups.mean, groups.weight, groups.time)
        targets = results.values
        if self.standardises:
            with np.errstate(over="ignore"):
                standardised = (tame(results, self.floor) - self.shift) / self.scale
            targets = np.clip(standardised, -MAX_STANDARDISED, MAX_STANDARDISED)
        targets = self.warp.forward(targets)
        precisions = results.weights / self.regularizer
        if self.noisier:
            ids, which = np.unique(results.point_ids, return_inverse=True)
            precisions /= np.array([self.noisier.get(id, 1.0) for id in ids.tolist()])[which]
        if results.errors is not None:
            by_errors = self.weight_for(results.errors) / self.regularizer
            precisions = np.where(np.isnan(results.errors), precisions, by_errors)
        return results._replace(values=targets, weights=precisions)

    def unwarped(self, f: Any) -> Floats:
        """The mean reward that f stands for, still standardised."""
        return self.warp.backward(f)  # type: ignore[no-any-return]

    def mean_reward(self, f: Any) -> Floats:
        return self.shift + self.scale * self.unwarped(f)

    def latent(self, rewards: Floats) -> Floats:
        """The inverse of `mean_reward`."""
        return self.warp.forward((rewards - self.shift) / self.scale)  # type: ignore[no-any-return]

    def slope(self, f: Any) -> Floats | float:
        """That of `mean_reward`."""
        return self.scale * self.warp.stretch(f) if self.warp.bend else self.scale

    @property
    def is_linear(self) -> bool:
        """Whether `mean_reward` is."""
        return not self.warp.bend

    @property
    def usual_variance(self) -> float:
        """That of the target of a result which is yet to come."""
        return self.regularizer / self.usual_weight

    def forecast(self, mean: float, variance: float) -> tuple[float, float]:
        """The mean and the standard deviation of a usual result, from the mean and the variance of f."""
        return float(self.mean_reward(mean)), float(self.slope(mean)) * math.sqrt(abs(variance) + self.usual_variance)


Likelihood: TypeAlias = Gaussian | Link


class Targets:
    """Turns results into targets and precisions one by one. `earlier` gives those that a posterior already holds."""

    def __init__(self, likelihood: Gaussian, earlier: Callable[[], Series]) -> None:
        self._likelihood = likelihood
        self._pooled: dict[int, tuple[float, float]] = {}  # under a warp: each point's mean reward, and its weight
        if likelihood.warp.bend:
            groups = pool(earlier())
            moments = zip(groups.mean.tolist(), groups.weight.tolist(), strict=True)
            self._pooled.update(zip(groups.point_ids.tolist(), moments, strict=True))

    def of(self, point_id: int, reward: float, weight: float, error: float) -> tuple[float, float]:
        likelihood = self._likelihood
        trusted = weight / likelihood.noisier.get(point_id, 1.0) if math.isnan(error) else likelihood.weight_for(error)
        if not likelihood.warp.bend:
            return likelihood.pseudo(reward, trusted)
        earlier = self._pooled.get(point_id, (0.0, 0.0))
        pseudo, self._pooled[point_id] = pseudo_under_warp(likelihood, earlier, reward, weight, trusted)
        return pseudo


@compilable
def pseudo_under_warp(
    likelihood: Gaussian, earlier: tuple[float, float], reward: float, weight: float, trusted: float
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The target is the one that takes the mean of a point's targets to its warped mean reward.

    Gives it with its precision, and then the point's mean reward and weight, which before were `earlier`.
    """
    old_mean = earlier[0] if earlier[1] else reward
    new_weight = earlier[1] + weight
    new_mean = old_mean + (reward - old_mean) * (weight / new_weight)
    old_target, precision = likelihood.pseudo(old_mean, trusted)
    new_target, _ = likelihood.pseudo(new_mean, trusted)
    return (old_target + (new_target - old_target) * (new_weight / weight), precision), (new_mean, new_weight)
