"""The penalised likelihood of results pooled into n groups, with the constant mean fitted by generalised least squares.

θ holds the family's parameters, then ln(noise variance) if that is free, then ln(rate of drift × span) if that is.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Floats
from kernelbandits.fitting.families import NOISE, RATE, Family
from kernelbandits.posterior.prior import Groups

LEAST_NOISE = 1e-9  # a variance, for rewards of unit size


@dataclass
class Likelihood:
    """`noise` (a variance) and `rate` are None where they are learned. Groups in different `eras` are unrelated."""

    family: Family
    groups: Groups
    noise: float | None
    free_mean: bool
    rate: float | None = 0.0
    lags: Floats | None = None
    eras: Floats | None = None
    span: float = 1.0

    def __post_init__(self) -> None:
        priors = self.family.priors + [NOISE] * (self.noise is None) + [RATE] * (self.rate is None)
        self.centre, self.spread = np.array(priors).reshape(-1, 2).T
        self.bounds = np.column_stack([self.centre - 7 * self.spread, self.centre + 7 * self.spread])
        if self.noise is None:
            self.bounds[len(self.family.priors)] = math.log(LEAST_NOISE), 3.0

    def split(self, theta: Floats) -> tuple[Floats, float, float]:
        """The family's parameters, the noise variance and the rate."""
        own = len(self.family.priors)
        noise = math.exp(theta[own]) if self.noise is None else self.noise
        return theta[:own], noise, math.exp(theta[-1]) / self.span if self.rate is None else self.rate

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        return self.evaluate(theta)[:2]

    def evaluate(self, theta: Floats) -> tuple[float, Floats, float]:
        """The negative log posterior, its gradient, and the mean."""
        own, noise, rate = self.split(theta)
        _, count, mean, scatter, *_ = self.groups
        gram, pullback = self.family.gram(own)
        diagonal, stride = np.diagonal(gram), len(gram) + 1
        floored = noise + 1e-11 * diagonal.max() + 1e-300
        decay = None if self.lags is None else np.exp(-rate * self.lags) * self.eras
        covariance = gram.copy() if decay is None else gram * decay
        covariance.flat[::stride] += floored / count
        lower, failed = lapack.dpotrf(covariance.T, lower=True, clean=True, overwrite_a=True)
        if failed:
            return 1e100, np.zeros(len(theta)), 0.0
        value = np.log(np.diagonal(lower)).sum()
        ones, solved = lapack.dpotrs(lower, np.column_stack([np.ones(len(mean)), mean]), lower=True)[0].T
        level = float(solved.sum() / ones.sum()) if self.free_mean else 0.0
        solved = solved - level * ones
        # Within a group, results scatter by the noise and by what drifted between them.
        within = floored + (0.0 if decay is None else diagonal * (1 - np.diagonal(decay)))
        value += 0.5 * ((mean - level) @ solved + ((count - 1) * np.log(within) + scatter / within).sum())
        by_within = 0.5 * (count - 1 - scatter / within) / within

        inverse = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T  # one triangle, which symmetry doubles
        inverse.flat[::stride] *= 0.5
        slope = inverse - np.outer(0.5 * solved, solved)
        others = [noise * (np.diagonal(slope) / count + by_within).sum()] * (self.noise is None)
        if decay is not None:
            slope.flat[::stride] -= by_within
            slope *= decay
            others += [-rate * np.vdot(slope * gram, self.lags)] * (self.rate is None)
            slope.flat[::stride] += by_within
        offsets = (theta - self.centre) / self.spread
        gradient = np.concatenate([pullback(slope), others]) + offsets / self.spread
        return float(value + 0.5 * offsets @ offsets), gradient, level

    def maximise(self, start: Floats | None, restart: bool) -> Floats:
        """The best θ found from `start`, and with `restart` from the prior's centre too."""
        from scipy.optimize import minimize

        if not len(self.centre):
            return self.centre  # type: ignore[no-any-return]
        starts = [self.centre] if start is None else [start, self.centre] if restart else [start]
        options = {"maxiter": 40, "ftol": 0.0, "gtol": 0.2, "maxfun": 60}
        found = [minimize(self, x, jac=True, method="L-BFGS-B", bounds=self.bounds, options=options) for x in starts]
        return min(found, key=lambda result: round(result.fun, 2)).x  # type: ignore[no-any-return]
