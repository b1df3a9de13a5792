"""The posterior for every regulariser a at once, from one eigendecomposition on the n distinct points played."""

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.base import difference_deviation
from kernelbandits.gp.posterior.pooling import Groups
from kernelbandits.gp.posterior.prior import Prior

RESOLUTION = 1e-10  # of the largest eigenvalue; a smaller regulariser would be lost in their rounding
ROUNDING = 1e-14  # of the prior's variance, added so that rounding never makes a bound too narrow


class Ridge:
    """Rewards pooled at the rows of X, each group with the regulariser a over its weight."""

    def __init__(self, prior: Prior, X: Floats, groups: Groups) -> None:
        self.prior = prior
        self.X = X
        root_weight = np.sqrt(groups.weight)
        values, vectors = np.linalg.eigh(prior.kernel.matrix(X, X) * root_weight * root_weight[:, None])
        self._values = np.maximum(values, 0.0)
        self._rotation = vectors.T * root_weight
        self._residuals = self._rotation @ (groups.mean - prior.mean(X))
        self._scatter = float(groups.scatter.sum())

    def resolved(self, regularizers: Floats) -> Floats:
        """Those that stand clear of the rounding in the eigenvalues."""
        return regularizers[regularizers > RESOLUTION * self._values[-1]]  # type: ignore[no-any-return]

    def gain(self, regularizer: float) -> float:
        return 0.5 * float(np.log1p(self._values / regularizer).sum())

    def misfit(self, regularizers: Floats) -> Floats:
        """q(a) = yᵀ(I + K/a)⁻¹y over all results, for each a."""
        a = regularizers[:, None]
        with np.errstate(over="ignore"):
            return self._scatter + (a / (self._values + a)) @ self._residuals**2  # type: ignore[no-any-return]

    def moments(self, X: Floats, regularizers: Floats, less: Floats | None = None) -> tuple[Floats, Floats]:
        """μₐ and σₐ, a row for each a: of f at the rows of X, or of f there less f at the one row of `less`."""
        kernel = self.prior.kernel
        cross = kernel.matrix(self.X, X)
        level = self.prior.mean(X)
        whole = kernel.diagonal(X)
        if less is not None:
            cross = cross - kernel.matrix(self.X, less)
            level = level - self.prior.mean(less)
            whole = difference_deviation(whole, kernel.diagonal(less), kernel.matrix(less, X)[0]) ** 2
        cross = self._rotation @ cross
        shares = 1 / (self._values + regularizers[:, None])
        variance = np.maximum(whole - shares @ cross**2, 0.0) + ROUNDING * np.abs(whole)
        return level + (shares * self._residuals) @ cross, np.sqrt(variance)
