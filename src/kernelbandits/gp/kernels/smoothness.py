"""How far a function of norm 1 can rise, within a cell, above the highest of its corners.

A *cell* is a box in the space of features, and `sides` has a row of side lengths for each.
"""

from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.base import Kernel, Product, Scaled, Selected, Sum
from kernelbandits.gp.kernels.explicit import Linear
from kernelbandits.gp.kernels.stationary import Matern, SquaredExponential


@dataclass(frozen=True)
class Smoothness:
    """Of a bound kernel under which two points are the further apart, the more they differ in each feature.

    Attributes:
        curvature: For each feature, the most that the second derivative along it can be; None if there may be none.
    """

    kernel: Kernel
    curvature: Floats | None

    @classmethod
    def of(cls, kernel: Kernel, features: int) -> "Smoothness | None":
        """None if nothing is known of the kernel between points, as with a user's own."""
        if not _has_steady_increments(kernel):
            return None
        fourth = _fourth_derivative(kernel, features)
        return cls(kernel, None if fourth is None else np.sqrt(fourth))

    def change(self, steps: Floats) -> Floats:
        """The most that the function can change over each step: √(k(x,x) + k(x′,x′) − 2k(x,x′))."""
        origin = np.zeros((1, steps.shape[1]))
        squares = self.kernel.diagonal(origin) + self.kernel.diagonal(steps) - 2 * self.kernel.matrix(origin, steps)[0]
        return np.sqrt(np.maximum(squares, 0.0))  # type: ignore[no-any-return]

    def slack(self, sides: Floats) -> Floats:
        """Its change from the nearest corner, or if that is less, the error of interpolating between the corners."""
        from_nearest = self.change(sides / 2)
        if self.curvature is None:
            return from_nearest
        return np.minimum(from_nearest, sides**2 @ self.curvature / 8)

    def roughest(self, sides: Floats, features: list[int]) -> Floats:
        """The slack of each side alone, with a column for each of these features."""
        return np.column_stack([self.slack(sides * axis) for axis in np.eye(sides.shape[1])[features]])


def _has_steady_increments(kernel: Kernel, in_product: bool = False) -> bool:
    """Whether the distance between two points depends on their difference alone, and grows with it."""
    if isinstance(kernel, Scaled | Selected):
        return _has_steady_increments(kernel.kernel, in_product)
    if isinstance(kernel, Sum | Product):
        in_product = in_product or isinstance(kernel, Product)
        return all(_has_steady_increments(part, in_product) for part in (kernel.left, kernel.right))
    return type(kernel) in (SquaredExponential, Matern) or (type(kernel) is Linear and not in_product)


def _fourth_derivative(kernel: Kernel, features: int) -> Floats | None:
    """∂⁴k along each feature where the points meet, which is the squared norm of taking a second derivative."""
    match kernel:
        case Linear():
            return np.zeros(features)
        case SquaredExponential():
            return np.full(features, 3 / kernel._lengths**4)
        case Matern(nu=nu) if nu > 2:
            return np.full(features, 3 * nu**2 / ((nu - 1) * (nu - 2)) / kernel._lengths**4)
        case Scaled():
            inner = _fourth_derivative(kernel.kernel, features)
            return None if inner is None else kernel.factor * inner
        case Selected():
            inner = _fourth_derivative(kernel.kernel, len(kernel.positions))
            return None if inner is None else np.bincount(kernel.positions, inner, features).astype(float)
        case Sum():
            left = _fourth_derivative(kernel.left, features)
            right = _fourth_derivative(kernel.right, features)
            return None if left is None or right is None else left + right
    return None
