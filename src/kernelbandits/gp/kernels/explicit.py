"""Kernels given by their features or by their matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelbandits._checks import finite_array
from kernelbandits._numeric import Floats, column_norms
from kernelbandits.gp.kernels.base import Kernel, Selected, column_names, seeing
from kernelbandits.gp.kernels.layout import Layout

MAX_PRECOMPUTED = 10_000


@dataclass(frozen=True)
class Linear(Kernel):
    """k = xᵀx′. On arms it runs in feature space, at O(Nd) a round.

    Args:
        columns: The names of the inputs that the kernel sees; by default all.
    """

    columns: Sequence[str] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", column_names(self.columns))

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return X @ Y.T

    def diagonal(self, X: Floats) -> Floats:
        return column_norms(X.T)

    def _bind_to(self, layout: Layout) -> Kernel:
        return seeing(self, self.columns, layout)


class Precomputed(Kernel):
    """k(i, j) = matrix[i, j] for the arms numbered i and j. `k(X, Y)` takes arm numbers.

    Args:
        matrix: Symmetric and positive semi-definite, with a row per arm. It may be singular.
    """

    def __init__(self, matrix: Any) -> None:
        if hasattr(matrix, "__len__") and len(matrix) > MAX_PRECOMPUTED:
            raise ValueError(f"matrix is limited to {MAX_PRECOMPUTED:,} rows, got {len(matrix):,}; use a formula")
        values = finite_array("matrix", matrix, 2)
        if values.shape[0] != values.shape[1] or not values.size:
            raise ValueError(f"matrix must be square and not empty, got shape {values.shape}")
        scale = np.abs(values).max() or 1.0
        if (skew := np.abs(values - values.T).max()) > 1e-6 * scale:
            raise ValueError(f"matrix must be symmetric, but differs from its transpose by {skew:.3g}")
        self.values = _without_negative_rounding((values + values.T) / 2, scale)
        self.values.flags.writeable = False

    def _arms(self, X: Floats) -> Any:
        arms = X[:, 0].astype(np.intp)
        if X.shape[1] != 1 or (arms != X[:, 0]).any() or (arms < 0).any() or (arms >= len(self.values)).any():
            raise ValueError(f"a Precomputed kernel knows only the arms numbered 0 to {len(self.values) - 1}")
        return arms

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self.values[np.ix_(self._arms(X), self._arms(Y))]  # type: ignore[no-any-return]

    def diagonal(self, X: Floats) -> Floats:
        return np.diagonal(self.values)[self._arms(X)]  # type: ignore[no-any-return]

    def _bind_to(self, layout: Layout) -> Kernel:
        return self if layout.arm_column is None else Selected(self, [layout.arm_column])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Precomputed) and np.array_equal(self.values, other.values)

    def __hash__(self) -> int:
        return hash(self.values.shape)

    def __repr__(self) -> str:
        return f"Precomputed({len(self.values)} × {len(self.values)})"


def _without_negative_rounding(matrix: Floats, scale: float) -> Floats:
    """A matrix as given if it is positive semi-definite; the nearest one that is, if it was only rounded."""
    try:
        np.linalg.cholesky(matrix + 1e-13 * len(matrix) * scale * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        if values[0] < -1e-6 * max(values[-1], scale):
            raise ValueError(f"matrix must be positive semi-definite, but has the eigenvalue {values[0]:.3g}") from None
        factor = vectors * np.sqrt(np.maximum(values, 0.0))
        matrix = factor @ factor.T
    return matrix
