"""Square roots of matrices that may be singular."""

import numpy as np
from scipy.linalg import lapack

from kernelbandits._numeric import Floats, Ints

TILT = 1e-7  # far above rounding and far below any difference that matters


def pivoted_cholesky(matrix: Floats, tolerance: float, tilt: float) -> tuple[Floats, Ints]:
    """An upper triangular U of shape (rank, n) and an order of the rows, in which UᵀU = matrix. It overwrites `matrix`.

    On a regular grid many pivots are equal, and rounding would choose among them. Every order gives a square root, but
    each turns the same normals into another draw. So earlier rows are favoured, the first over the last by `tilt`.
    """
    favour = np.linspace(1 + tilt, 1, len(matrix))
    if tilt:
        matrix *= favour * favour[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, tol=tolerance, overwrite_a=True)
    order = pivots - 1
    return np.triu(factor[:rank]) / favour[order], order


def upper_root(covariance: Floats) -> Floats:
    """S with SᵀS = covariance, whose eigenvalues lie between 0 and 1 up to rounding."""
    if not covariance.size:
        return covariance
    lower, failed = lapack.dpotrf(covariance.T, lower=True, clean=True)
    if not failed:
        return lower.T  # type: ignore[no-any-return]
    values, vectors = np.linalg.eigh(covariance)
    return np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0.0))).T)
