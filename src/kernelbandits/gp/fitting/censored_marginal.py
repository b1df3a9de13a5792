"""The marginal likelihood of a piece in which some results are censored, as expectation propagation gives it.

It is that of the sites as if they were results, with a correction for each. At the fixed point the slopes in the
kernel are those of the first part alone, and the slopes in a limit and in its noise are those of Φ with the cavity held
fixed (Seeger 2005).
"""

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.families import Pullback
from kernelbandits.gp.fitting.marginal import JITTER, TINY, Lags, Nuisance, Terms, marginal
from kernelbandits.gp.likelihoods.censored import propagate
from kernelbandits.gp.posterior.blocks import shared_covariance
from kernelbandits.gp.posterior.pooling import Groups

LEVEL_VARIANCE = 4.0  # of a free mean; with a flat prior, bounds that all lie on one side would push it away for ever


def censored_marginal(
    groups: Groups, gram: Floats, pullback: Pullback, nuisance: Nuisance, free_mean: bool, lags: Lags | None
) -> Terms:
    """As `marginal`, for groups that have `sides`."""
    assert groups.sides is not None
    own = np.flatnonzero(groups.sides)
    given = np.zeros(len(gram)) if groups.given is None else groups.given.copy()
    covariance = gram * lags.decay(nuisance.rate) if lags else gram
    covariance = covariance + shared_covariance(groups, nuisance.block) + LEVEL_VARIANCE * free_mean
    jitter = JITTER * covariance.diagonal().max() + TINY
    sites = propagate(groups, 0.0, covariance, nuisance.noise / groups.weight + given + jitter)

    counts, noises = groups.size[own], nuisance.noise * groups.size[own] / groups.weight[own]
    # A site has a known variance, in `given`. Its infinite weight keeps the fitted noise from being added to that.
    pseudo = groups._replace(mean=groups.mean.copy(), weight=groups.weight.copy(), size=groups.size.copy(), given=given)
    pseudo.mean[own], pseudo.weight[own], pseudo.size[own] = sites.targets, np.inf, 1.0
    given[own] = 1 / (counts * sites.precisions)
    terms = marginal(pseudo, gram, pullback, nuisance, free_mean, lags, LEVEL_VARIANCE)

    widening = 1 + sites.cavity_variance * sites.precisions
    misfit = np.log(widening) + (sites.cavity_mean - sites.targets) ** 2 * sites.precisions / widening
    correction = -counts @ (special.log_ndtr(sites.z) + misfit / 2) - np.log(given[own]).sum() / 2
    terms.by_means[own] = counts * groups.sides[own] * sites.hazard / sites.std
    by_noise = counts @ (sites.hazard * sites.z * noises / sites.std**2) / 2
    return terms._replace(loss=terms.loss + correction, by_noise=terms.by_noise + by_noise)
