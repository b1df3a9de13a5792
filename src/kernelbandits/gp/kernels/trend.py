"""The variance that an uncertain slope adds to f."""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.base import Kernel


@dataclass(frozen=True, eq=False)
class ClippedLinear(Kernel):
    """std² ψ(x)ᵀψ(x′), where ψ is the last columns less their `centres`, clipped to ± `reach`."""

    centres: Floats
    std: float
    reach: float

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self._features(X) @ self._features(Y).T

    def diagonal(self, X: Floats) -> Floats:
        return np.square(self._features(X)).sum(axis=1)  # type: ignore[no-any-return]

    def _features(self, X: Floats) -> Floats:
        return self.std * (X[:, -len(self.centres) :] - self.centres).clip(-self.reach, self.reach)  # type: ignore[no-any-return]
