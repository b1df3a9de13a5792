"""The mean of one posterior with the covariance of another."""

from typing import NoReturn, Self

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals
from kernelbandits.gp.posterior.base import Posterior, Subset, View
from kernelbandits.spaces.points import Points


class Spliced(Posterior):
    """It is only read, and is good until the next update of the one that gives the mean."""

    def __init__(self, of_mean: Posterior, of_covariance: Posterior) -> None:
        self._of_mean = of_mean
        self._of_covariance = of_covariance
        self._latest: tuple[object, Floats] | None = None  # a batch reads the same points again and again
        self.gain = of_mean.gain
        self.lists_arms = of_mean.lists_arms and of_covariance.lists_arms

    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        if points.among is not None:
            return Subset(self.at(points.among, context), points.arms)
        if self._latest is None or self._latest[0] != (points, context):
            self._latest = (points, context), self.mean_at(points, context)
        return _SplicedView(self._latest[1], self._of_covariance.at(points, context))

    def mean_at(self, points: Points, context: tuple[float, ...] = ()) -> Floats:
        return self._of_mean.mean_at(points, context)

    def watch(self, points: Points) -> None:
        self._of_covariance.watch(points)

    def observe(self, *result: object, **details: object) -> NoReturn:
        raise TypeError("results go to the posteriors that were spliced")

    def copy(self) -> Self:
        return type(self)(self._of_mean.copy(), self._of_covariance.copy())


class _SplicedView:
    def __init__(self, mean: Floats, rest: View) -> None:
        self.mean = mean
        self.variance = rest.variance
        self._rest = rest

    def covariance(self, index: int) -> Floats:
        return self._rest.covariance(index)

    def draw(self, normals: Normals, trial: int) -> Floats:
        return self._rest.draw(normals, trial)
