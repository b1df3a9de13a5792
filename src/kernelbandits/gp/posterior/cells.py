"""What results say about the remainders of the points that a full inducing set leaves out.

A *cell* is a set of points: one point by itself, or all those of a category that is one among very many. A share of a
point's remainder is √variance · u for each of its cells, where u is the cell's own N(0, 1). Each u is learned as if
the inducing set and the other cells were independent of it, so a result costs one lookup however many came before.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, row_keys

CATEGORY_SHARE = 0.8  # of a remainder: in a category that the inducing set lacks, most of it is the category's effect
LEAST_EXPLAINED = 0.01  # of a cell's variance; a build spends no memory on a cell of which less is known
UNKNOWN = 0.0, 1.0  # the mean and the variance of u


class _Layer(NamedTuple):
    """Cells that divide all points among them by some `columns`, with the mean and the variance of each u."""

    columns: slice
    share: float
    known: dict[bytes, tuple[float, float]]

    def keys(self, X: Floats) -> Any:
        return row_keys(X[:, self.columns])

    def moments(self, X: Floats) -> Floats:
        return np.array([self.known.get(key, UNKNOWN) for key in self.keys(X).tolist()]).reshape(-1, 2).T

    def observe(self, key: bytes, remainder: float, surprise: float, total: float) -> None:
        u, variance = self.known.get(key, UNKNOWN)
        covariance = (self.share * remainder) ** 0.5 * variance
        self.known[key] = u + covariance * surprise / total, max(variance - covariance**2 / total, 0.0)


class Cells:
    """All the cells of one inducing set."""

    def __init__(self, layers: Sequence[_Layer] = ()) -> None:
        self._layers = layers

    @classmethod
    def by_point_and(cls, columns: Sequence[int]) -> "Cells":
        """A cell for each point, and for each category in these columns of the features."""
        layers = [_Layer(slice(column, column + 1), CATEGORY_SHARE / len(columns), {}) for column in columns]
        return cls([*layers, _Layer(slice(None), 1 - CATEGORY_SHARE if columns else 1.0, {})])

    def copy(self) -> "Cells":
        return Cells([layer._replace(known=layer.known.copy()) for layer in self._layers])

    def touch(self, X: Floats) -> bool:
        """Whether anything is known of a cell of any row."""
        return any(layer.known and not layer.known.keys().isdisjoint(layer.keys(X).tolist()) for layer in self._layers)

    def at(self, X: Floats, remainder: Floats) -> tuple[Floats, Floats]:
        """For remainders of these prior variances: their means, and the share of each variance that is left."""
        mean = np.zeros(len(X))
        left = np.ones(len(X))
        for layer in self._layers:
            u, variance = layer.moments(X)
            mean += np.sqrt(layer.share * remainder) * u
            left -= layer.share * (1 - variance)
        return mean, np.maximum(left, 0.0)

    def shared_with(self, x: Floats, X: Floats) -> Bools:
        """Which rows of X are in a cell of x."""
        is_shared = np.zeros(len(X), dtype=bool)
        for layer in self._layers:
            is_shared |= (X[:, layer.columns] == x[:, layer.columns]).all(axis=1)
        return is_shared

    def observe(self, x: Floats, remainder: float, surprise: float, total: float) -> None:
        """Take in a result that lay `surprise` above its forecast, whose variance was `total`."""
        for layer in self._layers:
            layer.observe(layer.keys(x).item(), remainder, surprise, total)

    def expect(self, X: Floats, remainders: Floats, totals: Floats) -> None:
        """The same for results that are yet to come."""
        for layer in self._layers:
            for key, remainder, total in zip(layer.keys(X).tolist(), remainders.tolist(), totals.tolist(), strict=True):
                if remainder:
                    layer.observe(key, remainder, 0.0, total)

    def load(self, X: Floats, remainder: Floats, residuals: Floats, noise: Floats) -> None:
        """Start from what the inducing set leaves unexplained at the rows of X, one layer after another."""
        unexplained = 1.0
        for layer in self._layers:
            unexplained = max(unexplained - layer.share, 0.0)
            keys, cell = np.unique(layer.keys(X), return_inverse=True)
            loading = np.sqrt(layer.share * remainder)
            weighted = loading / (noise + unexplained * remainder)
            variance = 1 / (1 + np.bincount(cell, weighted * loading))
            u = variance * np.bincount(cell, weighted * residuals)
            residuals = residuals - loading * u[cell]
            kept = variance <= 1 - LEAST_EXPLAINED
            moments = zip(u[kept].tolist(), variance[kept].tolist(), strict=True)
            layer.known.update(zip(keys[kept].tolist(), moments, strict=True))
