"""A kernel whose amplitude varies over the space."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.base import Kernel
from kernelbandits.gp.kernels.mixed import Mixed


@dataclass(frozen=True, eq=False)
class Modulated(Kernel):
    """a(x) k(x, x′) a(x′), where a² is a sum of one term for each of some inputs.

    Attributes:
        kernel: k, which has a variance of 1.
        variances: The terms, by their inputs' positions. That of a category has an entry for each code. That of a
            number has entries for evenly spaced values from 0 to 1, and is linear between them.
            With `contexts`, a term has a row of such entries for each.
        contexts: Some rows of values of k's last inputs, which are categories. In any other context a is 0.
    """

    kernel: Mixed
    variances: Mapping[int, Floats]
    contexts: Floats | None = None

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self._against(X)(Y)

    def _against(self, X: Floats) -> Callable[[Floats], Floats]:
        """X is mostly points that have been played, and at most of those the amplitude is 0."""
        amplitudes = self.amplitude(X)
        rows = np.flatnonzero(amplitudes)
        cross = self.kernel._against(X[rows])

        def between(Y: Floats) -> Floats:
            matrix = np.zeros((len(X), len(Y)))
            if len(rows):
                matrix[rows] = amplitudes[rows, None] * cross(Y) * self.amplitude(Y)
            return matrix

        return between

    def diagonal(self, X: Floats) -> Floats:
        if self.contexts is None:
            return self._summed(X, self.variances)
        total, own = np.zeros(len(X)), self.kernel.inputs_of(X)[:, None, -self.contexts.shape[1] :]
        is_in = (own == self.contexts).all(axis=2)
        for c in np.flatnonzero(is_in.any(axis=0)):
            total[is_in[:, c]] = self._summed(X[is_in[:, c]], {i: term[c] for i, term in self.variances.items()})
        return total

    def _summed(self, X: Floats, variances: Mapping[int, Floats]) -> Floats:
        total = np.zeros(len(X))
        for i, term in variances.items():
            positions = X[:, i] if self.kernel.is_category[i] else X[:, i] * (len(term) - 1)
            total += np.interp(positions, np.arange(len(term)), term)
        return total

    def amplitude(self, X: Floats) -> Floats:
        return np.sqrt(self.diagonal(X))
