"""The multipliers of σ. R is the noise, B the norm bound, λ the regulariser and γ the gain after t − 1 rounds."""

import math
from typing import Any

import numpy as np

from kernelbandits._numeric import compilable

REGULARIZER_FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0)


@compilable
def igp_width(B: float, R: float, regularizer: float, gain: float, delta: float, as_published: bool) -> float:
    """B + (R/√λ) √(2(γ + 1 + ln(1/δ))). The paper has R for R/√λ, which is valid only for λ ≥ 1."""
    scale = R if as_published else R / math.sqrt(regularizer)
    return B + scale * math.sqrt(2 * (gain + 1 + math.log(1 / delta)))


@compilable
def gp_ucb_width(B: float, gain: float, t: int, delta: float) -> float:
    """√(2B² + 300 γ ln³(t/δ)), from Srinivas et al. (2010)."""
    return math.sqrt(2 * B * B + 300 * gain * math.log(t / delta) ** 3)


@compilable
def bayesian_width(arms: int, t: int, delta: float) -> float:
    """√(2 ln(N t² π²/(6δ))), for f drawn from the prior on N arms."""
    return math.sqrt(2 * math.log(arms * (t * math.pi) ** 2 / (6 * delta)))


@compilable
def noise_radius(R: float, gain: Any, delta: float) -> Any:
    """R²(2I + 2 ln(1/δ)): at all times at once, this bounds the self-normalized statistic."""
    return R * R * (2 * gain + 2 * math.log(1 / delta))


@compilable
def mixture_width(B: float, R: float, regularizer: float, gain: float, delta: float) -> float:
    """√(B² + (R²/λ)(2I + 2 ln(1/δ))), after Flynn and Reeb (2025). It needs the realised gain I."""
    return math.sqrt(B * B + noise_radius(R, gain, delta) / regularizer)


def fixed_design_width(B: float, R: float, regularizer: float, arms: int, delta: float) -> float:
    """B + (R/√λ) √(2 ln(2N/δ)), from Vakili et al. (2021): for N arms at one time, if no reward steered the pulls."""
    return B + R * math.sqrt(2 * math.log(2 * arms / delta) / regularizer)


def squared_width_at(a: Any, misfit_at_a: Any, misfit: Any, B: float, R: float, gain: Any, delta: float) -> Any:
    """wₐ² = B² + (q(λ) − q(a) + R²(2I + 2 ln(1/δ)))/a, the mixture bound around μₐ. Below 0, it refutes the model."""
    return B * B + (misfit - misfit_at_a + noise_radius(R, gain, delta)) / a


def noise_energy_bound(R: float, rounds: int, level: float) -> float:
    """A bound on Σε² that holds at all times with probability 1 − level.

    For R-sub-Gaussian ε, E exp(sε²/2R²) ≤ (1 − s)^(−1/2); Ville's inequality is applied for four values of s.
    """
    s = np.array([0.03, 0.15, 0.5, 0.85])
    return R * R * float(((2 * math.log(len(s) / level) - rounds * np.log1p(-s)) / s).min())
