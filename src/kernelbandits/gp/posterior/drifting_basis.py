"""The form for a context and an f that drifts: a Kalman filter on the weights of a `Basis`.

Time is cut into *periods*, within which f is taken to stand still. From one to the next, every weight decays towards
its prior, as f does in `drifting.py`. So no result is cut off by its age, and weights that are slow to be
learned draw on more of the past.
"""

import math
import sys
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.posterior.base import Locate, Posterior
from kernelbandits.gp.posterior.chunks import Chunk
from kernelbandits.gp.posterior.drifting import LEAST_CORRELATION, brought_forward
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.on_basis import BasisForm, BasisPosterior
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.gp.posterior.weights import Weights
from kernelbandits.spaces.points import Point

# A period ends with whichever of these comes first.
PERIOD_DECAY = 0.005  # rate times time; 1% of the variance of f is then new
PERIOD_RESULTS = 16  # on average, since many results with little noise can show a change far below 1%

SLIGHT_DECAY = 0.1  # over a chunk, under which the form `hardly_drifts`


class DriftingBasisPosterior(BasisPosterior):
    """The posterior in one `period`. It leaves out results from before the time `since`."""

    def __init__(self, weights: Weights, form: "DriftingBasisForm", period: float, since: float) -> None:
        super().__init__(weights)
        self.form = form
        self.period = period
        self.since = since
        self._forecast: DriftingBasisPosterior | None = None  # the latest, which the next result mostly wants too

    def fork(self) -> BasisPosterior:  # type: ignore[override]
        """The fork does not drift. It is for pending trials, whose effect must not depend on when they were put in."""
        return BasisPosterior(self.weights.copy())

    def as_of(self, time: float) -> "DriftingBasisPosterior":
        period = self.form.period(time)
        if period <= self.period:
            return self
        if self._forecast is None or self._forecast.period != period:
            self._forecast = DriftingBasisPosterior(self.aged_to(period), self.form, period, self.since)
        return self._forecast

    def aged_to(self, period: float) -> Weights:
        """The weights in this period or a later one. They may be the posterior's own, so copy them before a change."""
        decay = self.form.decay * (period - self.period)
        return self.weights.aged(decay) if 0 < decay < math.inf else self.weights

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        if (now := self.as_of(time)) is not self:
            self.weights, self.period, self._latest = now.weights.copy(), now.period, now._latest
        self._forecast = None
        correlation = math.exp(self.form.decay * (self.form.period(time) - self.period))
        if time < self.since or correlation <= LEAST_CORRELATION:
            return
        if correlation < 1:
            x = self.form.encoding.one(point)
            target, precision = brought_forward(self.weights.basis.prior, x, target, precision, correlation, block)
            block = NO_BLOCK
        super().observe(point, target, precision, time, block)


class DriftingBasisForm(BasisForm):
    """Builds a `DriftingBasisPosterior`, under a fit to results at these `times`.

    A build merges old periods, so that it makes few steps: the latest is by itself, then come two, then four.

    Attributes:
        decay: The rate times the length of a period.
    """

    def __init__(self, prior: Prior, encoding: Encoding, rate: float, times: Floats) -> None:
        super().__init__(prior, encoding)
        interval = float(np.ptp(times)) / len(times)
        self._length = min(PERIOD_DECAY / max(rate, sys.float_info.min), PERIOD_RESULTS * interval or math.inf)
        self.decay = rate * self._length
        self.hardly_drifts = rate * interval * self.chunk < SLIGHT_DECAY
        self._fitted_in = self.period(times.max())

    def period(self, time: Any) -> Any:
        return time // self._length

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        return max(super().anchor(count, distinct, bulk), bulk)  # since an import is sorted by time

    def order(self, times: Floats) -> Ints:
        """By time, up to the last result that is out of order."""
        late = np.flatnonzero(times < np.maximum.accumulate(times))
        return np.argsort(times[: late.max(initial=-1) + 1], kind="stable")

    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> Posterior:
        prior = DriftingBasisPosterior(Weights.of_prior(self.basis), self, -math.inf, since)
        return self.extended(prior, series, locate, link)

    def extended(self, earlier: Posterior, series: Series, locate: Locate, link: Linearised | None) -> Posterior:
        assert isinstance(earlier, DriftingBasisPosterior)
        correlations = np.exp(np.minimum(self.decay * (self.period(series.times) - earlier.period), 0.0))
        series = series.take((series.times >= earlier.since) & (correlations > LEAST_CORRELATION))
        if not len(series.values):
            return earlier.copy()
        periods = np.maximum(self.period(series.times), earlier.period)  # so a late result is taken as on time
        runs = np.ceil(np.log2(1 + max(periods.max(), self._fitted_in) - periods))
        for run in np.unique(runs)[::-1]:
            own, period = series.take(runs == run), float(periods[runs == run].mean())
            weights = Chunk(earlier.aged_to(period), own, locate(own.point_ids)).weights(link)
            earlier = DriftingBasisPosterior(weights, self, period, earlier.since)
        return earlier
