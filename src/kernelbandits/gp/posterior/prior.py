"""The prior."""

import math
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import Kernel


@dataclass(frozen=True)
class Prior:
    """f ~ GP(level, kernel) on rows of features. A level per arm is found by the arm's number in the last column.

    `block_variance` is τ². If `blocks_cancel`, their effects add up to nothing, so a result in no block is as one in an
    average block. If the kernel has terms for what is unexplored, `fitted_std` is the standard deviation without them.
    The `slopes` are the weights of earlier studies, whose means are then the last columns.
    """

    kernel: Kernel
    level: float | Floats = 0.0
    block_variance: float = 0.0
    blocks_cancel: bool = False
    fitted_std: float = math.inf
    slopes: tuple[float, ...] = ()

    def mean(self, X: Floats) -> Floats:
        if self.slopes:
            return self.level + X[:, -len(self.slopes) :] @ self.slopes
        if not isinstance(self.level, np.ndarray):
            return np.full(len(X), self.level)
        return self.level[X[:, -1].astype(np.intp)]
