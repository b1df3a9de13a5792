"""Families of kernels, each with a normal prior on the logarithms θ of its free parameters."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.fitting.regime import Encoding
from kernelbandits.kernels import Kernel, Linear, Matern
from kernelbandits.kernels.base import Scaled
from kernelbandits.kernels.binding import bind, unlearned

Pullback = Callable[[Floats], Floats]


class Family:
    """A user's kernel. The lengthscales left out are free, and with them its scale."""

    def __init__(self, kernel: Kernel, encoding: Encoding, X: Floats, scale: float) -> None:
        self.template, self.encoding, self.X, self.scale = kernel, encoding, X, scale
        names = [leaf.columns or encoding.sizes for leaf in unlearned(kernel)]
        extents = np.ptp(encoding.sample(256), axis=0) if names else np.ones(encoding.width)
        extent = dict(zip(encoding.sizes, extents[encoding.inputs.starts[:-1]], strict=True))
        self.units = np.array([extent[name] or 1.0 for part in names for name in part])
        priors = [_length_prior(len(part), encoding.sizes[name] > 1) for part in names for name in part]
        self.priors = [*priors, AMPLITUDE] if priors else []

    def kernel(self, theta: Floats) -> Kernel:
        """The bound kernel, for rewards in units of `scale`."""
        lengths = iter((self.units * np.exp(theta[: len(self.units)])).tolist())
        bound = bind(self.template, self.encoding.sizes, lengths, self.encoding.arm_column)
        return Scaled(math.exp(theta[-1]) / self._size if len(theta) else self.scale**-2, bound)

    @cached_property
    def _size(self) -> float:
        bound = bind(self.template, self.encoding.sizes, iter(self.units.tolist()), self.encoding.arm_column)
        return float(bound.diagonal(self.encoding.sample(256)).mean()) or 1.0

    def gram(self, theta: Floats) -> tuple[Floats, Pullback]:
        """K, and the map from a derivative in K to the derivative in θ."""
        gram = self.kernel(theta).matrix(self.X, self.X)

        def pullback(slope: Floats) -> Floats:
            moved = (self.kernel(theta + step).matrix(self.X, self.X) for step in 1e-6 * np.eye(len(theta)))
            return np.array([np.vdot(slope, other - gram) / 1e-6 for other in moved])

        return gram, pullback


class DefaultFamily(Family):
    """Matérn 5/2 with a lengthscale per input, plus an effect of its own for each category."""

    def __init__(self, encoding: Encoding, X: Floats) -> None:
        self.encoding, self.X = encoding, X
        columns, starts = encoding.inputs.columns, encoding.inputs.starts
        self.texts = [name for name, column in columns.items() if column.categories]
        self.priors = [_length_prior(len(columns), name in self.texts) for name in columns]
        self.priors += [AMPLITUDE, EFFECTS] if self.texts else [AMPLITUDE]
        self.squares = np.empty((len(columns), len(X), len(X)))
        for i, name in enumerate(columns):
            if name in self.texts:
                codes = X[:, starts[i] : starts[i + 1]].argmax(axis=1)
                self.squares[i] = 2.0 * (codes[:, None] != codes)
            else:
                self.squares[i] = (X[:, starts[i], None] - X[:, starts[i]]) ** 2
        self.shared = (
            1 - self.squares[[name in self.texts for name in columns]].mean(axis=0) / 2 if self.texts else None
        )

    def kernel(self, theta: Floats) -> Kernel:
        values, inputs = np.exp(theta), len(self.squares)
        kernel = float(values[inputs]) * Matern(2.5, values[:inputs].tolist())
        if self.texts:
            kernel += float(values[-1]) / len(self.texts) * Linear(columns=self.texts)
        return bind(kernel, self.encoding.sizes, None, self.encoding.arm_column)

    def gram(self, theta: Floats) -> tuple[Floats, Pullback]:
        values, inputs = np.exp(theta), len(self.squares)
        flat, weights = self.squares.reshape(inputs, -1), values[:inputs] ** -2
        squares = (weights @ flat).reshape(len(self.X), -1)
        z = np.sqrt(5 * squares)
        smooth = values[inputs] * Matern(2.5)._profile(squares)

        def pullback(slope: Floats) -> Floats:
            weighted = slope * smooth
            radial = weighted * (1 + z) / (3 + z * (3 + z))  # ∂k/∂(r²) = −(5/2) k (1 + z)/(3 + 3z + z²)
            effects = [] if self.shared is None else [values[-1] * np.vdot(slope, self.shared)]
            return np.concatenate([5 * weights * (flat @ radial.ravel()), [weighted.sum()], effects])

        return smooth if self.shared is None else smooth + values[-1] * self.shared, pullback


# Each prior is the centre and the standard deviation of a logarithm, for inputs and rewards of unit size.
AMPLITUDE = (0.0, 1.0)
EFFECTS = (math.log(0.3), 1.0)
NOISE = (math.log(0.02), 2.0)
RATE = (math.log(0.3), 3.0)


def _length_prior(inputs: int, text: bool) -> tuple[float, float]:
    """Distances grow as √d, so lengthscales are expected to as well."""
    return (math.log(2.0), 0.7) if text else (math.log(0.25 * math.sqrt(inputs)), 0.7)
