"""The rule of `best()`: the highest mean among the points known about as well as those played."""

import numpy as np

from kernelbandits._numeric import Floats, compilable

DOUBT_PENALTY = 3.0  # times the excess of a point's σ over that of the least known point played
DOUBT_LIMIT = 1.5  # times that σ; beyond it, a point's mean is little but the prior's


@compilable
def merit(mean: Floats, std: Floats, played_std: float, limit: float) -> Floats:
    """`played_std` is the largest σ among the points that have results. A point past the limit has merit −∞."""
    penalised = mean - DOUBT_PENALTY * np.maximum(std - played_std, 0.0)
    return penalised if limit == np.inf else np.where(std <= limit * played_std, penalised, -np.inf)
