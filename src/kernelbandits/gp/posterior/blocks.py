"""The effects of blocks, integrated out of an inducing set exactly.

The results of a block share an effect b ~ N(0, τ²). Given f, all that they say of b is their total precision P and
their mean residual, which is linear in f. So a result is taken as a *contrast* with the earlier ones of its block.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.pooling import Groups
from kernelbandits.gp.posterior.projection import Projection
from kernelbandits.gp.posterior.update import Observations

FEW_BLOCKS = 64  # the average effect of more is nearly nothing


class Observation(NamedTuple):
    """A statement that featuresᵀw is `residual`, give or take noise of the variance `noise`."""

    features: Floats
    residual: float
    noise: float

    def widened(self, size: int) -> "Observation":
        """For an inducing set that has grown since."""
        return self._replace(features=np.concatenate([self.features, np.zeros(size - len(self.features))]))


@dataclass(frozen=True)
class Blocks:
    """`variance` is τ². `means` holds each block's observations, pooled into one."""

    variance: float
    means: dict[int, Observation] = field(default_factory=dict)

    def contrast(self, block: int, own: Observation) -> Observation:
        """What an observation adds to those that its block has."""
        if block not in self.means:
            return own._replace(noise=own.noise + self.variance)
        mean = self.means[block].widened(len(own.features))
        share = self.variance / (self.variance + mean.noise)
        features = own.features - share * mean.features
        return Observation(features, own.residual - share * mean.residual, own.noise + share * mean.noise)

    def including(self, block: int, own: Observation) -> "Blocks":
        pooled = _pooled([own, self.means[block]], len(own.features)) if block in self.means else own
        return replace(self, means={**self.means, block: pooled})

    def level(self, size: int) -> Observation:
        """All the observations as one, which is what they would say of f if the blocks' effects added up to nothing."""
        return _pooled(list(self.means.values()), size)

    def loaded(self, groups: Groups, projection: Projection, residuals: Floats) -> "Blocks":
        """From groups of targets at these points, with these targets less the prior's mean."""
        sums = _Sums.of(groups, projection, residuals)
        used = np.flatnonzero(sums.precision).tolist()
        means = {k: Observation(sums.features[:, k], sums.residuals[k], 1 / sums.precision[k]) for k in used}
        return replace(self, means=means)

    def whitened(self, groups: Groups, projection: Projection, residuals: Floats) -> Iterator[Observations]:
        """The same as observations whose errors are independent, for groups that each lie in one block at most.

        Each loses the share 1 − (1 + τ²P)^(−1/2) of its block's mean, as in the GLS estimator for random effects.
        """
        if groups.shares is not None:
            sums = _Sums.of(groups, projection, residuals)
            shares = 1 - 1 / np.sqrt(1 + self.variance * sums.precision)
            common_features = (shares * sums.features).T
            residuals = residuals - groups.shares @ (shares * sums.residuals)
        for rows, features, remainder in projection.parts():
            own = features if groups.shares is None else features - (groups.shares[rows] @ common_features).T
            yield own, residuals[rows], 1 / groups.weight[rows] + remainder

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
    def of(cls, groups: Groups, projection: Projection, residuals: Floats) -> "_Sums":
        weights = 1 / (1 / groups.weight + projection.remainder)
        by_block = groups.shares.T
        precision = by_block @ weights
        divisor = np.where(precision > 0, precision, 1.0)
        features = projection.sums(groups.shares, weights)
        return cls(precision, features / divisor, by_block @ (residuals * weights) / divisor)


def _pooled(observations: list[Observation], size: int) -> Observation:
    precisions = np.array([1 / observation.noise for observation in observations])
    shares = precisions / precisions.sum()
    features = shares @ [observation.widened(size).features for observation in observations]
    return Observation(
        features, float(shares @ [observation.residual for observation in observations]), 1 / float(precisions.sum())
    )


def in_average_block(groups: Groups) -> Groups:
    """The groups, with the results that lie in no block spread over all of them."""
    from scipy import sparse

    if groups.shares is None or not 0 < np.count_nonzero(sizes := groups.shares.sum(axis=0)) <= FEW_BLOCKS:
        return groups
    outside = sparse.csr_array(1 - groups.shares.sum(axis=1)[:, None])
    return groups._replace(shares=groups.shares + outside @ sparse.csr_array(sizes[None] / sizes.sum()))


def shared_covariance(groups: Groups, variance: float) -> Floats | float:
    """What the blocks' effects add to the covariance of the groups' means."""
    return 0.0 if groups.shares is None else variance * (groups.shares @ groups.shares.T).toarray()
