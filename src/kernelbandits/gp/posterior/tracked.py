"""The mean and variance of N arms, kept up to date beside an inducing set of m points.

It holds the kernel between the inducing set and the arms, (m, N), and a round makes one pass over that.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelbandits._blas import axpy
from kernelbandits._numeric import Floats, Ints
from kernelbandits._parts import in_parts
from kernelbandits.gp.posterior.prior import Prior

MAX_CELLS = 2**27  # 1 GiB
FEW_CELLS = 2**24  # 128 MB; a smaller buffer grows with its rows, while a larger one is never copied
PART = 2**16  # cells that are worked on at a time, which stay in the processor's cache


@dataclass
class _Buffer:
    """Room for the kernel's rows, which copies share. A frozen copy relies on the first `pinned` of them."""

    rows: Floats
    pinned: int = 0

    def reserve(self, count: int, room: int) -> None:
        """At least `count` rows, and at most `room`. Pages of a large buffer are taken only as rows fill."""
        old = self.rows
        if count > len(old):
            width = old.shape[1]
            rows = np.empty((min(2 * count, room) if room * width < FEW_CELLS else room, width))
            rows[: len(old)] = old
            self.rows = rows


class Pull(NamedTuple):
    """The latest point observed. Its covariance with the arms is now `factor` times the `vector`."""

    key: bytes
    vector: Floats
    factor: float


class Tracked:
    """Rows of the buffer past a copy's own `size` are scratch: whichever copy grows next writes over them.

    Attributes:
        points: The features of the arms.
        left: The share of each one's remainder that its cells leave unknown; None while that is all of it.
    """

    def __init__(self, prior: Prior, points: Floats, inducing_points: Floats, room: int) -> None:
        """The rows of `cross` for these points of the inducing set are left to be filled."""
        self.prior = prior
        self.points = points
        self.inducing_points = inducing_points
        self.room = room
        self._level = prior.mean(points)
        self._whole = prior.kernel.diagonal(points)
        self.mean = self._level.copy()
        self.variance = self._whole.copy()
        self.left: Floats | None = None
        self._buffer = _Buffer(np.empty((0, len(points))))
        self._buffer.reserve(self.size, room)
        self._latest: Pull | None = None

    @property
    def size(self) -> int:
        return len(self.inducing_points)

    @property
    def cross(self) -> Floats:
        """The kernel between the inducing set and the arms."""
        return self._buffer.rows[: self.size]

    def copy(self) -> "Tracked":
        other = copy.copy(self)
        other.mean = self.mean.copy()
        other.variance = self.variance.copy()
        other.left = None if self.left is None else self.left.copy()
        return other

    def put(self, arms: Ints | slice, mean: Floats, variance: Floats, left: Floats | None) -> None:
        """Set what is known of some arms."""
        self.mean[arms] = mean
        self.variance[arms] = variance
        if left is not None:
            if self.left is None:
                self.left = np.ones(len(self.points))
            self.left[arms] = left

    def pin(self) -> None:
        """Keep this copy's rows as they are for good."""
        self._buffer.pinned = max(self._buffer.pinned, self.size)

    def detach(self) -> None:
        """Move this copy's rows to a buffer of its own."""
        known = self.cross
        self._buffer = _Buffer(np.empty_like(self._buffer.rows))
        self.cross[:] = known

    def catch_up(self) -> None:
        """Call this before reading; here there is nothing to do."""

    def grow(self, inducing_points: Floats) -> bool:
        """Take in the new points at the end of the inducing set, if there is room."""
        if len(inducing_points) > self.room:
            return False
        new = slice(self.size, len(inducing_points))
        if new.start == new.stop:
            return True
        if self.size < self._buffer.pinned:  # an earlier copy is taking another course, as after a late result
            self.detach()
        self._buffer.reserve(new.stop, self.room)
        cross = self.prior.kernel._against(inducing_points[new])

        def fill(part: slice) -> None:
            self._buffer.rows[new, part] = cross(self.points[part])

        in_parts(fill, len(self.points), PART // (new.stop - new.start), len(self.points))
        self.inducing_points = inducing_points
        return True

    def observe(self, key: bytes, duals: Callable[[], Floats], surprise: float, total: float, noise: float) -> None:
        """`duals` gives the point's covariance as a sum of kernels on the inducing set.

        `total` is its variance with noise. The `key` names the point, and is empty for what is no one point.
        """
        latest = self._latest_at(key)
        covariance = latest.vector * latest.factor if latest else self._combined(duals())
        axpy(covariance, self.mean, len(covariance), surprise / total)
        self.variance -= covariance * (covariance / total)
        self._latest = Pull(key, covariance, noise / total)

    def _latest_at(self, key: bytes) -> Pull | None:
        """The latest pull, if it was of this point."""
        return self._latest if self._latest and self._latest.key == key != b"" else None

    def _combined(self, duals: Floats) -> Floats:
        combined = np.empty(len(self.points))

        def combine(part: slice) -> None:
            np.matmul(duals, self.cross[:, part], out=combined[part])

        in_parts(combine, len(self.points), PART, len(self.points))
        return combined

    def forget(self, kept: float) -> None:
        self.mean = self._level + math.sqrt(kept) * (self.mean - self._level)
        self.variance = kept * self.variance + (1 - kept) * self._whole
        self._latest = None
