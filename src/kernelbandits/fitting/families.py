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
    """Matérn 5/2 with a lengthscale per input, plus an effect for each category and, on a list, one for each point.

    A point's own effect takes up roughness. Without it, exact repeats would force the lengthscales down.
    """

    def __init__(self, encoding: Encoding, X: Floats) -> None:
        self.encoding, self.X = encoding, X
        columns, starts = encoding.inputs.columns, encoding.inputs.starts
        texts = [name for name, column in columns.items() if column.categories]
        self.priors = [*(_length_prior(len(columns), name in texts) for name in columns), AMPLITUDE]
        self.effects: list[Kernel] = []
        if texts:
            self.effects.append(1 / len(texts) * Linear(columns=texts))
            self.priors.append(CATEGORY_EFFECT)
        if encoding.space.rows is not None and encoding.context is None:
            self.effects.append(Matern(0.5, 1e-9))
            self.priors.append(OWN_EFFECT)
        self.fixed = [self._bound(effect).matrix(X, X) for effect in self.effects]
        self.squares = np.empty((len(columns), len(X), len(X)))
        for i, name in enumerate(columns):
            if name in texts:
                codes = X[:, starts[i] : starts[i + 1]].argmax(axis=1)
                self.squares[i] = 2.0 * (codes[:, None] != codes)
            else:
                self.squares[i] = (X[:, starts[i], None] - X[:, starts[i]]) ** 2

    def _bound(self, kernel: Kernel) -> Kernel:
        return bind(kernel, self.encoding.sizes, None, self.encoding.arm_column)

    def kernel(self, theta: Floats) -> Kernel:
        values, inputs = np.exp(theta).tolist(), len(self.squares)
        kernel = values[inputs] * Matern(2.5, values[:inputs])
        for size, effect in zip(values[inputs + 1 :], self.effects, strict=True):
            kernel += size * effect
        return self._bound(kernel)

    def gram(self, theta: Floats) -> tuple[Floats, Pullback]:
        values, inputs = np.exp(theta), len(self.squares)
        flat, weights = self.squares.reshape(inputs, -1), values[:inputs] ** -2
        squares = (weights @ flat).reshape(len(self.X), -1)
        z = np.sqrt(5 * squares)
        smooth = values[inputs] * Matern(2.5)._profile(squares)
        effects = [size * matrix for size, matrix in zip(values[inputs + 1 :], self.fixed, strict=True)]

        def pullback(slope: Floats) -> Floats:
            weighted = slope * smooth
            radial = weighted * (1 + z) / (3 + z * (3 + z))  # ∂k/∂(r²) = −(5/2) k (1 + z)/(3 + 3z + z²)
            sizes = [weighted.sum(), *(np.vdot(slope, effect) for effect in effects)]
            return np.concatenate([5 * weights * (flat @ radial.ravel()), sizes])

        return sum(effects, smooth), pullback


# Each prior is the centre and the standard deviation of a logarithm, for inputs and rewards of unit size.
AMPLITUDE = (0.0, 1.0)
CATEGORY_EFFECT = (0.0, 0.4)  # firm, or a few dull categories would be taken to speak for those not yet tried
OWN_EFFECT = (math.log(0.02), 2.0)
NOISE = (math.log(0.02), 2.0)
RATE = (math.log(0.3), 3.0)


def _length_prior(inputs: int, text: bool) -> tuple[float, float]:
    """Distances grow as √d, so lengthscales are expected to as well."""
    return (math.log(2.0), 0.7) if text else (math.log(0.25 * math.sqrt(inputs)), 0.7)
