"""The posterior for every regulariser a at once, from one eigendecomposition on the n distinct points played."""

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.posterior.prior import Groups, Prior


class Ridge:
    def __init__(self, prior: Prior, X: Floats, groups: Groups) -> None:
        self.prior, self.X, self.scatter = prior, X, float(groups.scatter.sum())
        weight = np.sqrt(groups.pulls)
        values, vectors = np.linalg.eigh(prior.kernel.matrix(X, X) * weight * weight[:, None])
        self.values, self.rotation = np.maximum(values, 0.0), vectors.T * weight
        self.residuals = self.rotation @ (groups.mean - prior.mean(X))

    def resolves(self, a: float) -> bool:
        """Whether a stands clear of the rounding in the eigenvalues."""
        return bool(a > 1e-10 * self.values[-1])

    def misfit(self, a: Floats) -> Floats:
        """q(a) = yᵀ(I + K/a)⁻¹y over all results, for each a."""
        with np.errstate(over="ignore"):
            return self.scatter + (a[:, None] / (self.values + a[:, None])) @ self.residuals**2  # type: ignore[no-any-return]

    def moments(self, points: Floats, regularizers: Floats, less: Floats | None = None) -> tuple[Floats, Floats]:
        """μₐ and σₐ, a row for each a: of f at the points, or of f there less f at the (1, d) point `less`."""
        kernel = self.prior.kernel
        cross, whole, level = kernel.matrix(self.X, points), kernel.diagonal(points), self.prior.mean(points)
        if less is not None:
            cross, level = cross - kernel.matrix(self.X, less), level - self.prior.mean(less)
            whole = whole + kernel.diagonal(less) - 2 * kernel.matrix(less, points)[0]
        cross, shares = self.rotation @ cross, 1 / (self.values + regularizers[:, None])
        variance = np.maximum(whole - shares @ cross**2, 0.0) + 1e-14 * np.abs(whole)
        return level + (shares * self.residuals) @ cross, np.sqrt(variance)
