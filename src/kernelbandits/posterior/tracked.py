"""The mean and variance of N arms, kept up to date beside a basis of m points.

It holds the kernel between the basis and the arms, (m, N), and a round makes one pass over that.
"""

import copy
import math
from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats, add_scaled
from kernelbandits.posterior.prior import Prior

MAX_CELLS = 2**27  # 1 GiB


class Tracked:
    """Copies share the buffer. Only the newest copy may grow it: rows past a copy's own are scratch."""

    def __init__(self, prior: Prior, points: Floats, capacity: int) -> None:
        self.prior, self.points = prior, points
        self.buffer = np.empty((min(capacity, MAX_CELLS // len(points)), len(points)))  # pages are taken as rows fill
        self.size = 0
        self.level, self.whole = prior.mean(points), prior.kernel.diagonal(points)
        self.mean, self.variance = self.level.copy(), self.whole.copy()
        self._last: tuple[bytes, Floats, float] | None = None

    @property
    def cross(self) -> Floats:
        return self.buffer[: self.size]

    def copy(self) -> "Tracked":
        twin = copy.copy(self)
        twin.mean, twin.variance = self.mean.copy(), self.variance.copy()
        return twin

    def grow(self, x: Floats) -> bool:
        """Add a new point of the basis, if there is room."""
        if self.size == len(self.buffer):
            return False
        self.buffer[self.size] = self.prior.kernel.matrix(x, self.points)[0]
        self.size += 1
        return True

    def observe(self, key: bytes, duals: Callable[[], Floats], surprise: float, total: float, noise: float) -> None:
        """`duals` gives the point's covariance as a sum of kernels on the basis; `total` is its variance with noise."""
        if self._last is not None and self._last[0] == key:  # a repeat only rescales the covariance
            covariance = self._last[1] * self._last[2]
        else:
            covariance = duals() @ self.cross
        add_scaled(self.mean, surprise / total, covariance)
        add_scaled(self.variance, -1.0, covariance * (covariance / total))
        self._last = key, covariance, noise / total

    def forget(self, kept: float) -> None:
        self.mean = self.level + math.sqrt(kept) * (self.mean - self.level)
        self.variance = kept * self.variance + (1 - kept) * self.whole
        self._last = None
