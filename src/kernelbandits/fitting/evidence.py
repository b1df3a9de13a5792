"""How well parameters explain pooled results: the marginal likelihood times the prior, and the search for its peak.

θ holds the family's parameters, then ln(noise variance) if that is free, then ln(rate of drift × span) if that is.
A free constant mean is not in θ: generalised least squares gives it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Bools, Floats
from kernelbandits.fitting.families import Family, LogNormal
from kernelbandits.posterior.pooling import Groups

NOISE = LogNormal(math.log(0.02), 2.0)  # of the variance: wide, since users' rewards run from exact to mostly noise
DRIFT = LogNormal(math.log(0.3), 3.0)  # of the decay over all the results: from none to complete

NOISE_BOUNDS = math.log(1e-9), 3.0  # from all but exact to far more than standardised rewards can show
BOUND_SPREADS = 7  # the other parameters stay within so many standard deviations of their prior's centre
JITTER = 1e-11  # of the largest variance, so that Cholesky's method succeeds with no noise
TINY = 1e-300  # keeps a logarithm finite under a kernel that is all zeros
IMPOSSIBLE = 1e100  # the loss where the covariance cannot be factored; the optimiser needs it finite

# A slope of 0.2 in the logarithm is far inside the parameters' own uncertainty, and the next fit goes on from here.
SEARCH_OPTIONS = {"maxiter": 40, "maxfun": 60, "ftol": 0.0, "gtol": 0.2}
LOSS_DIGITS = 2  # peaks that agree to these are equal, so that rounding does not choose between them


class Drift(NamedTuple):
    """How the groups lie in time.

    Attributes:
        rate: The stated rate, or None to learn it.
        span: The time from the first result to the last.
        lags: Between each pair of groups.
        related: For each pair, whether no jump lies between them.
    """

    rate: float | None
    span: float
    lags: Floats
    related: Bools


class Evaluation(NamedTuple):
    """The negative log posterior of one θ, its gradient, and the constant mean that goes with it."""

    loss: float
    gradient: Floats
    level: float


class Evidence:
    """The evidence of `groups` of standardised rewards. `noise` is their stated variance, or None to learn it."""

    def __init__(
        self, family: Family, groups: Groups, noise: float | None, free_mean: bool, drift: Drift | None = None
    ) -> None:
        self.family = family
        self.groups = groups
        self.noise = noise
        self.free_mean = free_mean
        self.drift = drift
        priors = dict(family.priors)
        if noise is None:
            priors["noise"] = NOISE
        if drift and drift.rate is None:
            priors["drift"] = DRIFT
        self.names = list(priors)
        self.centre = np.array([prior.centre for prior in priors.values()])
        self.spread = np.array([prior.spread for prior in priors.values()])

    def split(self, theta: Floats) -> tuple[Floats, float, float]:
        """The family's parameters, the noise's variance and the rate of drift."""
        own = len(self.family.priors)
        noise = math.exp(theta[own]) if self.noise is None else self.noise
        if self.drift is None:
            return theta[:own], noise, 0.0
        rate = math.exp(theta[-1]) / self.drift.span if self.drift.rate is None else self.drift.rate
        return theta[:own], noise, rate

    def evaluate(self, theta: Floats) -> Evaluation:
        groups = self.groups
        drift = self.drift
        own, noise, rate = self.split(theta)
        gram, pullback = self.family.gram(own)
        prior_variance = np.diagonal(gram)
        diagonal = slice(None, None, len(gram) + 1)  # of a flattened matrix

        # The groups' means are jointly normal.
        jittered = noise + JITTER * prior_variance.max() + TINY
        decay = np.exp(-rate * drift.lags) * drift.related if drift else None
        covariance = gram.copy() if decay is None else gram * decay
        covariance.flat[diagonal] += jittered / groups.weight
        lower, failed = lapack.dpotrf(covariance.T, lower=True, clean=True, overwrite_a=True)
        if failed:
            return Evaluation(IMPOSSIBLE, np.zeros(len(theta)), 0.0)
        level, duals = self._level_and_duals(lower)
        loss = np.log(np.diagonal(lower)).sum()

        # Within a group, results scatter by the noise and by what drifted between them.
        within = jittered + (0.0 if decay is None else prior_variance * (1 - np.diagonal(decay)))
        freedom = groups.size - 1
        loss += 0.5 * ((groups.mean - level) @ duals + (freedom * np.log(within) + groups.scatter / within).sum())
        by_within = 0.5 * (freedom - groups.scatter / within) / within

        # The slope in the covariance is ½(C⁻¹ − duals dualsᵀ). LAPACK gives one triangle, which symmetry doubles.
        inverse = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T
        inverse.flat[diagonal] *= 0.5
        slope = inverse - np.outer(0.5 * duals, duals)
        by_others = []
        if self.noise is None:
            by_others.append(noise * (np.diagonal(slope) / groups.weight + by_within).sum())
        if drift:
            slope.flat[diagonal] -= by_within
            slope *= decay
            if drift.rate is None:
                by_others.append(-rate * np.vdot(slope * gram, drift.lags))
            slope.flat[diagonal] += by_within

        offsets = (theta - self.centre) / self.spread
        gradient = np.concatenate([pullback(slope), by_others]) + offsets / self.spread
        return Evaluation(float(loss + 0.5 * offsets @ offsets), gradient, level)

    def _level_and_duals(self, lower: Floats) -> tuple[float, Floats]:
        """The constant mean, and C⁻¹(means − level), from the Cholesky factor of C."""
        means = self.groups.mean
        of_ones, of_means = lapack.dpotrs(lower, np.column_stack([np.ones(len(means)), means]), lower=True)[0].T
        level = float(of_means.sum() / of_ones.sum()) if self.free_mean else 0.0
        return level, of_means - level * of_ones

    def maximise(self, starts: list[Floats]) -> Floats:
        """The best θ found from these starts; from the first among equals."""
        from scipy.optimize import minimize

        if not self.names:
            return self.centre
        reach = BOUND_SPREADS * self.spread
        bounds = np.column_stack([self.centre - reach, self.centre + reach])
        if self.noise is None:
            bounds[self.names.index("noise")] = NOISE_BOUNDS

        def loss_and_gradient(theta: Floats) -> tuple[float, Floats]:
            return self.evaluate(theta)[:2]

        peaks = [
            minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=SEARCH_OPTIONS)
            for start in starts
        ]
        return min(peaks, key=lambda peak: round(peak.fun, LOSS_DIGITS)).x  # type: ignore[no-any-return]
