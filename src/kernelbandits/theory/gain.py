"""Information gain: Iₜ = ½ ln det(I + Kₜ/λ), and its greatest value γₜ over all choices of t points."""

import math
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._checks import finite_array, positive, whole
from kernelbandits._numeric import Floats, compilable
from kernelbandits.gp.kernels import Kernel, Linear, Matern, SquaredExponential
from kernelbandits.gp.kernels.base import Scaled
from kernelbandits.gp.kernels.binding import bind_arrays
from kernelbandits.gp.posterior import root
from kernelbandits.gp.posterior.prior import Prior

GREEDY_FACTOR = math.e / (math.e - 1)
MAX_POINTS = 10_000  # a root of full rank on so many takes 800 MB
MAX_ROUNDS = 10**7  # of greedy pulls, which take about a minute


class GainBounds(NamedTuple):
    """`lower[t − 1]` ≤ γₜ ≤ `upper[t − 1]`."""

    lower: Floats
    upper: Floats


def as_points(points: Any) -> Floats:
    array = finite_array("points", points, 1, 2)
    return array[:, None] if array.ndim == 1 else array


def prior_on(kernel: Kernel, points: Floats) -> root.Root:
    """The posterior before any result, on the rows of a plain array."""
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel must be a Kernel, got {kernel!r}")
    whole("the number of distinct points", len(points), 1, MAX_POINTS)
    return root.of_prior(Prior(bind_arrays(kernel, points.shape[1])), points)


def information_gain(kernel: Kernel, points: Any, regularizer: float = 1.0) -> float:
    """The realised gain ½ ln det(I + K/λ) of the (t, d) points played, repeats included."""
    distinct, counts = np.unique(as_points(points), axis=0, return_counts=True)
    if not len(distinct):
        return 0.0
    factor = prior_on(kernel, distinct).root * np.sqrt(counts / positive("regularizer", regularizer))
    return 0.5 * float(np.log1p(np.linalg.svd(factor, compute_uv=False) ** 2).sum())


@compilable
def greedy_steps(state: root.Root, precision: float, rounds: int) -> Floats:
    """Pull the arm of largest variance `rounds` times, and give the gain after each."""
    gains = np.empty(rounds)
    for t in range(rounds):
        root.observe(state, int(state.variance.argmax()), 0.0, precision)
        gains[t] = state.scalars[root.GAIN]
    return gains


def greedy_gain(kernel: Kernel, points: Any, rounds: int, regularizer: float = 1.0) -> GainBounds:
    """Bounds on γ₁ … γ_rounds on the (N, d) arms: greedy pulls gain G, and G ≤ γ ≤ G·e/(e − 1)."""
    prior = prior_on(kernel, as_points(points))
    lower = greedy_steps(prior, 1 / positive("regularizer", regularizer), whole("rounds", rounds, 1, MAX_ROUNDS))
    return GainBounds(lower, lower * GREEDY_FACTOR)


def gain_rate(kernel: Kernel, rounds: Any, dimension: int, *, improved: bool = False) -> Any:
    """The rate at which γ_T grows, with constant 1. A rate, not a bound: it guarantees nothing.

    Linear: d ln T. Squared exponential: (ln T)^(d+1). Matérn: T^(d(d+1)/(2ν+d(d+1))) ln T, or with `improved`
    T^(d/(2ν+d)), the later rate of Vakili et al. (2021) without its logarithm. `rounds` may be an array.
    """
    T = np.maximum(finite_array("rounds", rounds, 0, 1), 1.0)
    d = whole("dimension", dimension, 1)
    while isinstance(kernel, Scaled):
        kernel = kernel.kernel
    if isinstance(kernel, Linear):
        return d * np.log(T)
    if isinstance(kernel, SquaredExponential):
        return np.log(T) ** (d + 1)
    if isinstance(kernel, Matern):
        if improved:
            return T ** (d / (2 * kernel.nu + d))
        return T ** (d * (d + 1) / (2 * kernel.nu + d * (d + 1))) * np.log(T)
    raise ValueError(
        f"a gain by rate is known only for Linear, SquaredExponential and Matern, got {kernel!r}; "
        "use gain=None, 'greedy' or a number"
    )
