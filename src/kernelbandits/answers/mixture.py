"""The mixture bound read at several regularisers. All hold at once, so the tightest may be taken at each point."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.fitting.likelihood import Gaussian
from kernelbandits.posterior.ridge import Ridge
from kernelbandits.theory.widths import REGULARIZER_FACTORS, squared_width_at

ROWS_AT_ONCE = 4096  # bounds the memory on many arms


@dataclass(frozen=True)
class MixtureBands:
    """From a ridge on every result, and the information `gain` at the model's own regulariser."""

    ridge: Ridge
    norm_bound: float
    likelihood: Gaussian
    gain: float

    def squared_widths(self, regularizers: Floats, delta: float, slack: float = 1.0) -> Floats:
        """One below 0 means that no function is left in the confidence set. `slack` multiplies the norm bound."""
        misfits = self.ridge.misfit(regularizers)
        own_misfit = self.ridge.misfit(np.array([self.likelihood.regularizer]))
        B, R = slack * self.norm_bound, self.likelihood.noise
        return squared_width_at(regularizers, misfits, own_misfit, B, R, self.gain, delta)  # type: ignore[no-any-return]

    def bounds(self, X: Floats, delta: float, less: Floats | None = None) -> tuple[Floats, Floats]:
        """Lower and upper bounds on f at the rows of X, or on f there less f at the one row of `less`."""
        regularizers = self.ridge.resolved(self.likelihood.regularizer * np.array(REGULARIZER_FACTORS))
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
