"""The marginal likelihood of one piece of pooled results, and its slopes. C is the covariance of the groups' means."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.gp.fitting.families import Pullback
from kernelbandits.gp.posterior.blocks import shared_covariance
from kernelbandits.gp.posterior.pooling import Groups

JITTER = 1e-11  # of the largest variance, so that Cholesky's method succeeds with no noise
TINY = 1e-300  # keeps a logarithm finite under a kernel that is all but 0


class Lags(NamedTuple):
    """The `times` between each pair of some groups, and whether they are `related`, with no jump between them."""

    times: Floats
    related: Bools

    def decay(self, rate: float) -> Floats:
        """The correlation in time of each pair."""
        return np.exp(-rate * self.times) * self.related


class Drift(NamedTuple):
    """How the groups lie in time.

    Attributes:
        rate: The given rate, or None to learn it.
        span: The time from the first result to the last.
        eras: For each group, the count of the jumps before it.
    """

    rate: float | None
    span: float
    eras: Ints

    def among(self, groups: Groups, rows: Ints) -> Lags:
        return Lags(groups.take(rows).lags(), self.eras[rows, None] == self.eras[rows])


class Nuisance(NamedTuple):
    """What lies between f and the results: the variances of the `noise` and of a `block`, and the `rate` of drift."""

    noise: float
    block: float
    rate: float


class Terms(NamedTuple):
    """The negative log likelihood, the constant mean with its precision, and the slopes of the loss.

    The slopes are in the logarithms of θ's parts, and in each group's mean and scatter.
    """

    loss: float
    level: float
    level_precision: float
    by_own: Floats
    by_noise: float
    by_block: float
    by_rate: float
    by_means: Floats
    by_scatter: Floats


def marginal(
    groups: Groups,
    gram: Floats,
    pullback: Pullback,
    nuisance: Nuisance,
    free_mean: bool,
    lags: Lags | None,
    level_variance: float = np.inf,
) -> Terms:
    """Raises `LinAlgError` if C cannot be factored. `level_variance` is that of the prior of a free mean."""
    noise, block_variance, rate = nuisance
    prior_variance = np.diagonal(gram)
    diagonal = slice(None, None, len(gram) + 1)  # of a flattened matrix

    # The groups' means are jointly normal.
    jitter = JITTER * float(prior_variance.max() or 1.0)  # a linear kernel is 0 at the origin
    jittered = noise + jitter + TINY
    decay = lags.decay(rate) if lags else None
    covariance = gram.copy() if decay is None else gram * decay
    covariance.flat[diagonal] += jittered / groups.weight
    if groups.given is not None:
        covariance.flat[diagonal] += groups.given + jitter
    if groups.shares is not None:
        shared = shared_covariance(groups, block_variance)
        covariance += shared
    lower, failed = lapack.dpotrf(covariance.T, lower=True, clean=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    of_ones, of_means = lapack.dpotrs(lower, np.column_stack([np.ones(len(gram)), groups.mean]), lower=True)[0].T
    level_precision = of_ones.sum() + 1 / level_variance
    level = of_means.sum() / level_precision if free_mean else 0.0
    duals = of_means - level * of_ones
    loss = np.log(np.diagonal(lower)).sum() + 0.5 * (groups.mean - level) @ duals

    # The slope in C is ½(C⁻¹ − duals dualsᵀ). LAPACK gives one triangle, which symmetry doubles.
    inverse = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T
    inverse.flat[diagonal] *= 0.5
    slope = inverse - np.outer(0.5 * duals, duals)
    if free_mean:
        loss += 0.5 * (np.log(level_precision) + level**2 / level_variance)
        slope -= np.outer(0.5 / level_precision * of_ones, of_ones)

    # Within a group, results scatter by the noise and by what drifted between them.
    within = jittered + prior_variance * (0.0 if decay is None else 1 - np.diagonal(decay))
    if groups.given_within is not None:
        within = within + groups.given_within
    freedom = groups.size - 1
    loss += 0.5 * (freedom * np.log(within) + groups.scatter / within).sum()
    by_within = 0.5 * (freedom - groups.scatter / within) / within

    by_noise = noise * (np.diagonal(slope) / groups.weight + by_within).sum()
    by_block = 0.0 if groups.shares is None else float(np.vdot(slope, shared))
    by_rate = 0.0
    if lags:
        slope.flat[diagonal] -= by_within
        slope *= decay
        by_rate = -rate * np.vdot(slope * gram, lags.times)
        slope.flat[diagonal] += by_within
    return Terms(loss, level, level_precision, pullback(slope), by_noise, by_block, by_rate, duals, 0.5 / within)
