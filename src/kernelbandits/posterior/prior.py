"""The prior, the summary of results that updates it, and what every posterior offers."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits._randomness import Normals
from kernelbandits.kernels import Kernel


@dataclass(frozen=True)
class Prior:
    """f ~ GP(level, kernel) on rows of features. A level per arm is found by the arm's number in the last column."""

    kernel: Kernel
    level: float | Floats
    regularizer: float

    def mean(self, X: Floats) -> Floats:
        if not isinstance(self.level, np.ndarray):
            return np.full(len(X), self.level)
        return self.level[X[:, -1].astype(np.intp)]


class Groups(NamedTuple):
    """Results pooled by point: n pulls of a point equal one pull of their mean with regulariser λ/n.

    `scatter` is the sum of squares about the mean. Under drift, groups are also split by time: `time` and `spread`
    are the mean and the variance of their times.
    """

    site: Ints
    pulls: Floats
    mean: Floats
    scatter: Floats
    time: Floats
    spread: Floats

    def take(self, chosen: Ints) -> "Groups":
        return Groups(*(field[chosen] for field in self))  # type: ignore[arg-type]


def pool(keys: Ints, sites: Ints, rewards: Floats, times: Floats | None = None) -> Groups:
    """One group for each distinct key, in the keys' order."""
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    count = np.bincount(group).astype(float)

    def moments(values: Floats) -> tuple[Floats, Floats]:
        offsets = values - values[first][group]  # exact zeros where a group is constant
        shift = np.bincount(group, offsets / count[group])
        return values[first] + shift, np.bincount(group, (offsets - shift[group]) ** 2).astype(float)

    with np.errstate(over="ignore", invalid="ignore"):
        mean, scatter = moments(rewards)
    time, spread = (np.zeros(len(count)),) * 2 if times is None else moments(times)
    return Groups(sites[first], count, mean, scatter, time, spread / count)


class View(Protocol):
    """The posterior at some points. `variance` may fall below 0 by rounding."""

    @property
    def mean(self) -> Floats: ...

    @property
    def variance(self) -> Floats: ...

    def covariance(self, index: int) -> Floats:
        """The covariance of every point with one of them."""

    def draw(self, normals: Normals, trial: int) -> Floats:
        """A joint draw of f − mean."""


def deviation(view: View) -> Floats:
    size = abs(view.variance)
    return np.sqrt(size, size)
