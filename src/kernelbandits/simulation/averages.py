"""Means over trials, and how well they are known."""

import math
from typing import Any

from kernelbandits._numeric import Floats


def mean_and_error(values: Floats) -> tuple[Any, Any]:
    """The mean over trials, the first axis, and its standard error, which is NaN for one trial."""
    mean = values.mean(axis=0)
    return mean, values.std(axis=0, ddof=1) / math.sqrt(len(values)) if len(values) > 1 else mean * math.nan


def half_width(error: Any, trials: int, level: float) -> Any:
    """Half of Student's interval for a mean."""
    from scipy.special import stdtrit

    return error * stdtrit(trials - 1, (1 + level) / 2) if trials > 1 else error
