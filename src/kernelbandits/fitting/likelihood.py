"""What a reward says about f. A posterior knows only targets and precisions, and a likelihood makes them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.fitting.link import Link
from kernelbandits.fitting.tail import MAX_REWARD, NO_TAIL, Tail, compressed
from kernelbandits.fitting.warp import NO_WARP, Warp
from kernelbandits.posterior.pooling import NO_BLOCK, Series, pool

MAX_STANDARDISED = 1e6  # a wild reward that comes between two fits must not overflow the posterior


@dataclass(frozen=True)
class Gaussian:
    """A reward, signed so that more is better, is shift + scale · (f + noise).

    Attributes:
        noise: R, in the units of f.
        regularizer: λ, the variance that a result of weight 1 is taken to have.
        standardises: False where f is in the user's units, and rewards stay as they are.
        tail: With the `warp`, it bends that: a point's mean reward is tail.expand(shift + scale · warp.backward(f)).
        noisier: For the ids of points whose repeats scatter more than others, the factor on λ.
        least_variance: That of a result whose standard error is 0.
        usual_weight: That of a result which is yet to come.
    """

    noise: float
    regularizer: float
    shift: float = 0.0
    scale: float = 1.0
    standardises: bool = False
    tail: Tail = NO_TAIL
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
        """The target and the precision of one result; unless it `is_linear`, of all the results at a point."""
        if reward < self.tail.knee:
            reward = float(self.tail.compress(reward))
            weight /= float(self.tail.noise_share(reward)) ** 2
        if self.standardises:
            reward = min(max((reward - self.shift) / self.scale, -MAX_STANDARDISED), MAX_STANDARDISED)
        if self.warp.bend:
            reward = float(self.warp.forward(reward))
        return reward, weight / self.regularizer

    def pseudo_all(self, results: Series) -> Series:
        """The same for many results."""
        results = compressed(results, self.tail)
        if self.warp.bend:
            groups = pool(results)
            results = Series(groups.point_ids, groups.mean, groups.weight, groups.time)
        targets = results.values
        if self.standardises:
            with np.errstate(over="ignore"):
                standardised = (targets - self.shift) / self.scale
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
        """The mean reward that f stands for, still compressed and standardised. Policies weigh their choices by it."""
        return self.warp.backward(f)  # type: ignore[no-any-return]

    def compressed_reward(self, f: Any) -> Floats:
        return self.shift + self.scale * self.unwarped(f)

    def mean_reward(self, f: Any) -> Floats:
        return self.tail.expand(self.compressed_reward(f))  # type: ignore[no-any-return]

    def latent(self, rewards: Floats) -> Floats:
        """The inverse of `mean_reward`."""
        return self.warp.forward((self.tail.compress(rewards) - self.shift) / self.scale)  # type: ignore[no-any-return]

    def slope(self, f: Any) -> Floats | float:
        """That of `mean_reward`."""
        slope = self.scale * self.warp.stretch(f) if self.warp.bend else self.scale
        if not self.has_tail:
            return slope
        with np.errstate(over="ignore"):
            return np.minimum(slope * self.tail.slope(self.compressed_reward(f)), MAX_REWARD)  # type: ignore[no-any-return]

    @property
    def has_tail(self) -> bool:
        return self.tail != NO_TAIL

    @property
    def is_linear(self) -> bool:
        """Whether `mean_reward` is."""
        return not self.warp.bend and not self.has_tail

    @property
    def usual_variance(self) -> float:
        """That of the target of a result which is yet to come."""
        return self.regularizer / self.usual_weight

    def forecast(self, mean: float, variance: float) -> tuple[float, float]:
        """The mean and the standard deviation of a usual result, from the mean and the variance of f."""
        noise = self.usual_variance
        if self.has_tail:
            noise *= float(self.tail.noise_share(self.compressed_reward(mean))) ** 2
        return float(self.mean_reward(mean)), float(self.slope(mean)) * math.sqrt(abs(variance) + noise)


Likelihood: TypeAlias = Gaussian | Link


Pooled: TypeAlias = tuple[float, float, float]
"""Of the results at one point: their mean reward, their weight, and the precision of their targets."""


class Targets:
    """Turns results into targets and precisions one by one. `earlier` gives those that a posterior already holds."""

    def __init__(self, likelihood: Gaussian, earlier: Callable[[], Series]) -> None:
        self._likelihood = likelihood
        self._is_linear = likelihood.is_linear
        self._pooled: dict[int, Pooled] = {}  # by point; only a likelihood that is not linear needs them
        if not self._is_linear:
            ids, pooled = pooled_by_point(likelihood, earlier())
            self._pooled.update(zip(ids.tolist(), map(tuple, pooled.tolist()), strict=True))

    def of(self, point_id: int, reward: float, weight: float, error: float, block: int) -> tuple[float, float, int]:
        """The target, the precision, and the block whose effect is in the target."""
        likelihood = self._likelihood
        trusted = weight / likelihood.noisier.get(point_id, 1.0) if math.isnan(error) else likelihood.weight_for(error)
        if self._is_linear:
            return *likelihood.pseudo(reward, trusted), block
        tail = likelihood.tail
        if reward < tail.knee and not math.isnan(error):
            low = tail.compress(reward)
            share = tail.noise_share(low)  # which `pseudo` will divide by, though here the error is known
            trusted = likelihood.weight_for(error / tail.slope(low)) * share**2
        earlier = self._pooled.get(point_id, (0.0, 0.0, 0.0))
        pseudo, pooled = pseudo_by_mean(likelihood, earlier, reward, weight, trusted)
        self._pooled[point_id] = pooled
        lowest_mean = min(earlier[0], pooled[0]) if earlier[1] else reward
        if not likelihood.warp.bend and min(reward, lowest_mean) >= tail.knee:  # where the scale is linear
            pseudo = likelihood.pseudo(reward, trusted)
        return *pseudo, block if pooled[0] >= tail.knee else NO_BLOCK


def pooled_by_point(likelihood: Gaussian, results: Series) -> tuple[Ints, Floats]:
    """The ids of the results' points, and a row of `Pooled` for each."""
    groups, targets = pool(results), pool(likelihood.pseudo_all(results))
    return groups.point_ids, np.column_stack([groups.mean, groups.weight, targets.weight])


@compilable
def pseudo_by_mean(
    likelihood: Gaussian, earlier: Pooled, reward: float, weight: float, trusted: float
) -> tuple[tuple[float, float], Pooled]:
    """The pseudo-observation that makes a point's precision-weighted mean target the transform of its mean reward.

    Also gives the point's new `Pooled`. The result has `weight` in the mean reward, and `trusted` in the posterior.
    """
    old_mean = earlier[0] if earlier[1] else reward
    new_weight = earlier[1] + weight
    new_mean = old_mean + (reward - old_mean) * (weight / new_weight)
    old_target, _ = likelihood.pseudo(old_mean, trusted)
    new_target, precision = likelihood.pseudo(new_mean, trusted)
    new_precision = earlier[2] + precision
    target = old_target + (new_target - old_target) * (new_precision / precision)
    return (target, precision), (new_mean, new_weight, new_precision)
