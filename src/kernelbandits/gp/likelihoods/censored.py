"""Censored results, by expectation propagation (Minka 2001; Rasmussen and Williams 2006, section 3.6).

A result that lies on the side s = ±1 of a limit c has the likelihood Φ(s(f − c)/R), as in the Tobit model. A *site* is
a Gaussian pseudo-observation that stands in for it. The *cavity* is the posterior without that site, and the site is
chosen so that with the cavity it gives f the same mean and variance as the true likelihood does.

Laplace's approximation would not do: with little noise it puts f right on the limit, and is sure of that.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from kernelbandits._blas import solve_lower
from kernelbandits._numeric import Floats, column_norms
from kernelbandits.gp.posterior.pooling import Groups

MAX_SWEEPS = 60  # about ten are usual
DAMPING = 0.7  # the first share of each step that is taken; all sites move at once, and neighbours would overshoot
SETTLED = 1e-3  # the last sweep's change in a mean, in standard deviations
FAR = 300.0  # standard deviations on the wrong side of a limit; beyond them the variance would be lost to rounding
LEAST_SHARE = 1e-12  # a floor on ratios of variances, so that a bound which says nothing still has a finite site


class Sites(NamedTuple):
    """For single results, with the cavities that they were made from.

    Attributes:
        z: How far the cavity's mean lies on the right side of the limit, in the standard deviations of a result.
        std: That standard deviation.
        hazard: φ(z)/Φ(z).
    """

    targets: Any
    precisions: Any
    cavity_mean: Any
    cavity_variance: Any
    z: Any
    std: Any
    hazard: Any


def sites_for(limits: Any, sides: Any, noise: Any, mean: Any, variance: Any) -> Sites:
    """Given the variance of each result's `noise`, and the `mean` and the `variance` of its cavity."""
    std = np.sqrt(variance + noise)
    z = sides * (mean - limits) / std
    clipped = z.clip(-FAR, FAR)
    hazard = math.sqrt(2 / math.pi) / special.erfcx(-clipped / math.sqrt(2))
    shrinkage = np.maximum(hazard * (clipped + hazard), LEAST_SHARE)  # of the variance of the result
    precisions = shrinkage / (noise + variance * (1 - shrinkage))
    excess = np.maximum(clipped - z, 0.0)  # far on the wrong side, the hazard grows as −z does
    targets = mean + sides * std * (1 / (clipped + hazard) + excess)
    return Sites(targets, precisions, mean, variance, z, std, hazard + excess)


def propagate(groups: Groups, level: Floats | float, covariance: Floats, noises: Floats) -> Sites:
    """The sites of those groups that have `sides`, under a prior with this mean and covariance.

    Such a group holds `size` equal results, which get equal sites. `noises` has the variance of each group's mean.

    Raises:
        LinAlgError: If the covariance cannot be factored.
    """
    assert groups.sides is not None
    level = np.broadcast_to(level, groups.mean.shape)
    own, exact = np.flatnonzero(groups.sides), np.flatnonzero(groups.sides == 0)
    prior_mean, prior = level[own], covariance[np.ix_(own, own)]
    if len(exact):
        lower = _cholesky(covariance[np.ix_(exact, exact)] + np.diag(noises[exact]))
        solved = solve_lower(lower, np.column_stack([covariance[np.ix_(exact, own)], (groups.mean - level)[exact]]))
        prior_mean, prior = prior_mean + solved[:, -1] @ solved[:, :-1], prior - solved[:, :-1].T @ solved[:, :-1]

    counts, least = groups.size[own], LEAST_SHARE * covariance.diagonal()[own] + np.finfo(float).tiny
    results = groups.mean[own], groups.sides[own], noises[own] * counts
    precisions, pulls = np.zeros((2, len(own)))  # of one result; a pull is its precision times its target
    mean, variance = prior_mean, np.maximum(prior.diagonal(), least)
    damping, last_change = DAMPING, math.inf
    for _ in range(MAX_SWEEPS):
        kept = np.maximum(1 - variance * precisions, LEAST_SHARE)
        sites = sites_for(*results, (mean - variance * pulls) / kept, variance / kept)
        precisions = precisions + damping * (sites.precisions - precisions)
        pulls = pulls + damping * (sites.precisions * sites.targets - pulls)

        roots = np.sqrt(counts * precisions)
        scaled = roots[:, None] * prior
        lower = _cholesky(scaled * roots + np.eye(len(own)))
        solved = solve_lower(lower, np.column_stack([scaled, roots * (pulls / precisions - prior_mean)]))
        new_mean = prior_mean + solved[:, -1] @ solved[:, :-1]
        variance = np.maximum(prior.diagonal() - column_norms(solved[:, :-1]), least)
        change = (np.abs(new_mean - mean) / np.sqrt(variance)).max() / damping
        mean = new_mean
        if change < SETTLED:
            break
        damping, last_change = damping * (DAMPING if change > last_change else 1.0), change
    return sites._replace(targets=pulls / precisions, precisions=precisions)


def _cholesky(matrix: Floats) -> Floats:
    lower, failed = lapack.dpotrf(matrix, lower=True, clean=True)
    if failed:
        raise np.linalg.LinAlgError
    return np.ascontiguousarray(lower)
