"""The two ways in which results enter a square root: one at a time, or all at once.

Weights w have the prior N(0, I), and f(x) = φ(x)ᵀw. The posterior is N(θ, SᵀS).
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from scipy.linalg import lapack

from kernelbandits._blas import solve_lower
from kernelbandits._numeric import Floats, column_norms, compilable

QR_BLOCK = 32  # LAPACK's usual block size
MANY_ROWS = 2048  # results in one part, from which the time of QR matters
MAX_CONDITION = 1e8  # of the normal equations, which then keep at least half the digits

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
    upper, rest = _by_normal_equations(size + 1, map(_weighted, parts))
    for rows in rest:
        upper = lapack.dtpqrt(0, min(QR_BLOCK, size + 1), upper, rows, overwrite_a=True, overwrite_b=True)[0]
    upper = upper[:size] * np.sign(np.diagonal(upper)[:size, None])
    root = np.ascontiguousarray(solve_lower(np.ascontiguousarray(upper[:, :size].T), np.eye(size)))
    return upper[:, size] @ root, root, float(np.log(np.diagonal(upper)).sum())


def _weighted(part: Observations) -> Floats:
    """A row for each result, with its residual last."""
    features, residuals, noise = part
    rows = np.vstack([features, residuals])
    rows /= np.sqrt(noise)
    return rows.T


def _by_normal_equations(width: int, parts: Iterator[Floats]) -> tuple[Floats, Iterator[Floats]]:
    """The R of a QR factorisation of the identity and some first parts, in under half the time; and the other parts.

    It takes large parts for as long as the trace, which bounds the condition number, shows that to be safe.
    """
    normal, trace = np.eye(width), 0.0
    for rows in parts:
        if len(rows) < MANY_ROWS or not (more := trace + column_norms(rows).sum()) <= MAX_CONDITION:
            parts = chain([rows], parts)
            break
        normal += rows.T @ rows
        trace = more
    return (lapack.dpotrf(normal.T, overwrite_a=True)[0] if trace else normal), parts
