"""The mean and variance of N arms, kept up to date beside a basis of m points, in O(mN) memory and time a round."""

import copy
import math

import numpy as np

from kernelbandits._numeric import Floats, add_scaled, column_norms
from kernelbandits.posterior.prior import Prior

MAX_CELLS = 2**27  # of the (m, N) features: 1 GiB


class Tracked:
    """Copies share the buffer of features. Only the newest copy may grow it: rows past a copy's own are scratch."""

    def __init__(self, prior: Prior, points: Floats, capacity: int) -> None:
        self.prior, self.points = prior, points
        self.buffer = np.empty((min(capacity, MAX_CELLS // len(points)), len(points)))  # pages are taken as rows fill
        self.size = 0
        self.level, self.whole = prior.mean(points), prior.kernel.diagonal(points)
        self.mean, self.variance = self.level.copy(), self.whole.copy()
        self._last: tuple[bytes, Floats, float] | None = None

    @property
    def features(self) -> Floats:
        return self.buffer[: self.size]

    def copy(self) -> "Tracked":
        twin = copy.copy(self)
        twin.mean, twin.variance = self.mean.copy(), self.variance.copy()
        return twin

    def fill(self, part: slice, features: Floats, weights: Floats, root: Floats) -> None:
        """Set some of the arms from their features and the weights' posterior."""
        self.size = len(features)
        self.buffer[: self.size, part] = features
        self.mean[part] += weights @ features
        self.variance[part] += column_norms(root @ features) - column_norms(features)

    def grow(self, x: Floats, features: Floats, pivot: float) -> bool:
        """Add the feature of a new point of the basis, if there is room."""
        if self.size == len(self.buffer):
            return False
        self.buffer[self.size] = (self.prior.kernel.matrix(x, self.points)[0] - features @ self.features) / pivot
        self.size += 1
        return True

    def observe(self, key: bytes, column: Floats, surprise: float, total: float, noise: float) -> None:
        """`column` is the point's covariance with the weights, and `total` its variance with the noise."""
        if self._last is not None and self._last[0] == key:  # a repeat only rescales the covariance
            covariance = self._last[1] * self._last[2]
        else:
            covariance = column @ self.features
        add_scaled(self.mean, surprise / total, covariance)
        add_scaled(self.variance, -1.0, covariance * (covariance / total))
        self._last = key, covariance, noise / total

    def forget(self, kept: float) -> None:
        self.mean = self.level + math.sqrt(kept) * (self.mean - self.level)
        self.variance = kept * self.variance + (1 - kept) * self.whole
        self._last = None
