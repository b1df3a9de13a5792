"""The effects of blocks, integrated out of a basis exactly.

The results of a block share an effect b ~ N(0, τ²). Given f, all that they say of b is their total precision P and
their mean residual, which is linear in f. So a result is taken as a *contrast* with the earlier ones of its block.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.posterior.pooling import Groups


class Reading(NamedTuple):
    """A statement that featuresᵀw is `residual`, give or take noise of the variance `noise`."""

    features: Floats
    residual: float
    noise: float

    def widened(self, size: int) -> "Reading":
        """For a basis that has grown since."""
        return self._replace(features=np.concatenate([self.features, np.zeros(size - len(self.features))]))


@dataclass(frozen=True)
class Blocks:
    """`variance` is τ². `means` holds each block's readings, pooled into one."""

    variance: float
    means: dict[int, Reading] = field(default_factory=dict)

    def contrast(self, block: int, own: Reading) -> Reading:
        """What a reading adds to those that its block has."""
        if block not in self.means:
            return own._replace(noise=own.noise + self.variance)
        mean = self.means[block].widened(len(own.features))
        share = self.variance / (self.variance + mean.noise)
        features = own.features - share * mean.features
        return Reading(features, own.residual - share * mean.residual, own.noise + share * mean.noise)

    def including(self, block: int, own: Reading) -> "Blocks":
        pooled = _pooled([own, self.means[block]], len(own.features)) if block in self.means else own
        return replace(self, means={**self.means, block: pooled})

    def level(self, size: int) -> Reading:
        """All the readings as one, which is what they would say of f if the blocks' effects added up to nothing."""
        return _pooled(list(self.means.values()), size)

    def loaded(self, groups: Groups, features: Floats, residuals: Floats, noise: Floats) -> "Blocks":
        """From groups with these φ, as columns, these targets less the prior's mean, and these variances."""
        sums = _Sums.of(groups, features, residuals, noise)
        used = np.flatnonzero(sums.precision).tolist()
        means = {k: Reading(sums.features[:, k], sums.residuals[k], 1 / sums.precision[k]) for k in used}
        return replace(self, means=means)

    def whitened(self, groups: Groups, features: Floats, residuals: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Features and residuals whose errors are independent, for groups that each lie in one block at most.

        Each loses the share 1 − (1 + τ²P)^(−1/2) of its block's mean, as in the GLS estimator for random effects.
        """
        sums = _Sums.of(groups, features, residuals, noise)
        shares = 1 - 1 / np.sqrt(1 + self.variance * sums.precision)
        common_features = (groups.shares @ (shares * sums.features).T).T
        return features - common_features, residuals - groups.shares @ (shares * sums.residuals)

    def effects(self, groups: Groups, misfits: Floats, noise: Floats) -> Floats:
        """The mean of each such group's effect, given what f leaves of the targets."""
        precision = groups.shares.T @ (1 / noise)
        variance_left = self.variance / (1 + self.variance * precision)
        return groups.shares @ (variance_left * (groups.shares.T @ (misfits / noise)))  # type: ignore[no-any-return]


class _Sums(NamedTuple):
    """For each block: P, and the mean of its features and of its residuals."""

    precision: Floats
    features: Floats
    residuals: Floats

    @classmethod
    def of(cls, groups: Groups, features: Floats, residuals: Floats, noise: Floats) -> "_Sums":
        by_block = groups.shares.T
        precision = by_block @ (1 / noise)
        divisor = np.where(precision > 0, precision, 1.0)
        return cls(precision, (by_block @ (features / noise).T).T / divisor, by_block @ (residuals / noise) / divisor)


def _pooled(readings: list[Reading], size: int) -> Reading:
    precisions = np.array([1 / reading.noise for reading in readings])
    shares = precisions / precisions.sum()
    features = shares @ [reading.widened(size).features for reading in readings]
    return Reading(features, float(shares @ [reading.residual for reading in readings]), 1 / float(precisions.sum()))


def shared_covariance(groups: Groups, variance: float) -> Floats | float:
    """What the blocks' effects add to the covariance of the groups' means."""
    return 0.0 if groups.shares is None else variance * (groups.shares @ groups.shares.T).toarray()
