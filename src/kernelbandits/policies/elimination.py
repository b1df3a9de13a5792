"""UCB for a user who can name candidate kernels but not the right one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from kernelbandits._checks import probability, shown
from kernelbandits._numeric import Floats
from kernelbandits.kernels import Kernel
from kernelbandits.kernels.binding import unlearned
from kernelbandits.policies.base import Belief, FullBelief, Policy
from kernelbandits.theory.widths import mixture_width

MAX_KERNELS = 64


@dataclass(frozen=True)
class EliminationUCB(Policy):
    """Play the highest upper bound over all points and all kernels left; drop a kernel that promises too much.

    Each result is charged to the kernel with the highest bound at its point. A kernel is dropped when, over the n
    results charged to it, |Σ(y − μ(x))| > √(ξn) + Σ width·σ(x). The model must state `noise` and `norm_bound`.

    Args:
        kernels: The candidates, lengthscales included. Under one of them, f's norm is at most B.
        delta: The chance that this one is ever dropped or that its band fails.
    """

    kernels: Sequence[Kernel]
    delta: float = 0.05

    def __post_init__(self) -> None:
        if not isinstance(self.kernels, Sequence) or not all(isinstance(k, Kernel) for k in self.kernels):
            raise TypeError(f"kernels must be a list of kernels, got {shown.repr(self.kernels)}")
        if not 1 <= len(self.kernels) <= MAX_KERNELS or any(map(unlearned, self.kernels)):
            raise ValueError(f"kernels must be 1 to {MAX_KERNELS} kernels with lengthscales, got {self.kernels!r}")
        object.__setattr__(self, "kernels", tuple(self.kernels))
        object.__setattr__(self, "delta", probability("delta", self.delta))

    @property
    def _needs_norm_bound(self) -> bool:
        return True

    def _width(self, B: float, R: float, regularizer: float, gain: float) -> float:
        return mixture_width(B, R, regularizer, gain, self.delta / 2)

    def _slack(self, R: float, charged: int) -> float:
        """√(ξn) with ξ = 2R² ln(2Mπ²n²/(3δ)): Hoeffding's bound at δ/2, over both signs, every kernel and every n."""
        return R * math.sqrt(
            2 * charged * math.log(2 * len(self.kernels) * (math.pi * charged) ** 2 / (3 * self.delta))
        )

    def score(self, belief: Belief) -> Floats:
        rivals = cast(FullBelief, belief).rivals
        bounds = [b.mean + self._width(b.norm_bound, b.noise, b.regularizer, b.gain) * b.std for b in rivals]
        return np.max(bounds, axis=0)  # type: ignore[no-any-return]
