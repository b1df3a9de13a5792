"""Families of kernels, each with a normal prior on the logarithm of each free parameter."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.kernels import Kernel, Linear, Matern
from kernelbandits.kernels.base import Scaled
from kernelbandits.kernels.binding import bind, unlearned
from kernelbandits.posterior.encoding import Encoding

Pullback = Callable[[Floats], Floats]
"""Turns a derivative in the kernel's matrix into the derivative in θ."""


class LogNormal(NamedTuple):
    """The mean and the standard deviation of a parameter's logarithm, for inputs and rewards of unit size."""

    centre: float
    spread: float


AMPLITUDE = LogNormal(0.0, 1.0)  # the rewards are standardised
CATEGORY_EFFECT = LogNormal(0.0, 0.4)  # firm, or a few dull categories would be taken to speak for those not yet tried
OWN_EFFECT = LogNormal(math.log(0.02), 2.0)  # small until repeats show otherwise

LENGTH_SPREAD = 0.7  # a factor of two
CATEGORY_LENGTH = 2.0  # two categories are √2 apart, so they are expected to have much in common
NUMBER_LENGTH = 0.25  # of the range, for one input; distances grow as √d, so lengthscales are expected to as well

NO_LENGTH = 1e-9  # with this lengthscale, a point is like no other
STEP = 1e-6  # of a finite difference in θ


class Family(Protocol):
    """Kernels for standardised rewards, to be fitted at the rows of one X.

    Attributes:
        name: Stored with each fit. It ends in a version, to be raised when a stored parameter changes its meaning.
        priors: The free parameters by name, in the order of θ.
    """

    name: str
    priors: dict[str, LogNormal]

    def kernel(self, theta: Floats) -> Kernel:
        """The bound kernel."""

    def gram(self, theta: Floats) -> tuple[Floats, Pullback]:
        """Its matrix on X."""


class StatedFamily:
    """A user's kernel, for rewards in units of `scale`. The lengthscales left out are free, and with them its size."""

    name = "stated 1"

    def __init__(self, kernel: Kernel, encoding: Encoding, X: Floats, scale: float) -> None:
        self._template = kernel
        self._encoding = encoding
        self._X = X
        self._scale = scale
        self.priors: dict[str, LogNormal] = {}
        self._inputs: list[str] = []  # that each lengthscale applies to
        for position, part in enumerate(unlearned(kernel)):
            names = part.columns or encoding.sizes
            for name in names:
                self.priors[f"lengthscale {position} {name}"] = _length_prior(len(names), encoding.sizes[name] > 1)
                self._inputs.append(name)
        if self.priors:
            self.priors["amplitude"] = AMPLITUDE

    def kernel(self, theta: Floats) -> Scaled:
        if not self.priors:
            return Scaled(self._scale**-2, self._with_lengths(np.empty(0)))
        return Scaled(math.exp(theta[-1]) / self._variance, self._with_lengths(self._extents * np.exp(theta[:-1])))

    def gram(self, theta: Floats) -> tuple[Floats, Pullback]:
        gram = self.kernel(theta).matrix(self._X, self._X)

        def pullback(slope: Floats) -> Floats:
            moved = (self.kernel(theta + step).matrix(self._X, self._X) for step in STEP * np.eye(len(theta)))
            return np.array([np.vdot(slope, other - gram) / STEP for other in moved])

        return gram, pullback

    def _with_lengths(self, lengths: Floats) -> Kernel:
        return bind(self._template, self._encoding.sizes, iter(lengths.tolist()), self._encoding.arm_column)

    @cached_property
    def _extents(self) -> Floats:
        """The unit of each lengthscale: the range of its input."""
        encoding = self._encoding
        ranges = np.ptp(encoding.sample(), axis=0)[encoding.inputs.starts[:-1]]
        by_name = dict(zip(encoding.sizes, ranges, strict=True))
        return np.array([by_name[name] or 1.0 for name in self._inputs])

    @cached_property
    def _variance(self) -> float:
        """The unit of the amplitude: the kernel's typical variance."""
        return float(self._with_lengths(self._extents).diagonal(self._encoding.sample()).mean()) or 1.0


class DefaultFamily:
    """Matérn 5/2 with a lengthscale per input, plus an effect for each category and, on a list, one for each point.

    A point's own effect takes up roughness. Without it, exact repeats would force the lengthscales down.
    """

    name = "default 1"

    def __init__(self, encoding: Encoding, X: Floats) -> None:
        self._encoding = encoding
        columns = encoding.inputs.columns
        texts = [name for name, column in columns.items() if column.categories]
        self.priors = {f"lengthscale {name}": _length_prior(len(columns), name in texts) for name in columns}
        self.priors["amplitude"] = AMPLITUDE
        self._effects: list[Kernel] = []
        if texts:
            self._effects.append(1 / len(texts) * Linear(columns=texts))
            self.priors["category effect"] = CATEGORY_EFFECT
        if encoding.has_arms:
            self._effects.append(Matern(0.5, NO_LENGTH))
            self.priors["own effect"] = OWN_EFFECT
        self._effect_grams = [self._bound(effect).matrix(X, X) for effect in self._effects]
        self._squares = _squared_distances(encoding, X)

    def kernel(self, theta: Floats) -> Kernel:
        lengths, amplitude, sizes = self._split(theta)
        kernel = amplitude * Matern(2.5, lengths.tolist())
        for size, effect in zip(sizes, self._effects, strict=True):
            kernel += size * effect
        return self._bound(kernel)

    def gram(self, theta: Floats) -> tuple[Floats, Pullback]:
        lengths, amplitude, sizes = self._split(theta)
        weights = lengths**-2
        by_input = self._squares.reshape(len(lengths), -1)
        squares = (weights @ by_input).reshape(self._squares.shape[1:])
        z = np.sqrt(5 * squares)
        smooth = amplitude * Matern(2.5)._profile(squares)  # which overwrites them
        effects = [size * gram for size, gram in zip(sizes, self._effect_grams, strict=True)]

        def pullback(slope: Floats) -> Floats:
            weighted = slope * smooth
            radial = weighted * (1 + z) / (3 + z * (3 + z))  # ∂k/∂(r²) = −(5/2) k (1 + z)/(3 + 3z + z²)
            by_lengths = 5 * weights * (by_input @ radial.ravel())
            by_sizes = [np.vdot(slope, effect) for effect in effects]
            return np.concatenate([by_lengths, [weighted.sum()], by_sizes])

        return sum(effects, smooth), pullback

    def _split(self, theta: Floats) -> tuple[Floats, float, list[float]]:
        """The lengthscales, the amplitude and the sizes of the effects."""
        values = np.exp(theta)
        inputs = len(self._squares)
        return values[:inputs], values.item(inputs), values[inputs + 1 :].tolist()

    def _bound(self, kernel: Kernel) -> Kernel:
        return bind(kernel, self._encoding.sizes, None, self._encoding.arm_column)


def _squared_distances(encoding: Encoding, X: Floats) -> Floats:
    """Between the rows of X in each input by itself: shape (inputs, n, n)."""
    starts = encoding.inputs.starts
    squares = np.empty((len(encoding.sizes), len(X), len(X)))
    for i, column in enumerate(encoding.inputs.columns.values()):
        if column.categories:
            codes = X[:, starts[i] : starts[i + 1]].argmax(axis=1)
            squares[i] = 2.0 * (codes[:, None] != codes)
        else:
            squares[i] = (X[:, starts[i], None] - X[:, starts[i]]) ** 2
    return squares


def _length_prior(inputs: int, is_category: bool) -> LogNormal:
    length = CATEGORY_LENGTH if is_category else NUMBER_LENGTH * math.sqrt(inputs)
    return LogNormal(math.log(length), LENGTH_SPREAD)
