"""The paper's theorems as functions. Points are plain (n, d) arrays; for `Precomputed`, arm numbers."""

from kernelbandits.theory.concentration import rkhs_norm, self_normalized
from kernelbandits.theory.gain import gain_rate, greedy_gain, information_gain
from kernelbandits.theory.regret import grid_slack, regret_bound, regret_rate, window_length

__all__ = [
    "gain_rate",
    "greedy_gain",
    "grid_slack",
    "information_gain",
    "regret_bound",
    "regret_rate",
    "rkhs_norm",
    "self_normalized",
    "window_length",
]
