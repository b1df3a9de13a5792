"""The policies and synthetic functions of Chowdhury and Gopalan's experiments.

The settings are recalled or chosen here, not checked against the paper's text.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import Kernel, Matern, SquaredExponential
from kernelbandits.gp.model import Model
from kernelbandits.policies import GPTS, GPUCB, IGPUCB, ExpectedImprovement, Policy, ProbabilityOfImprovement
from kernelbandits.simulation.environment import Environment
from kernelbandits.spaces import Arms

DELTA = 0.1
MARGIN = 0.01
RIDGE = 0.01
NOISE_SHARE = 0.01
KERNELS = {"squared exponential": SquaredExponential(0.2), "Matérn 5/2": Matern(2.5, 0.2)}


def five_policies(gain: float | None = None) -> dict[str, Policy]:
    """With the published widths, and γ fixed at `gain` or else by rate."""
    return {
        "IGP-UCB": IGPUCB(DELTA, gain=gain or "rate", as_published=True),
        "GP-TS": GPTS(DELTA, gain=gain or "rate", as_published=True),
        "GP-UCB": GPUCB(DELTA, gain=gain or "rate"),
        "EI": ExpectedImprovement(),
        "PI": ProbabilityOfImprovement(margin=MARGIN),
    }


def smooth(matrix: Floats, values: Floats) -> tuple[Floats, float]:
    """f = Kα with α = (K + 0.01 I)⁻¹ values, and its norm √(αᵀKα)."""
    weights = np.linalg.solve(matrix + RIDGE * np.eye(len(values)), values)
    return matrix @ weights, math.sqrt(max(weights @ matrix @ weights, 0.0))


def square_root(matrix: Floats) -> Floats:
    """L with LLᵀ = K. A Cholesky factor, since the signs of eigenvectors differ from machine to machine."""
    return np.linalg.cholesky(matrix + 1e-10 * matrix.diagonal().max() * np.eye(len(matrix))).astype(float)


def _world(
    points: Floats, means: Floats, kernel: Kernel, norm: float, noise: float | None = None, drift: float | None = None
) -> tuple[Environment, Model]:
    noise = math.sqrt(NOISE_SHARE * np.ptp(np.atleast_2d(means)[0])) if noise is None else noise
    return Environment(Arms(points), means, noise=noise), Model(kernel, noise=noise, norm_bound=norm, drift=drift)


@dataclass(frozen=True)
class RandomFunction:
    """Draws y ~ N(0, K) on uniform arms. f is y smoothed (`rkhs`) or y itself; B is the smoothed function's norm.

    Without `noise`, R² is 1% of f's range. With `drift` ε, fₜ₊₁ = √(1−ε) fₜ + √ε g for `rounds` rounds.
    """

    kernel: Kernel
    rkhs: bool = True
    arms: int = 100
    dimension: int = 1
    noise: float | None = None
    drift: float | None = None
    rounds: int = 1

    def __call__(self, rng: np.random.Generator) -> tuple[Environment, Model]:
        points = rng.random((self.arms, self.dimension))
        matrix = self.kernel(points)
        root = square_root(matrix)
        sample = root @ rng.standard_normal(self.arms)
        smoothed, norm = smooth(matrix, sample)
        means = smoothed if self.rkhs else sample
        if self.drift:
            means = np.vstack([means, rng.standard_normal((self.rounds - 1, self.arms)) @ root.T])
            for t in range(1, self.rounds):
                means[t] = math.sqrt(1 - self.drift) * means[t - 1] + math.sqrt(self.drift) * means[t]
        return _world(points, means, self.kernel, norm, self.noise, self.drift)


def rosenbrock(points: Floats) -> Floats:
    """Negated, with the unit square mapped to [−2.048, 2.048]²."""
    x, y = (4.096 * points - 2.048).T
    return -(100 * (y - x**2) ** 2 + (1 - x) ** 2)  # type: ignore[no-any-return]


def hartmann3(points: Floats) -> Floats:
    """Negated, on the unit cube."""
    rates = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return np.exp(-(rates * (points[:, None] - centres) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class KnownFunction:
    """A test function on 100·d uniform arms, standardised over them. R and B are as for `RandomFunction`."""

    function: Callable[[Floats], Floats]
    dimension: int

    def __call__(self, rng: np.random.Generator) -> tuple[Environment, Model]:
        points, kernel = rng.random((100 * self.dimension, self.dimension)), KERNELS["squared exponential"]
        values = self.function(points)
        means = (values - values.mean()) / values.std()
        return _world(points, means, kernel, smooth(kernel(points), means)[1])

    def __repr__(self) -> str:
        return f"KnownFunction({self.function.__name__}, dimension={self.dimension})"


KNOWN = {"rosenbrock": KnownFunction(rosenbrock, 2), "hartmann3": KnownFunction(hartmann3, 3)}
