"""The self-normalized inequality, and the norm that the theorems bound."""

import math
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._checks import finite_array, positive, probability
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.posterior import root
from kernelbandits.theory.gain import as_points, prior_on
from kernelbandits.theory.widths import noise_radius


class Concentration(NamedTuple):
    """The statistic and its bound after each round."""

    statistic: Floats
    bound: Floats


def self_normalized(
    kernel: Kernel, points: Any, errors: Any, *, noise: float, delta: float = 0.05, eta: float = 0.0
) -> Concentration:
    """εᵀ((Kₜ + ηI)⁻¹ + I)⁻¹ε and its bound 2R² ln(√det((1 + η)I + Kₜ)/δ), for every t.

    With probability 1 − δ the statistic stays under the bound at all times, however the points were chosen.

    Args:
        kernel: The kernel.
        points: The (T, d) points, in the order played.
        errors: The noise ε of each round.
        noise: R, its sub-Gaussian constant.
        delta: δ.
        eta: η ≥ 0. At 0 the statistic is εᵀKₜ(Kₜ + I)⁻¹ε.
    """
    distinct, arms = np.unique(as_points(points), axis=0, return_inverse=True)
    errors = finite_array("errors", errors, 1)
    regularizer = 1 + positive("eta", eta, or_zero=True)
    noise = positive("noise", noise, or_zero=True)
    delta = probability("delta", delta)
    if len(errors) != arms.size:
        raise ValueError(f"errors must have one value per point, got {len(errors)} for {arms.size} points")
    state = prior_on(kernel, distinct)
    steps = np.empty(len(errors))
    gains = np.empty(len(errors))
    for t, (arm, error) in enumerate(zip(arms.ravel().tolist(), errors.tolist(), strict=True)):
        # The statistic is ‖ε‖² − εᵀ(K + (1 + η)I)⁻¹ε, and the last term is a sum over the innovations.
        steps[t] = error**2 - (error - state.mean[arm]) ** 2 / (state.variance[arm] + regularizer)
        root.observe(state, arm, error, 1 / regularizer)
        gains[t] = state.scalars[root.GAIN] + (t + 1) * math.log(regularizer) / 2
    return Concentration(np.cumsum(steps), noise_radius(noise, gains, delta))


def rkhs_norm(kernel: Kernel, points: Any, values: Any) -> float:
    """√(fᵀK⁺f): the least norm of a function with these values at the (N, d) points; infinite if there is none."""
    points = as_points(points)
    values = finite_array("values", values, 1)
    if len(values) != len(points):
        raise ValueError(f"values must have one value per point, got {len(values)} for {len(points)} points")
    factor = prior_on(kernel, points).root
    weights = np.linalg.lstsq(factor.T, values)[0]
    reached = np.abs(weights @ factor - values).max() <= 1e-6 * np.abs(values).max()
    return float(np.linalg.norm(weights)) if reached else math.inf
