"""The two ways in which results enter a square root: one at a time, or all at once.

Weights w have the prior N(0, I), and f(x) = φ(x)ᵀw. The posterior is N(θ, SᵀS).
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from kernelbandits._blas import solve_lower
from kernelbandits._numeric import Floats, compilable

QR_BLOCK = 32  # LAPACK's usual block size

Observations = tuple[Floats, Floats, Floats]
"""Of n independent results: (m, n) features, the targets less their prior mean, and each one's noise variance."""


@compilable
def potter(variance: float, kept: float) -> float:
    """Potter's update: with a = Sφ, adding this times a(Sᵀa)ᵀ to S leaves the share `kept` of the `variance` there."""
    return (math.sqrt(kept) - 1.0) / variance if kept < 1.0 else 0.0


@compilable
def information(variance: float, noise: float) -> float:
    """What one result adds to the gain, given the variances of f and of the result's noise."""
    return 0.5 * math.log1p(variance / noise)


def solve(size: int, parts: Iterable[Observations]) -> tuple[Floats, Floats, float]:
    """θ, S and the gain, for so many weights.

    By QR, because the normal equations lose twice as many digits, which matters when the noise is tiny.
    """
    upper = np.eye(size + 1)
    for features, residuals, noise in parts:
        rows = (np.vstack([features, residuals]) / np.sqrt(noise)).T
        upper = lapack.dtpqrt(0, min(QR_BLOCK, size + 1), upper, rows, overwrite_a=True, overwrite_b=True)[0]
    upper = upper[:size] * np.sign(np.diagonal(upper)[:size, None])
    root = np.ascontiguousarray(solve_lower(np.ascontiguousarray(upper[:, :size].T), np.eye(size)))
    return upper[:, size] @ root, root, float(np.log(np.diagonal(upper)).sum())
