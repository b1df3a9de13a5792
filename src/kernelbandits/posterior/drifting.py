"""A posterior that moves through time, in which a late result counts at the time it was asked.

fₜ₊₁ = √(1−ε) fₜ + √ε g multiplies the kernel by (1−ε)^(|s−t|/2) = exp(−rate·|s−t|).
"""

import bisect
import math

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.prior import Groups

STRIDE = 32  # results between checkpoints
REACH = 512  # a result overtaken by no more than this many later ones counts exactly


def rate_of(drift: float) -> float:
    return -0.5 * math.log1p(-min(drift, 1 - 1e-16))


def lags(groups: Groups) -> Floats:
    """The typical time between a result of one group and a result of another."""
    return np.sqrt((groups.time[:, None] - groups.time) ** 2 + groups.spread[:, None] + groups.spread)


def ageing(groups: Groups, rate: float, now: float) -> tuple[Floats, Floats]:
    """The groups' correlations in time: with each other, and with `now`."""
    return np.exp(-rate * lags(groups)), np.exp(-rate * np.sqrt((now - groups.time) ** 2 + groups.spread))


class Drifting:
    """`basis` is the posterior at `time`, that of the latest result. Checkpoints let an earlier one be slotted in."""

    def __init__(self, basis: Basis, rate: float, time: float) -> None:
        self.basis, self.rate, self.time = basis, rate, time
        self._recent: list[tuple[float, Floats, float]] = []
        self._checkpoints = [(basis.copy(), time)]  # number i precedes result i·STRIDE of the recent ones

    def at(self, time: float) -> Basis:
        """The forecast for `time`, or the present for an earlier time."""
        forecast = self.basis.copy()
        if time > self.time > -math.inf:
            forecast.forget(math.exp(-2 * self.rate * (time - self.time)))
        return forecast

    def observe(self, x: Floats, reward: float, time: float) -> None:
        place = bisect.bisect_right(self._recent, time, key=lambda result: result[0])
        self._recent.insert(place, (time, x, reward))
        if place < len(self._recent) - 1:
            del self._checkpoints[place // STRIDE + 1 :]
            saved, self.time = self._checkpoints[-1]
            self.basis, place = saved.copy(), place // STRIDE * STRIDE
        for index in range(place, len(self._recent)):
            self._step(*self._recent[index])
            if (index + 1) % STRIDE == 0:
                self._checkpoints.append((self.basis.copy(), self.time))
        if len(self._recent) > REACH + STRIDE:
            del self._recent[:STRIDE], self._checkpoints[0]

    def _step(self, time: float, x: Floats, reward: float) -> None:
        if time >= self.time:
            if time > self.time > -math.inf:
                self.basis.forget(math.exp(-2 * self.rate * (time - self.time)))
            self.time = time
            self.basis.observe(x, reward)
        elif (link := math.exp(-self.rate * (self.time - time))) > 1e-3:
            # Older than every checkpoint: f then is link · f now, plus a part that is taken as noise.
            prior = self.basis.prior
            level, unrelated = float(prior.mean(x)[0]), (1 - link**2) * float(prior.kernel.diagonal(x)[0])
            self.basis.observe(x, level + (reward - level) / link, link**2, unrelated / link**2)
