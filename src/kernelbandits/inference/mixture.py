"""The mixture bound read at several regularisers. All hold at once, so the tightest may be taken at each point."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.gp.posterior.base import last_multiple
from kernelbandits.gp.posterior.pooling import Groups, pool
from kernelbandits.gp.posterior.ridge import Ridge
from kernelbandits.theory.widths import REGULARIZER_FACTORS, squared_width_at

ROWS_AT_ONCE = 4096  # bounds the memory on many arms
MAX_RIDGE = 512  # distinct points up to which several regularisers are used; it costs their cube

# Of λ. Beside the points played, f is held mostly by B, and the width nears that only at large regularisers.
# Safe play can leave its baseline by nothing else.
OUTWARD_FACTORS = tuple(10 ** (power / 2) for power in range(-2, 11))

_outward: WeakKeyDictionary[Estimate, tuple[int, "MixtureBands | None"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class MixtureBands:
    """From a ridge on every result, and the information `gain` at the model's own regulariser."""

    ridge: Ridge
    norm_bound: float
    likelihood: Likelihood
    gain: float
    factors: tuple[float, ...] = REGULARIZER_FACTORS

    def squared_widths(self, regularizers: Floats, delta: float, slack: float = 1.0) -> Floats:
        """One below 0 means that no function is left in the confidence set. `slack` multiplies the norm bound."""
        misfits = self.ridge.misfit(regularizers)
        own_misfit = self.ridge.misfit(np.array([self.likelihood.regularizer]))
        B, R = slack * self.norm_bound, self.likelihood.noise
        return squared_width_at(regularizers, misfits, own_misfit, B, R, self.gain, delta)  # type: ignore[no-any-return]

    def bounds(self, X: Floats, delta: float, less: Floats | None = None) -> tuple[Floats, Floats]:
        """Lower and upper bounds on f at the rows of X, or on f there less f at the one row of `less`."""
        regularizers = self.ridge.resolved(self.likelihood.regularizer * np.array(self.factors))
        squares = self.squared_widths(regularizers, delta)
        widths = np.sqrt(squares[squares > 0])[:, None]
        lower = np.empty(len(X))
        upper = np.empty(len(X))
        for start in range(0, len(X), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            mean, std = self.ridge.moments(X[part], regularizers[squares > 0], less)
            lower[part] = (mean - widths * std).max(axis=0, initial=-np.inf)
            upper[part] = (mean + widths * std).min(axis=0, initial=np.inf)
        return lower, upper


def ridge_of(estimate: Estimate, groups: Groups) -> tuple[Ridge, MixtureBands | None]:
    """On the heaviest of some pooled results; with the bands, if that is all of them and rounding allows."""
    fitted = estimate.fitted
    heaviest = groups.take(np.argsort(-groups.weight, kind="stable")[:MAX_RIDGE])
    ridge = Ridge(fitted.prior, fitted.encoding(estimate.data.points.locate(heaviest.point_ids)), heaviest)
    regularizer = fitted.likelihood.regularizer
    if len(groups.point_ids) > MAX_RIDGE or not len(ridge.resolved(np.array([regularizer]))):
        return ridge, None
    return ridge, MixtureBands(ridge, fitted.norm_bound, fitted.likelihood, ridge.gain(regularizer))


def outward_bands(estimate: Estimate) -> MixtureBands | None:
    """For safe play. They may be a little out of date: they hold for all time, and cost a pass over the results."""
    data = estimate.data
    count = last_multiple(data.size, 1)
    if _outward.get(estimate, (None,))[0] != count:
        is_plain = count and not (data.has_errors or data.has_blocks)
        bands = ridge_of(estimate, pool(data.series(count)))[1] if is_plain else None
        _outward[estimate] = count, bands and replace(bands, factors=OUTWARD_FACTORS)
    return _outward[estimate][1]
