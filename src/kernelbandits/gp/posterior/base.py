"""What every posterior offers, whichever form it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, Self

from numpy import absolute, empty, sqrt

from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits._randomness import Normals
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series
from kernelbandits.spaces.points import Point, Points, single

TIE = 1e-13  # of a score: rounding, which may depend on when a lazy posterior was last read, and so must not decide

Locate = Callable[[Ints], Points]
"""Gives the points that some ids stand for."""


class View(Protocol):
    """The posterior at some points. `variance` may fall below 0 by rounding."""

    mean: Floats
    variance: Floats

    def covariance(self, index: int) -> Floats:
        """The covariance of every point with one of them."""

    def draw(self, normals: Normals, trial: int) -> Floats:
        """A joint draw of f − mean."""


class Subset:
    """Some points of a larger view."""

    def __init__(self, whole: View, indices: Ints) -> None:
        self._whole = whole
        self._indices = indices
        self.mean = whole.mean[indices]
        self.variance = whole.variance[indices]

    def covariance(self, index: int) -> Floats:
        return self._whole.covariance(int(self._indices[index]))[self._indices]

    def draw(self, normals: Normals, trial: int) -> Floats:
        return self._whole.draw(normals, trial)[self._indices]


@compilable
def deviation(variance: Any) -> Any:
    """σ, from a variance that rounding may have taken just below 0."""
    return sqrt(absolute(variance))


@compilable
def difference_deviation(variance: Any, other_variance: Any, covariance: Any) -> Any:
    """The standard deviation of f(x) − f(x′): √(σ²(x) + σ²(x′) − 2k(x, x′))."""
    return deviation(variance + other_variance - 2 * covariance)


def deviation_from(view: View, index: int) -> Floats:
    """The standard deviation of each point's difference from one of them."""
    return difference_deviation(view.variance, view.variance[index], view.covariance(index))  # type: ignore[no-any-return]


def least_tied(scores: Floats) -> float:
    """The lowest score that counts as equal to the best."""
    best = float(scores.max())
    return best - TIE * abs(best)


def first_best(scores: Floats) -> int:
    return int((scores >= least_tied(scores)).argmax())


class Posterior(ABC):
    """The belief about f after some results. An update costs the same however many came before."""

    gain: float
    """The information gain of the results."""
    lists_arms: bool
    """Whether reading every arm, however many there are, costs no more than an update."""
    level_variance = 0.0
    """What `as_of` has left out of every variance."""

    @property
    def approximation(self) -> str | None:
        """Why this is not the exact posterior; None if it is."""
        return None

    @abstractmethod
    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        """Take in a result, in place. With no target yet, the variance shrinks and the mean stays."""

    def expect(self, points: Points, precisions: Floats, time: float) -> None:
        """`observe` at many points, with no targets yet."""
        for index, precision in enumerate(precisions.tolist()):
            self.observe(points.point(index), None, precision, time)

    def watch(self, points: Points) -> None:  # noqa: B027
        """A hint that this very set of points will be read after each of many updates."""

    @abstractmethod
    def at(self, points: Points, context: tuple[float, ...] = ()) -> View:
        """The posterior at points that it `covers`. The view is good until the next update."""

    def mean_at(self, points: Points, context: tuple[float, ...] = ()) -> Floats:
        """The mean alone, which may cost much less than a view."""
        return self.at(points, context).mean

    def moments(self, point: Point) -> tuple[float, float]:
        """The mean and the variance at one point, its context included."""
        view = self.at(single(point))
        return view.mean.item(), view.variance.item()

    def effect_of(self, block: int) -> tuple[float, float] | None:
        """The mean and the variance of a block's effect, if it keeps them apart from f."""
        return None

    def highest(self, points: Points, width: float) -> int:
        """The position of the point with the highest μ + width · σ, where there is no context."""
        view = self.at(points)
        return first_best(view.mean + width * deviation(view.variance))

    def covers(self, points: Points) -> bool:
        """Whether it can be read at these points, and updated there."""
        return True

    def as_of(self, time: float) -> "Posterior":
        """The belief about f as it will be at `time`. Read it, and update only a copy.

        Blocks leave the overall level of f uncertain. That variance bears on no choice, and is kept apart.
        """
        return self

    @abstractmethod
    def copy(self) -> Self:
        """A copy to update, which is good until this posterior's next update."""

    def fork(self) -> Self:
        """A copy to update, which is good whatever becomes of this posterior."""
        return self.copy()

    def frozen(self) -> "Posterior":
        """A copy to read, which is good whatever becomes of this posterior."""
        return self.copy()


class Form(ABC):
    """One way to hold the posterior under one prior: it builds posteriors, and says when to build afresh.

    Building afresh now and then keeps rounding from piling up, and lets a reopened study skip most of its history.
    """

    is_small = False
    """Whether all its matrices are too small for BLAS to start threads."""
    is_lazy = False
    """Whether `Posterior.highest` costs much less than reading every arm."""
    step = 1
    """The anchor moves only with the bulk, and at multiples of so many results."""
    chunk = 0
    """If it is set, a build takes so many results at most, and is `extended` by as many at a time."""
    hardly_drifts = False
    """Whether f drifts, but so little between two builds that the variance for pending trials may ignore it."""

    @abstractmethod
    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> Posterior:
        """The posterior from targets and their precisions, or with a `link` from rewards and their weights.

        If f drifts, `since` is when it last jumped.
        """

    def order(self, times: Floats) -> Ints:
        """Given the times of some results, the order in which chunks should take the first few. The rest follow."""
        return empty(0, dtype=int)

    def extended(self, earlier: Posterior, series: Series, locate: Locate, link: Linearised | None) -> Posterior:
        """A new posterior, from one that has only been built or extended, and from the results that follow."""
        raise NotImplementedError

    @abstractmethod
    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        """How many of `count` results, at `distinct` points, to build from; the rest are observed one by one.

        `bulk` is the count at the end of the last long run of results with no ask between them.
        """


def last_multiple(count: int, step: int) -> int:
    """`count` rounded down to `step`, or to about a sixteenth of itself if that is more.

    Since the step grows with the count, rebuilding at these multiples costs a fixed amount per result.
    """
    sixteenth = 1 << count.bit_length() >> 4
    return count - count % max(step, sixteenth)
