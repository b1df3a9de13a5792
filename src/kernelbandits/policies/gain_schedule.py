"""What a policy may work out before any reward: γ by its rate, or by greedy pulls."""

from collections.abc import Callable

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.kernels import Matern
from kernelbandits.gp.posterior import root
from kernelbandits.theory.gain import GREEDY_FACTOR, gain_rate, greedy_steps

GREEDY_ARMS = 2048  # on more arms, on boxes and under a changing prior, greedy runs on a sample and bounds nothing
GREEDY_GROWTH = 8  # greedy pulls are added an eighth of their number at a time, so that the calls are few


class GainSchedule:
    """`t` counts the results received. `steps` does the work of `greedy_steps`, and may be a compiled copy."""

    def __init__(self, fitted: FittedModel, steps: Callable[[root.Root, float, int], Floats] = greedy_steps) -> None:
        self._fitted = fitted
        self._steps = steps
        self._gains = np.zeros(1)

    def gain_by_rate(self, t: Ints) -> Floats:
        kernel = self._fitted.model.kernel or Matern(2.5)
        sizes = self._fitted.encoding.sizes
        dimension = sum(sizes[name] for name in getattr(kernel, "columns", None) or sizes)
        return gain_rate(kernel, t, dimension)  # type: ignore[no-any-return]

    def gain_by_greedy(self, t: Ints) -> Floats:
        missing = int(t.max()) + 1 - len(self._gains)
        if missing > 0:
            pulls = max(missing, len(self._gains) // GREEDY_GROWTH)
            with one_thread():
                gains = self._steps(self._greedy_posterior, 1 / self._fitted.likelihood.regularizer, pulls)
            self._gains = np.concatenate([self._gains, gains])
        return GREEDY_FACTOR * self._gains[t]

    @cached_property
    def _greedy_posterior(self) -> root.Root:
        model = self._fitted.model
        encoding = self._fitted.encoding
        is_fixed = encoding.has_arms and not model.learned and not model.drift
        X = encoding.arms if is_fixed and len(encoding.arms) <= GREEDY_ARMS else encoding.sample()
        return root.of_prior(self._fitted.prior, X)
