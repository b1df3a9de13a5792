"""The evidence of 0/1 rewards at points that seldom repeat, by marginal quasi-likelihood (Breslow and Clayton 1993).

Laplace's approximation takes one such reward to say that f lies near its mean, and so finds far too small an f. Here
the rewards are taken to be jointly normal, with about the covariances that they have under the logistic model. Let p be
their rate, and V the prior variance of the logit. Then the share κ = (1 + 2p(1 − p)V)^(−1/2) of their variance is
noise, and the rest is correlated as the logit is. That is exact to first order in V.

It is rough where the context all but decides the reward, and three corrections follow from that. Some noise always
stays. V is limited. And a normal model takes a sharp boundary for a bump, though its logit may be linear, so where V is
large the variance of the arms' smooth part is also added to that of their linear part.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.evidence import Evidence, Split
from kernelbandits.gp.fitting.families import Family
from kernelbandits.gp.fitting.marginal import Nuisance, Terms, marginal
from kernelbandits.gp.fitting.pieces import FIRST_POINTS
from kernelbandits.gp.kernels.contextual import Contextual
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.posterior.pooling import Groups

LEAST_NOISE = 0.1  # of the rewards' variance
SHARP_VARIANCE = 50.0  # of the logit, from which most rewards are all but certain
MAX_VARIANCE = 200.0


class BinaryEvidence(Evidence):
    """For a family of `Contextual` kernels, and `groups` of rewards whose rate is that of the `link`'s usual f."""

    def __init__(self, family: Family, groups: Groups, X: Floats, link: Link, **rest: Any) -> None:
        variance = link.scale / link.size  # p(1 − p)
        self._rate = variance * link.size**2  # p(1 − p)V, for a unit of the variance of f
        self._unit_of_f = self._rate**0.5
        self._size = link.size
        self._X = X
        residuals = (groups.mean - link.mean_reward(link.usual)) / variance**0.5
        standardised = groups._replace(mean=residuals, scatter=groups.scatter / variance)
        super().__init__(family, standardised, X, noise=0.0, free_mean=False, **rest)

    def kernel(self, theta: Floats) -> Contextual:
        kernel = cast(Contextual, super().kernel(theta))
        s0, s1, s2, s3, s4 = kernel.sizes
        added = s4 * min(self._variance_of(kernel) / SHARP_VARIANCE, 1.0)
        kernel = replace(kernel, sizes=np.array([s0, s1, s2 + added, s3, s4]))
        return kernel.scaled(min(MAX_VARIANCE / self._variance_of(kernel), 1.0))

    def _variance_of(self, kernel: Contextual) -> float:
        """That of the logit, at a typical point."""
        return self._size**2 * (float(kernel.diagonal(self._X).mean()) if len(self._X) else 1.0)

    def _terms(self, index: int, part: Groups, split: Split) -> Terms:
        gram, pullback = self._grams[index](split.own)
        first = np.arange(min(len(gram), FIRST_POINTS))  # which all the pieces have, so that they share one κ
        variance = float(gram[first, first].mean()) + split.block
        kappa = (1 + 2 * self._rate * variance) ** -0.5
        noise = LEAST_NOISE + (1 - LEAST_NOISE) * kappa
        factor = (1 - LEAST_NOISE) * 2 * self._rate * kappa**2 / (1 + kappa)  # (1 − noise)/variance
        gram *= factor
        nuisance = Nuisance(noise, factor * split.block, split.rate)
        terms = marginal(part, gram, lambda slope: slope, nuisance, False, self._lags[index])

        # The factor and the noise both follow from the variance, and so from the diagonal of the kernel's matrix.
        slope = terms.by_own
        by_factor = float(np.vdot(slope, gram)) + terms.by_block
        by_kappa = by_factor * (2 + kappa) / (1 + kappa) + terms.by_noise * (1 - LEAST_NOISE / noise)
        by_variance = -self._rate * kappa**2 * by_kappa
        slope *= factor
        slope[first, first] += by_variance / len(first)
        return terms._replace(by_own=pullback(slope), by_block=terms.by_block + by_variance * split.block)
