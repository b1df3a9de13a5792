"""The likelihoods of 0/1 rewards and of counts. The mean reward is a *link* of η = sign · size · f.

Both links are canonical, so the slope of the mean in η is also the variance of one pull.

Counts may be *overdispersed*: each result has an effect of its own on f, as when an arm's rate varies from day to day.
To first order that only lowers the result's weight, as in Williams' quasi-likelihood for the beta-binomial.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.likelihoods.base import LeaveOneOut, Moments, Residuals, Update
from kernelbandits.gp.posterior.laplace import linearised
from kernelbandits.gp.posterior.pooling import Groups, Series, pool

MAX_ETA = 60.0  # past any real rate, and far from overflow
SURE_ETA = 25.0  # beyond which a chance would be rounded to 1
PRIOR_EVENTS = 0.5  # added to a total, as by Jeffreys' prior, so that the η of no events is finite


class Curve(NamedTuple):
    """The mean reward as a function of η, its slope, and its second derivative over its slope.

    Attributes:
        eta: η from a count of events and of pulls, both positive.
        exact_pulls: How many pulls a result may have and still not be overdispersed, as a single 0 or 1 cannot.
    """

    mean: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    curvature: Callable[[Any], Any]
    eta: Callable[[Any, Any], Any]
    exact_pulls: int


def _chance(eta: float) -> float:
    return 1 / (1 + math.exp(-min(max(eta, -SURE_ETA), SURE_ETA)))


def _logistic_slope(eta: Any) -> Any:
    return special.expit(eta) * special.expit(-eta)


def _logistic_curvature(eta: Any) -> Any:
    return -np.tanh(eta / 2)


def _log_odds(events: Any, pulls: Any) -> Any:
    return np.log(events / (pulls - events))


def _log_rate(events: Any, pulls: Any) -> Any:
    return np.log(events / pulls)


CURVES = {
    "bernoulli": Curve(special.expit, _logistic_slope, _logistic_curvature, _log_odds, exact_pulls=1),
    "poisson": Curve(np.exp, np.exp, np.ones_like, _log_rate, exact_pulls=0),
}


@dataclass(frozen=True)
class Link:
    """A `Likelihood` that is linearised.

    Attributes:
        usual: The typical value of f.
        dispersion: The variance of a result's own effect on f.
        matches_moments: Whether rewards of 0 or 1 are linearised by averaging over f, in closed form. That is much
            quicker, and more accurate where f is as uncertain as it is in a context that never comes twice.
    """

    name: str
    sign: float
    size: float = 1.0
    usual: float = 0.0
    usual_weight: float = 1.0
    dispersion: float = 0.0
    matches_moments: bool = False

    has_known_noise = True
    has_even_noise = False
    is_linear = False
    has_tail = False

    def centred_on(self, groups: Groups) -> "Link":
        """With the f of all these results together as the usual one."""
        events = self.sign * groups.mean @ groups.weight
        eta = self._curve.eta(events + PRIOR_EVENTS, groups.weight.sum() + 2 * PRIOR_EVENTS)
        return replace(self, usual=self.sign * float(eta) / self.size)

    @cached_property
    def _curve(self) -> Curve:
        return CURVES[self.name]

    def _eta(self, f: Any) -> Any:
        return np.minimum(np.maximum(self.sign * self.size * f, -MAX_ETA), MAX_ETA)

    def start(self, groups: Groups) -> Floats:
        """Each group's own rate, drawn towards that of all by about one event's worth of pulls."""
        common = self._eta(self.centred_on(groups).usual)
        pulls = 1 / self._curve.slope(common)
        events = self.sign * groups.mean * groups.weight + pulls * self._curve.mean(common)
        return self.sign * self._curve.eta(events, groups.weight + pulls) / self.size  # type: ignore[no-any-return]

    def near(self, groups: Groups, f: Floats) -> Groups:
        slope = self.slope(f)
        targets = f + (groups.mean - self.mean_reward(f)) / slope
        return groups._replace(mean=targets, weight=groups.weight * slope * self.size)

    def curvature(self, f: Floats) -> Any:
        return self.sign * self.size * self._curve.curvature(self._eta(f))

    def over(self, groups: Groups, mean: Floats, variance: Floats) -> Groups:
        kappa = self._kappa(variance)
        near = self.near(groups, kappa * mean)
        return near._replace(mean=mean + (near.mean - kappa * mean) / kappa, weight=kappa * near.weight)

    def _kappa(self, variance: Any) -> Any:
        """The chance of a 1 under a normal f is about that at κμ, with κ = (1 + πσ²/8)^(−1/2) in η (MacKay 1992)."""
        return (1 + math.pi / 8 * self.size**2 * variance) ** -0.5

    def _matched(self, reward: float, mean: float, variance: float) -> tuple[float, float]:
        """The target and the precision that give f the mean and the variance that it has after a 0 or a 1.

        They follow from the first two derivatives in μ of the logarithm of the result's probability.
        """
        slope = self.sign * self.size * self._kappa(variance)
        chance = _chance(slope * mean)
        second = slope**2 * chance * (1 - chance)
        return mean + slope * (self.sign * reward - chance) / second, second / (1 - variance * second)

    def may_be_overdispersed(self, results: Series) -> bool:
        return bool((results.weights > self._curve.exact_pulls).any())

    def effective_pulls(self, pulls: Any, f: Any) -> Any:
        """How many independent pulls would say as much as a result of so many does."""
        return pulls / (1 + (pulls - self._curve.exact_pulls) * self.dispersion * self.size * self.slope(f))

    @property
    def laplace(self) -> "Link":
        return self

    def observations(self, results: Series) -> Series:
        if not self.dispersion or not len(results.values):
            return results
        groups = pool(results._replace(blocks=None))
        f = self.start(groups)[np.searchsorted(groups.point_ids, results.point_ids)]
        return results._replace(weights=self.effective_pulls(results.weights, f))

    separate_observations = observations

    def updates(self, earlier: Callable[[], Series], moments: Moments) -> Update:
        """Each result is linearised by itself, under the posterior so far."""

        def update(point_id: int, reward: float, weight: float, error: float, block: int) -> tuple[float, float, int]:
            mean, variance = moments(point_id, block)
            if self.matches_moments and weight == 1:
                return *self._matched(reward, mean, variance), block
            one = np.ones(1)
            pulls = self.effective_pulls(weight, mean) * one
            result = Groups(np.zeros(1, dtype=np.int64), one, pulls, reward * one, 0 * one, one, 0 * one)

            def solve(target: Groups) -> tuple[Floats, Floats]:
                left = variance / (1 + variance * target.weight)
                return mean + (target.mean - mean) * left * target.weight, left

            target = linearised(result, self, solve)
            return target.mean.item(), target.weight.item(), block

        return update

    def mean_reward(self, f: Any) -> Floats:
        return self.sign * self._curve.mean(self._eta(f))  # type: ignore[no-any-return]

    compressed_reward = mean_reward

    def latent(self, rewards: Floats) -> Floats:
        means = np.clip(self.sign * rewards, 0.0, self._curve.mean(np.inf))
        with np.errstate(divide="ignore"):
            return self.sign * self._curve.eta(means, 1.0) / self.size  # type: ignore[no-any-return]

    def slope(self, f: Any) -> Floats:
        return self.size * self._curve.slope(self._eta(f))  # type: ignore[no-any-return]

    def relative_slope(self, f: float) -> float:
        return min(float(self.slope(f)) / self.scale, 1.0) if f < self.usual else 1.0

    def standardised_reward(self, f: Floats) -> Floats:
        return self.mean_reward(f) / self.scale

    def block_variance(self, variance: float, f: Any) -> Any:
        return variance

    @cached_property
    def scale(self) -> float:
        return float(self.slope(self.usual))

    @cached_property
    def regularizer(self) -> float:
        return 1 / (self.scale * self.size)

    @property
    def noise(self) -> float:
        return math.sqrt(self.regularizer)

    @property
    def usual_variance(self) -> float:
        return self.regularizer / float(self.effective_pulls(self.usual_weight, self.usual))

    def forecast(self, mean: float, variance: float) -> tuple[float, float]:
        if self.matches_moments and self.usual_weight == 1:
            chance = _chance(self.sign * self.size * self._kappa(variance) * mean)
            return self.sign * chance, math.sqrt(chance * (1 - chance))
        slope = float(self.slope(mean))
        of_pulls = slope / self.size / self.effective_pulls(self.usual_weight, mean)
        return float(self.mean_reward(mean)), math.sqrt(slope**2 * variance + of_pulls)

    def residuals(self, results: Series, others: LeaveOneOut, width: float) -> Residuals:
        """On the scale of the rewards. One event more or fewer is never strange."""
        predicted = self.mean_reward(others.mean)
        slope = self.slope(others.mean)
        pulls = self.effective_pulls(results.weights, others.mean)
        noise = slope / self.size / pulls
        std = np.sqrt(slope**2 * others.variance + noise)
        one_event = 1 / results.weights
        least, most = sorted([0.0, self.sign * self._curve.mean(np.inf)])
        return Residuals(
            values=results.values,
            predicted=predicted,
            weights=self.effective_pulls(results.weights, self.usual),
            deviations=np.maximum(np.abs(results.values - predicted) - one_event, 0.0) / std,
            lower=np.maximum(predicted - width * std - one_event, least),
            upper=np.minimum(predicted + width * std + one_event, most),
            noise=np.sqrt(noise),
        )
