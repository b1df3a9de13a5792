"""The evidence of 0/1 rewards at points that seldom repeat, by marginal quasi-likelihood (Breslow and Clayton 1993).

Laplace's approximation takes one such reward to say that f lies near its mean, and so finds far too small an f. Here the
rewards are taken to be jointly normal, with the means and the covariances that they have under the logistic model. Let
p be their rate and V the prior variance of η. Then a share κ = (1 + 2p(1 − p)V)^(−1/2) of their variance is noise, and
the rest is correlated as η is. That is exact to first order in V, and κ falls to 0 as the rewards become certain.
"""

from typing import Any

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.evidence import Evidence, Split
from kernelbandits.gp.fitting.families import Family
from kernelbandits.gp.fitting.marginal import Nuisance, Terms, marginal
from kernelbandits.gp.kernels.base import Kernel, Scaled
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.posterior.pooling import Groups

LEAST_NOISE = 0.1
MAX_VARIANCE = 100.0


class BinaryEvidence(Evidence):
    """The `groups` hold rewards, whose mean is that of the `link`'s usual f. The rest is as for `Evidence`."""

    def __init__(self, family: Family, groups: Groups, X: Floats, link: Link, **rest: Any) -> None:
        variance = link.scale / link.size  # p(1 − p)
        self._rate = variance * link.size**2  # of u, in the variance of f
        self._max_variance = MAX_VARIANCE / link.size**2
        residuals = (groups.mean - link.mean_reward(link.usual)) / variance**0.5
        standardised = groups._replace(mean=residuals, scatter=groups.scatter / variance)
        super().__init__(family, standardised, X, noise=0.0, free_mean=False, **rest)

    def kernel(self, theta: Floats) -> Kernel:
        kernel = super().kernel(theta)
        variance = np.mean([kernel.diagonal(piece.X).mean() for piece in self._pieces if len(piece.X)] or 1.0)
        return kernel if variance <= self._max_variance else Scaled(self._max_variance / float(variance), kernel)

    def _terms(self, index: int, part: Groups, split: Split) -> Terms:
        gram, pullback = self._grams[index](split.own)
        variance = float(np.diagonal(gram).mean()) + split.block
        u = self._rate * variance
        noise = LEAST_NOISE + (1 - LEAST_NOISE) * (kept := (1 + 2 * u) ** -0.5)
        factor = (1 - noise) / variance
        gram *= factor
        nuisance = Nuisance(noise, factor * split.block, split.rate)
        terms = marginal(part, gram, lambda slope: slope, nuisance, False, self.drift)

        slope = terms.by_own
        by_factor = float(np.vdot(slope, gram)) + terms.by_block
        fall = self._rate * (1 - LEAST_NOISE) * kept**3 / noise  # of ln κ, with the variance
        by_variance = by_factor * (fall * noise / (1 - noise) - 1 / variance) - terms.by_noise * fall
        slope *= factor
        slope.flat[:: len(slope) + 1] += by_variance / len(slope)
        return terms._replace(by_own=pullback(slope), by_block=terms.by_block + by_variance * split.block)
