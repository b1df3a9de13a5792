"""What the theorem says of f under one stated kernel. All of it holds on one event, at every point and time."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.posterior.base import Posterior, View, deviation, deviation_from, difference_deviation
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.surrogate.mixture import MixtureBands
from kernelbandits.theory.widths import mixture_width


@dataclass(frozen=True)
class Proof:
    """Each bound is the tightest of the posterior's, those of the other regularisers in `bands`, and B's alone."""

    fitted: FittedModel
    posterior: Posterior
    bands: MixtureBands | None
    context: tuple[float, ...]
    delta: float

    def bounds(self, points: Points, view: View) -> tuple[Floats, Floats]:
        """Lower and upper bounds on f at some points, given the posterior there."""
        X = self.features(points)
        prior = self.fitted.prior
        radius = self._width * deviation(view.variance)
        reach = self.fitted.norm_bound * deviation(prior.kernel.diagonal(X))
        lower = np.maximum(view.mean - radius, prior.mean(X) - reach)
        upper = np.minimum(view.mean + radius, prior.mean(X) + reach)
        if self.bands is None:
            return lower, upper
        low, high = self.bands.bounds(X, self.delta)
        return np.maximum(lower, low), np.minimum(upper, high)

    def excess_of_arms(self, arms: Points, leader: Point) -> Floats:
        """An upper bound on f − f(leader) at every arm."""
        gaps = self._tightened(excess(self.posterior.at(arms, self.context), leader.arm, self._width), arms, leader)
        gaps[leader.arm] = 0.0
        return gaps

    def excess_at(self, points: Points, leader: Point) -> Floats:
        """The same at any points."""
        if self.bands:  # which include the posterior's own
            return self._tightened(np.full(len(points), np.inf), points, leader)
        view = self.posterior.at(Points.join(single(leader), points), self.context)
        return self._tightened(excess(view, 0, self._width)[1:], points, leader)

    def features(self, points: Points) -> Floats:
        return self.fitted.encoding(points.in_context(self.context))

    def _tightened(self, gaps: Floats, points: Points, leader: Point) -> Floats:
        X = self.features(points)
        x = self.features(single(leader))
        prior = self.fitted.prior
        kernel = prior.kernel
        apart = difference_deviation(kernel.diagonal(X), kernel.diagonal(x), kernel.matrix(x, X)[0])
        gaps = np.minimum(gaps, prior.mean(X) - prior.mean(x) + self.fitted.norm_bound * apart)
        if self.bands:
            gaps = np.minimum(gaps, self.bands.bounds(X, self.delta, less=x)[1])
        return np.asarray(gaps)

    @property
    def _width(self) -> float:
        B, R = self.fitted.norm_bound, self.fitted.likelihood.noise
        return mixture_width(B, R, self.fitted.likelihood.regularizer, self.posterior.gain, self.delta)


def excess(view: View, leader: int, width: float) -> Floats:
    """μ(x) − μ(x̂) + width · √(σ²(x) + σ²(x̂) − 2kₜ(x, x̂)): how much better than the leader each point may be."""
    return view.mean - view.mean[leader] + width * deviation_from(view, leader)  # type: ignore[no-any-return]
