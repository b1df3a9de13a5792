"""The form for an f that moves through time, in which a late result counts at the time it was asked.

fₜ₊₁ = √(1−ε) fₜ + √ε g multiplies the kernel by (1−ε)^(|s−t|/2) = exp(−rate·|s−t|).
"""

import bisect
import copy
import math
from typing import NamedTuple, Self

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._phrases import joined
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.base import Locate, Posterior
from kernelbandits.gp.posterior.cells import Cells
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.inducing import InducingSet
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.on_inducing import REBUILD_STEP, InducingForm, InducingPosterior
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series, pool_by_age
from kernelbandits.gp.posterior.prior import Prior
from kernelbandits.spaces.points import Point

STRIDE = 32  # results between checkpoints: a late one costs about so many steps more than it is late
REACH = 512  # a result overtaken by no more than this many later ones counts exactly
LEAST_CORRELATION = 1e-3  # a result less correlated with the present says nothing about it
MAX_GROUPS = 384  # in a rebuild, which costs their cube


def rate_of(drift: float) -> float:
    """The rate of decay for a share ε that is new in each unit of time. It stays finite for ε = 1."""
    return -0.5 * math.log1p(-min(drift, math.nextafter(1.0, 0.0)))


def brought_forward(
    prior: Prior, x: Floats, target: float | None, precision: float, correlation: float, block: int
) -> tuple[float | None, float]:
    """The target and the precision that a past result has for the present f.

    The past f is `correlation` times the present one, plus a part that is taken as noise, as the block's effect is.
    """
    level = float(prior.mean(x)[0])
    unrelated = (1 - correlation**2) * float(prior.kernel.diagonal(x)[0])
    unrelated += prior.block_variance if block != NO_BLOCK else 0.0
    return None if target is None else level + (target - level) / correlation, correlation**2 / (
        1 / precision + unrelated
    )


class _Result(NamedTuple):
    """A result that may have to be taken in again, after one that is older."""

    time: float
    x: Floats
    target: float | None
    precision: float
    block: int


class _Checkpoint(NamedTuple):
    """The posterior at a time."""

    inducing: InducingSet
    time: float


class DriftingPosterior(InducingPosterior):
    """The posterior at `time`, that of the latest result. Checkpoints let an earlier result be slotted in."""

    def __init__(self, inducing: InducingSet, form: InducingForm, rate: float, time: float, is_pooled: bool) -> None:
        super().__init__(inducing, form)
        self._is_pooled = is_pooled
        self.rate = rate
        self.time = time
        self._recent: list[_Result] = []  # in order of time
        self._checkpoints = [_Checkpoint(inducing.copy(), time)]  # number i precedes recent result i · STRIDE
        self._forecast: tuple[float, Posterior] | None = None  # the latest, which a batch asks for again and again

    @property
    def approximation(self) -> str | None:
        pooled = f"older results are pooled in time, and only the latest {MAX_GROUPS} pools count"
        return joined(super().approximation, pooled if self._is_pooled else None)

    def as_of(self, time: float) -> Posterior:
        """The forecast for `time`, or the present for an earlier time. It moves no further."""
        if self._forecast is None or self._forecast[0] != time:
            aged = self.inducing.copy()
            self._age(aged, time)
            self._forecast = time, InducingPosterior(aged, self.form).as_of(time)
        return self._forecast[1]

    def copy(self) -> Self:
        other = copy.copy(self)
        other.inducing = self.inducing.copy()
        other._recent = self._recent.copy()
        other._checkpoints = self._checkpoints.copy()
        return other

    def observe(self, point: Point, target: float | None, precision: float, time: float, block: int = NO_BLOCK) -> None:
        self._forecast = None
        place = bisect.bisect_right(self._recent, time, key=lambda result: result.time)
        is_late = place < len(self._recent)
        self._recent.insert(place, _Result(time, self.form.encoding.one(point), target, precision, block))
        for index in range(self._rewind(place) if is_late else place, len(self._recent)):
            self._step(self._recent[index])
            if (index + 1) % STRIDE == 0:
                self._checkpoints.append(_Checkpoint(self.inducing.copy(), self.time))
        if len(self._recent) > REACH + STRIDE:
            del self._recent[:STRIDE]
            del self._checkpoints[0]

    expect = Posterior.expect  # one by one, as each has its place in time

    def _rewind(self, place: int) -> int:
        """Go back to the last checkpoint before a recent result, and give the first result after that checkpoint."""
        number = place // STRIDE
        del self._checkpoints[number + 1 :]
        self.inducing = self._checkpoints[number].inducing.copy()
        self.time = self._checkpoints[number].time
        return number * STRIDE

    def _age(self, inducing: InducingSet, time: float) -> None:
        if time > self.time > -math.inf:
            inducing.forget(math.exp(-2 * self.rate * (time - self.time)))

    def _step(self, result: _Result) -> None:
        if result.time < self.time:
            self._observe_past(result)
            return
        self._age(self.inducing, result.time)
        self.time = result.time
        self.inducing.observe(result.x, result.target, result.precision, result.block)

    def _observe_past(self, result: _Result) -> None:
        """A result older than every checkpoint."""
        correlation = math.exp(-self.rate * (self.time - result.time))
        if correlation > LEAST_CORRELATION:
            _, x, target, precision, block = result
            self.inducing.observe(x, *brought_forward(self.inducing.prior, x, target, precision, correlation, block))


class DriftingForm(InducingForm):
    """Builds a `DriftingPosterior`. Pooling over time is approximate, so it builds afresh only when it must."""

    step = 1  # any result may be the one that fills the inducing set

    def __init__(self, model: Model, prior: Prior, encoding: Encoding, seed: int, rate: float) -> None:
        super().__init__(model, prior, encoding, seed)
        self.rate = rate

    def build(self, series: Series, locate: Locate, since: float, link: Linearised | None = None) -> Posterior:
        inducing = InducingSet(self.prior, self.encoding.width, self.admission, Cells())  # none, as they do not age
        now = float(series.times.max(initial=-math.inf))
        if len(series.values):
            groups = pool_by_age(series.take(series.times >= min(since, now)), MAX_GROUPS)
            X = self.encoding(locate(groups.point_ids))
            with_each_other = np.exp(-self.rate * groups.lags())
            inducing.load_aged(X, groups, link, with_each_other, with_now=np.exp(-self.rate * groups.ages(now)))
        return DriftingPosterior(
            self._posterior_on(inducing).inducing, self, self.rate, now, len(series.values) > MAX_GROUPS
        )

    def anchor(self, count: int, distinct: int, bulk: int) -> int:
        if self.is_refitted or distinct <= self.admission.capacity:
            return 0
        return count - count % REBUILD_STEP
