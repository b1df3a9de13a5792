"""Regret bounds: IGP-UCB's as a number, and the others as rates, whose constants are unknown."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelbandits._checks import finite_array, hint, positive, probability, shown, whole
from kernelbandits.gp.kernels.binding import bind
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.grid import Grid, end_of
from kernelbandits.spaces import Box, Parameter
from kernelbandits.theory.widths import igp_width


def regret_bound(
    rounds: Any,
    gain: Any,
    *,
    norm_bound: float,
    noise: float,
    regularizer: float | None = None,
    delta: float = 0.05,
    kernel_bound: float = 1.0,
    slack: Any = 0.0,
) -> Any:
    """With probability 1 − δ, IGP-UCB's regret is at most width · √(8Tγκ²/ln(1 + κ²/λ)) + slack.

    Args:
        rounds: T; a number or an array.
        gain: The realised gain after T rounds, or an upper bound on γ_T; no less than the gain that the policy used.
        norm_bound: B.
        noise: R.
        regularizer: λ; by default R².
        delta: δ.
        kernel_bound: κ², the largest k(x, x).
        slack: On a box, what playing on a grid may have cost in all: `grid_slack`.
    """
    T, gain = _counts("rounds", rounds), _counts("gain", gain)
    B, R = positive("norm_bound", norm_bound, or_zero=True), positive("noise", noise, or_zero=True)
    regularizer = positive("regularizer", R * R if regularizer is None else regularizer)
    kappa = positive("kernel_bound", kernel_bound)
    width = np.vectorize(igp_width)(B, R, regularizer, gain, probability("delta", delta), False)
    return width * np.sqrt(8 * T * gain * kappa / math.log1p(kappa / regularizer)) + _counts("slack", slack)


def grid_slack(space: Mapping[str, Parameter], model: Model, rounds: Any) -> Any:
    """The most that the grids of `IGPUCB`, `MixtureUCB` and `GPTS` on a box can cost in T rounds together.

    It is 0 on a box small enough to list, and infinite on one that they search because no grid suits it.
    """
    if not isinstance(model, Model) or model.learned or model.drift or model.norm_bound is None:
        raise ValueError(f"model must state its kernel, noise and norm_bound, and no drift, got {shown.repr(model)}")
    T = _counts("rounds", rounds)
    encoding = Encoding(model, Box(space), None)
    total = np.zeros_like(T)
    assert model.kernel is not None
    kernel = bind(model.kernel, encoding.sizes, None, encoding.arm_column)
    stage = 0
    while encoding.space.rows is None and stage < T.max(initial=0.0):
        grid = Grid.if_it_suits(kernel, encoding, stage)
        if grid is None:
            return total + math.inf
        total += model.norm_bound * grid.slack * (np.clip(T, stage, end_of(stage)) - stage)
        stage = end_of(stage)
    return total[()]


def regret_rate(name: str, rounds: Any, *, gain: Any = 1.0, norm_bound: float = 1.0, dimension: int = 1) -> Any:
    """How regret grows, with constant 1. A rate, not a bound: compare slopes, never values.

    | `name` | Rate |
    |---|---|
    | `"igp-ucb"` | √T (B√γ + γ) |
    | `"gp-ucb"` | √T (B√γ + γ ln^(3/2) T) |
    | `"gp-ts"` | √(T d ln(BdT)) (B√γ + γ) |
    | `"linear-lower"` | d√T, which no policy beats on every linear problem |
    """
    T, gain = np.maximum(_counts("rounds", rounds), 1.0), _counts("gain", gain)
    B, d = positive("norm_bound", norm_bound), whole("dimension", dimension, 1)
    rates = {
        "igp-ucb": B * np.sqrt(gain) + gain,
        "gp-ucb": B * np.sqrt(gain) + gain * np.log(T) ** 1.5,
        "gp-ts": np.sqrt(d * np.log(np.maximum(B * d * T, 1.0))) * (B * np.sqrt(gain) + gain),
        "linear-lower": d,
    }
    if name not in rates:
        raise ValueError(f"name {name!r} has no rate; {hint(name, rates)}")
    return np.sqrt(T) * rates[name]


def window_length(rounds: int, variation: float, gain: float = 1.0) -> int:
    """The window γ^(1/4) √(T/(1 + P)) that gives `SlidingWindowUCB` its best rate, for a variation budget P."""
    T, P = whole("rounds", rounds, 1), positive("variation", variation, or_zero=True)
    return min(T, math.ceil(math.pow(positive("gain", gain), 0.25) * math.sqrt(T / (1 + P))))


def _counts(name: str, value: Any) -> Any:
    array = finite_array(name, value, 0, 1)
    positive(name, float(array.min(initial=0.0)), or_zero=True)
    return array
