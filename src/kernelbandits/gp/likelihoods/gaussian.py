"""The Gaussian likelihood, on a scale of the rewards that may be warped."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, Ints, compilable, firsts_and_inverse
from kernelbandits.gp.likelihoods.base import LeaveOneOut, Moments, Residuals, Update
from kernelbandits.gp.likelihoods.tail import MAX_REWARD, NO_TAIL, Tail, compressed
from kernelbandits.gp.likelihoods.warp import NO_WARP, Warp
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series, pool

MAX_STANDARDISED = 1e6  # a wild reward that comes between two fits must not overflow the posterior


@dataclass(frozen=True)
class Gaussian:
    """A `Likelihood` under which a reward is shift + scale · (f + noise).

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

    has_known_noise = False
    laplace = None

    @cached_property
    def has_tail(self) -> bool:
        return self.tail != NO_TAIL

    @cached_property
    def is_linear(self) -> bool:
        return not self.warp.bend and not self.has_tail

    @property
    def has_even_noise(self) -> bool:
        return self.usual_weight == 1 and not self.noisier

    @cached_property
    def usual_variance(self) -> float:
        return self.regularizer / self.usual_weight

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
            reward = self.warp.forward_one(reward)
        return reward, weight / self.regularizer

    def observations(self, results: Series) -> Series:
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
            firsts, which = firsts_and_inverse(results.point_ids)
            precisions /= np.array([self.noisier.get(id, 1.0) for id in results.point_ids[firsts].tolist()])[which]
        if results.errors is not None:
            by_errors = self.weight_for(results.errors) / self.regularizer
            precisions = np.where(np.isnan(results.errors), precisions, by_errors)
        return results._replace(values=targets, weights=precisions)

    def separate_observations(self, results: Series) -> Series:
        """Each result is warped by itself, and no point counts as noisier."""
        results = replace(self, warp=NO_WARP, noisier={}).observations(results)
        return results._replace(values=self.warp.forward(results.values))

    def updates(self, earlier: Callable[[], Series], moments: Moments) -> Update:
        return self._linear_update if self.is_linear else _UpdatesOfMeans(self, earlier())

    def _linear_update(
        self, point_id: int, reward: float, weight: float, error: float, block: int
    ) -> tuple[float, float, int]:
        if self.noisier or not math.isnan(error):
            weight = self.trusted_weight(point_id, weight, error)
        target, precision = self.pseudo(reward, weight)
        return target, precision, block

    def trusted_weight(self, point_id: int, weight: float, error: float) -> float:
        """That of a result in the posterior: by its standard error, or else by how noisy its point is."""
        return weight / self.noisier.get(point_id, 1.0) if math.isnan(error) else float(self.weight_for(error))

    def relative_slope(self, f: float) -> float:
        return 1.0  # a warp or a tail only gets steeper below

    def standardised_reward(self, f: Any) -> Floats:
        return self.warp.backward(f)  # type: ignore[no-any-return]

    def compressed_reward(self, f: Any) -> Floats:
        return self.shift + self.scale * self.standardised_reward(f)

    def mean_reward(self, f: Any) -> Floats:
        return self.tail.expand(self.compressed_reward(f))  # type: ignore[no-any-return]

    def latent(self, rewards: Floats) -> Floats:
        return self.warp.forward((self.tail.compress(rewards) - self.shift) / self.scale)  # type: ignore[no-any-return]

    def slope(self, f: Any) -> Any:
        slope = self.scale * self.warp.stretch(f) if self.warp.bend else self.scale
        if not self.has_tail:
            return slope
        with np.errstate(over="ignore"):
            return np.minimum(slope * self.tail.slope(self.compressed_reward(f)), MAX_REWARD)

    def block_variance(self, variance: float, f: Any) -> Any:
        """The effects of blocks add to the reward, so the compression of a tail shrinks them."""
        if not (variance and self.has_tail):
            return variance
        return variance * (1 / self.tail.slope(self.compressed_reward(f))) ** 2

    def forecast(self, mean: float, variance: float) -> tuple[float, float]:
        noise = self.usual_variance
        if self.is_linear:
            return self.shift + self.scale * mean, self.scale * math.sqrt(variance + noise)
        if not self.has_tail:
            reward, stretch = self.warp.backward_one(mean)
            return self.shift + self.scale * reward, self.scale * stretch * math.sqrt(variance + noise)
        noise *= float(self.tail.noise_share(self.compressed_reward(mean))) ** 2
        return float(self.mean_reward(mean)), float(self.slope(mean)) * math.sqrt(variance + noise)

    def residuals(self, results: Series, others: LeaveOneOut, width: float) -> Residuals:
        """On the scale of f. A λ that the user gave need not be R², and it is R that results scatter by."""
        noise = (self.noise**2 / self.regularizer or 1.0) / others.precisions
        std = np.sqrt(others.variance + noise)
        return Residuals(
            values=others.targets,
            predicted=others.mean,
            weights=1 / (noise + np.median(others.variance)),
            deviations=np.abs(others.targets - others.mean) / std,
            lower=self.mean_reward(others.mean - width * std),
            upper=self.mean_reward(others.mean + width * std),
            noise=self.slope(others.mean) * np.sqrt(noise),
        )


Pooled: TypeAlias = tuple[float, float, float]
"""Of the results at one point: their mean reward, their weight, and the precision of their targets."""


class _UpdatesOfMeans:
    """An `Update` on a scale that is not linear. It transforms each point's mean reward, not each result."""

    def __init__(self, likelihood: Gaussian, earlier: Series) -> None:
        self._likelihood = likelihood
        ids, pooled = pooled_by_point(likelihood, earlier)
        self._pooled: dict[int, Pooled] = dict(zip(ids.tolist(), map(tuple, pooled.tolist()), strict=True))

    def __call__(
        self, point_id: int, reward: float, weight: float, error: float, block: int
    ) -> tuple[float, float, int]:
        likelihood = self._likelihood
        trusted = likelihood.trusted_weight(point_id, weight, error)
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
    groups, targets = pool(results), pool(likelihood.observations(results))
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
