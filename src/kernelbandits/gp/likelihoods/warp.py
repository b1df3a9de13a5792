"""A scale for rewards whose bad side spans decades: as they are from the top up, and logarithmic far below it."""

import math
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.pooling import Groups

MAX_EXPONENT = 100.0  # keeps a reward finite however low the model thinks that f may be


class Warp(NamedTuple):
    """A point that lies d below `top` is put ln(1 + bend · d)/bend below it. With no bend, all stay where they are."""

    top: float = 0.0
    bend: float = 0.0

    def forward(self, means: Any) -> Any:
        if not self.bend:
            return means
        below = np.maximum(self.top - means, 0.0)
        return np.maximum(means, self.top) - np.log1p(self.bend * below) / self.bend

    def backward(self, f: Any) -> Any:
        if not self.bend:
            return f
        return np.maximum(f, self.top) - np.expm1(self.exponent(f)) / self.bend

    def forward_one(self, mean: float) -> float:
        """`forward` without NumPy, which takes ten times as long over one number."""
        return mean if mean >= self.top else self.top - math.log1p(self.bend * (self.top - mean)) / self.bend

    def backward_one(self, f: float) -> tuple[float, float]:
        """Likewise `backward`, and its slope."""
        rise = math.expm1(min(self.bend * max(self.top - f, 0.0), MAX_EXPONENT))
        return max(f, self.top) - rise / self.bend, 1 + rise

    def stretch(self, f: Floats) -> Floats:
        """The slope of `backward`."""
        return np.exp(self.exponent(f))  # type: ignore[no-any-return]

    def exponent(self, f: Any) -> Any:
        return np.minimum(self.bend * np.maximum(self.top - f, 0.0), MAX_EXPONENT)


NO_WARP = Warp()


class Warped(NamedTuple):
    """Groups whose means have been warped, and standardised again: a mean is shift + scale · warp.backward(f).

    `log_slope` is the logarithm of the factor by which that has multiplied the density of the results.
    """

    groups: Groups
    warp: Warp
    shift: float
    scale: float
    log_slope: float


def warped(groups: Groups, bend: float, weights: Floats | float = 1.0) -> Warped:
    """Each point's mean is warped, and not each reward, so that the best point is still that of the best mean.

    `weights` says how many times each group counts in `log_slope`.
    """
    top = groups.mean.item(groups.mean.argmax())
    depths = bend * (top - groups.mean)
    log_stretches = np.log1p(depths)
    scatter = groups.scatter / np.square(1 + depths)
    mean_log = float(log_stretches.sum()) / len(depths)  # `mean` takes three times as long
    means = (mean_log - log_stretches) / bend
    scale = math.sqrt((means @ means + (scatter / groups.weight).sum()) / len(means))
    counts = weights * np.where(groups.scatter > 0, groups.size, 1.0)  # exact repeats have no density to gain
    if groups.sides is not None:
        counts = counts * (groups.sides == 0)  # nor have bounds
    return Warped(
        groups._replace(mean=means / scale, scatter=scatter / scale**2),
        Warp(mean_log / bend / scale, bend * scale),
        top - mean_log / bend,
        scale,
        -float(counts @ (log_stretches + math.log(scale))),
    )
