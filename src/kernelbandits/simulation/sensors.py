"""Sensor readings as a bandit: the arms are sensors, and each function is one snapshot."""

import math

import numpy as np

from kernelbandits.gp.kernels import Precomputed
from kernelbandits.gp.model import Model
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.sensor_data import SensorData
from kernelbandits.spaces import Arms

NOISE_SHARE = 0.05


class Snapshots:
    """Draws one of the later snapshots, under a prior made from the earlier ones.

    The earlier ones are the data's own training rows, or else the first two thirds. Readings are divided by `unit`,
    the largest standard deviation of a sensor there, so that k(x, x) ≤ 1. B is the snapshot's own norm.
    """

    def __init__(self, data: SensorData) -> None:
        self.split = data.train_rows or 2 * len(data.readings) // 3
        self.unit = float(data.readings[: self.split].std(axis=0, ddof=1).max())
        if not self.unit > 1e-12 * np.abs(data.readings).max():
            raise ValueError(f"{data.source}: no sensor varies over the first {self.split:,} times")
        earlier, self.later = np.split(data.readings / self.unit, [self.split])
        self.mean, self.kernel = earlier.mean(axis=0), Precomputed(np.cov(earlier.T))
        self.noise = math.sqrt(NOISE_SHARE * self.kernel.values.diagonal().mean())
        centred, inverse = self.later - self.mean, np.linalg.pinv(self.kernel.values, rcond=1e-10, hermitian=True)
        self.norms = np.sqrt(np.abs((centred @ inverse * centred).sum(axis=1)))
        self.rank = round(float((inverse * self.kernel.values).sum()))

    def model(self, norm_bound: float) -> Model:
        return Model(self.kernel, noise=self.noise, norm_bound=norm_bound, mean=self.mean)

    def __call__(self, rng: np.random.Generator) -> tuple[Environment, Model]:
        time, arms = rng.integers(len(self.later)), Arms({"sensor": np.arange(len(self.mean))})
        return Environment(arms, self.later[time], noise=self.noise), self.model(self.norms[time])

    def __repr__(self) -> str:
        return f"Snapshots({len(self.mean)} sensors, {self.split:,} earlier times, {len(self.later):,} later)"
