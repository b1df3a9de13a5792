"""Functions for which the given kernel, R and B are all true."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import Kernel, Linear
from kernelbandits.gp.model import Model
from kernelbandits.policies import Policy
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.paper import RandomFunction
from kernelbandits.simulation.simulate import Run, simulate
from kernelbandits.spaces import Arms

CENTRES = 30  # of a `KernelSum`, which then has several peaks

NOISES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "Gaussian": lambda rng, size: rng.standard_normal(size),
    "uniform": lambda rng, size: rng.uniform(-math.sqrt(3), math.sqrt(3), size),
    "±R": lambda rng, size: rng.choice([-1.0, 1.0], size),
}
"""Each has variance 1 and is 1-sub-Gaussian, so R has nothing to spare."""


class Problem(NamedTuple):
    """The arms, f at each, and a model that is true of them."""

    points: Floats
    means: Floats
    kernel: Kernel
    noise: float
    norm_bound: float

    @property
    def model(self) -> Model:
        return Model(self.kernel, noise=self.noise, norm_bound=self.norm_bound)

    def play(
        self, policy: Policy, rounds: int, seed: list[int], noise: str = "Gaussian", model: Model | None = None
    ) -> Run:
        """Policies given one seed meet the same noise."""
        environment = Environment(Arms(self.points), self.means, noise=lambda *draw: self.noise * NOISES[noise](*draw))
        return simulate(environment, policy, rounds=rounds, model=model or self.model, rng=np.random.default_rng(seed))


class KernelSum(NamedTuple):
    """A function that is known at every point, and whose norm is known exactly."""

    kernel: Kernel
    centres: Floats
    weights: Floats

    @classmethod
    def drawn(cls, kernel: Kernel, dimension: int, norm: float, rng: np.random.Generator) -> "KernelSum":
        """With its centres in the unit cube."""
        centres = rng.random((CENTRES, dimension))
        weights = rng.normal(size=CENTRES)
        return cls(kernel, centres, weights * (norm / math.sqrt(weights @ kernel(centres, centres) @ weights)))

    def __call__(self, points: Floats) -> Floats:
        return self.kernel(points, self.centres) @ self.weights


def rkhs_problem(kernel: Kernel, seed: list[int]) -> Problem:
    """One of the paper's functions on 100 arms. B is its norm."""
    environment, model = RandomFunction(kernel)(np.random.default_rng(seed))
    assert isinstance(environment.space, Arms) and model.noise is not None and model.norm_bound is not None
    return Problem(environment.space.rows, environment.means, kernel, model.noise, model.norm_bound)


def linear_problem(dimension: int, seed: list[int]) -> Problem:
    """θ and 200 arms, all uniform on the unit sphere, with R = 0.1."""
    vectors = np.random.default_rng(seed).standard_normal((201, dimension))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Problem(vectors[1:], vectors[1:] @ vectors[0], Linear(), 0.1, 1.0)
