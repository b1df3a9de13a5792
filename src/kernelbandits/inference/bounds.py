"""The theorem's confidence bounds on f under one fixed kernel. All hold on one event, at every point and time."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._phrases import first_given
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.model import Model, why_no_theorem
from kernelbandits.gp.posterior.base import Posterior, View, deviation, deviation_from, difference_deviation
from kernelbandits.inference.mixture import OUTWARD_FACTORS, MixtureBands
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.theory.widths import mixture_width


class Coverage(NamedTuple):
    """Whether the theorem covers a metric.

    Attributes:
        reason: Why its bounds cannot be given, so that intervals are credible ones; otherwise None.
        bands: If they can be given, perhaps tighter ones from other regularisers.
        lapse: Why they are not guaranteed though they are given, or None.
        elimination_delta: The δ at which a policy eliminates candidate kernels; 0 if none does.
    """

    reason: str | None
    bands: MixtureBands | None = None
    lapse: str | None = None
    elimination_delta: float = 0.0

    @classmethod
    def assumed(cls, model: Model) -> "Coverage":
        """By the model alone, whatever the results."""
        return cls(why_no_theorem(model))

    def caveat(self, delta: float) -> str | None:
        """Why intervals at this δ are not guaranteed, or None."""
        too_small = (
            f"the policy drops kernels at delta={self.elimination_delta:g}, so no bound holds at a smaller delta"
        )
        return first_given(self.reason, too_small if delta < self.elimination_delta else None, self.lapse)

    def outward(self) -> "Coverage":
        """With the regularisers that safe play uses."""
        return self._replace(bands=self.bands and replace(self.bands, factors=OUTWARD_FACTORS))


@dataclass(frozen=True)
class ConfidenceBounds:
    """Each is the tightest of the posterior's bound, those of the other regularisers in `bands`, and B's alone."""

    fitted: FittedModel
    posterior: Posterior
    context: tuple[float, ...]
    bands: MixtureBands | None
    delta: float

    @classmethod
    def of(
        cls, fitted: FittedModel, posterior: Posterior, context: tuple[float, ...], coverage: Coverage, delta: float
    ) -> "ConfidenceBounds":
        """Where kernels are eliminated, half of δ is for the chance that the right one is."""
        return cls(fitted, posterior, context, coverage.bands, delta / 2 if coverage.elimination_delta else delta)

    def interval(self, points: Points, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        """Lower and upper bounds on f at some points, given μ and σ there."""
        X = self.features(points)
        prior = self.fitted.prior
        radius = self.width * std
        reach = self.fitted.norm_bound * deviation(prior.kernel.diagonal(X))
        lower = np.maximum(mean - radius, prior.mean(X) - reach)
        upper = np.minimum(mean + radius, prior.mean(X) + reach)
        if self.bands is None:
            return lower, upper
        low, high = self.bands.bounds(X, self.delta)
        return np.maximum(lower, low), np.minimum(upper, high)

    def excess_of_arms(self, arms: Points, incumbent: Point) -> Floats:
        """An upper bound on f − f(incumbent) at every arm."""
        view = self.posterior.at(arms, self.context)
        return self._tightened(excess(view, incumbent.arm, self.width), arms, incumbent)

    def excess_at(self, points: Points, incumbent: Point) -> Floats:
        """The same at any points."""
        if self.bands:  # which include the posterior's own
            return self._tightened(np.full(len(points), np.inf), points, incumbent)
        view = self.posterior.at(Points.join(single(incumbent), points), self.context)
        return self._tightened(excess(view, 0, self.width)[1:], points, incumbent)

    def features(self, points: Points) -> Floats:
        return self.fitted.encoding(points.in_context(self.context))

    def _tightened(self, gaps: Floats, points: Points, incumbent: Point) -> Floats:
        X = self.features(points)
        x = self.features(single(incumbent))
        prior = self.fitted.prior
        kernel = prior.kernel
        apart = difference_deviation(kernel.diagonal(X), kernel.diagonal(x), kernel.matrix(x, X)[0])
        gaps = np.minimum(gaps, prior.mean(X) - prior.mean(x) + self.fitted.norm_bound * apart)
        if self.bands:
            gaps = np.minimum(gaps, self.bands.bounds(X, self.delta, less=x)[1])
        return np.asarray(gaps)

    @property
    def width(self) -> float:
        B, R = self.fitted.norm_bound, self.fitted.likelihood.noise
        return mixture_width(B, R, self.fitted.likelihood.regularizer, self.posterior.gain, self.delta)


def excess(view: View, incumbent: int, width: float) -> Floats:
    """μ(x) − μ(x̂) + width · √(σ²(x) + σ²(x̂) − 2kₜ(x, x̂)): how far each point may lie above the incumbent x̂."""
    return view.mean - view.mean[incumbent] + width * deviation_from(view, incumbent)  # type: ignore[no-any-return]
