"""Families of kernels, each with a prior on the logarithm of each free parameter."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.base import Scaled
from kernelbandits.gp.kernels.binding import bind, unlearned
from kernelbandits.gp.kernels.mixed import Mixed
from kernelbandits.gp.kernels.pairs import Pairs, Room
from kernelbandits.gp.posterior.encoding import Encoding

Pullback = Callable[[Floats], Floats]
"""Turns a derivative in the kernel's matrix into the derivative in θ."""

Gram = Callable[[Floats], tuple[Floats, Pullback]]
"""Gives the kernel's matrix on some points, for any θ."""


class LogNormal(NamedTuple):
    """The centre and the spread of the prior of a parameter's logarithm, for inputs and rewards of unit size.

    A conservative fit adds `lean` to the centre, and takes up to `push` off its loss for each e-fold of the parameter.
    No fit goes below the `least`.
    """

    centre: float
    spread: float
    lean: float = 0.0
    push: float = 0.0
    least: float = -math.inf

    def shared(self, count: float) -> "LogNormal":
        """For one of so many variances that add up to this one."""
        return self._replace(centre=self.centre - math.log(count))


class Sizes(NamedTuple):
    """The priors of those variances that depend on what f stands for.

    Attributes:
        amplitude: Of a given kernel.
        all_effects: A factor on every part of the default one, by which rewards that are all noise can say so.
        number_effect: Shared among the inputs, and wide, as a few of them usually matter most.
    """

    amplitude: LogNormal
    all_effects: LogNormal
    number_effect: LogNormal


OF_REWARDS = Sizes(
    amplitude=LogNormal(0.0, 1.0, lean=0.7),
    all_effects=LogNormal(0.0, 0.5, lean=-0.7),
    number_effect=LogNormal(math.log(0.7), 1.6),
)

# Rewards are standardised by their own spread, but the size of a link's f is a guess, which may be far too small.
# And rates are measured too roughly to rule out steps, so a large random walk would be explored for ever.
OF_RATES = Sizes(
    amplitude=LogNormal(0.0, 1.4, lean=2.0),
    all_effects=LogNormal(0.0, 1.0, lean=2.0),
    number_effect=LogNormal(math.log(0.2), 1.6),
)

# The other variances.
JOINT_EFFECT = LogNormal(math.log(0.7), 1.1)
CATEGORY_EFFECT = LogNormal(math.log(1.2), 0.7)  # firm, or a few dull categories would speak for those not yet tried
OWN_EFFECT = LogNormal(math.log(0.018), 1.3, lean=2.0)  # small until repeats show otherwise

# Lengthscales.
CATEGORY_LENGTH = 3.0  # two categories are √2 apart, so they are expected to have much in common
SELECTOR_LENGTH = 1.0  # less, for a category that decides which other parameters there are
NUMBER_LENGTH = 0.15  # of the range, for one input; distances grow as √d, so lengthscales are expected to as well
LENGTH_SPREAD = 0.9
LENGTH_LEAN = -0.5  # towards a rougher f

# The same for a given kernel, which has no main effects beside it.
USER_CATEGORY_LENGTH = 2.0
USER_NUMBER_LENGTH = 0.25
USER_LENGTH_SPREAD = 0.7

STEP = 1e-6  # of a finite difference in θ
KEPT_DIFFERENCES = 2**23  # between two points in one input, for all the sets of a fit: 128 MB


class Family(Protocol):
    """Kernels for standardised rewards.

    Attributes:
        name: Stored with each fit. It ends in a version, to be raised when a stored parameter changes its meaning.
        priors: The free parameters by name, in the order of θ.
        most_pieces: If it is not 0, a fit is *brief*: it takes a few steps, on so many `conditional_pieces`.
    """

    name: str
    most_pieces: int
    priors: dict[str, LogNormal]

    def kernel(self, theta: Floats) -> Kernel:
        """The bound kernel."""

    def grams_on(self, sets: list[Floats]) -> list[Gram]:
        """One for each set of points."""


class UserKernelFamily:
    """A user's kernel, for rewards in units of `scale`. The lengthscales left out are free, and with them its size."""

    name = "stated 1"
    most_pieces = 0

    def __init__(self, kernel: Kernel, encoding: Encoding, scale: float, sizes: Sizes = OF_REWARDS) -> None:
        self._template = kernel
        self._encoding = encoding
        self._scale = scale
        self.priors: dict[str, LogNormal] = {}
        self._inputs: list[str] = []  # that each lengthscale applies to
        for position, part in enumerate(unlearned(kernel)):
            names = part.columns or encoding.sizes
            for name in names:
                self.priors[f"lengthscale {position} {name}"] = _user_length(len(names), encoding.sizes[name] > 1)
                self._inputs.append(name)
        if self.priors:
            self.priors["amplitude"] = sizes.amplitude

    def kernel(self, theta: Floats) -> Scaled:
        if not self.priors:
            return Scaled(self._scale**-2, self._with_lengths(np.empty(0)))
        return Scaled(math.exp(theta[-1]) / self._variance, self._with_lengths(self._extents * np.exp(theta[:-1])))

    def grams_on(self, sets: list[Floats]) -> list[Gram]:
        return [partial(self._gram, X) for X in sets]

    def _gram(self, X: Floats, theta: Floats) -> tuple[Floats, Pullback]:
        gram = self.kernel(theta).matrix(X, X)

        def pullback(slope: Floats) -> Floats:
            moved = (self.kernel(theta + step).matrix(X, X) for step in STEP * np.eye(len(theta)))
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
    """A `Mixed` kernel. A point has an effect of its own only on a list, where it takes up roughness.

    Without it, exact repeats would force the lengthscales down.
    """

    name = "default 2"
    most_pieces = 0

    def __init__(self, encoding: Encoding, sizes: Sizes = OF_REWARDS) -> None:
        columns = encoding.inputs.columns
        self._is_category = encoding.inputs.is_category
        self._has_own = encoding.has_arms
        self.priors = {}
        for name, column in columns.items():
            length = NUMBER_LENGTH * math.sqrt(encoding.inputs.usually_active)
            if column.categories:
                length = SELECTOR_LENGTH if name in encoding.space.selectors else CATEGORY_LENGTH
            self.priors[f"lengthscale {name}"] = LogNormal(math.log(length), LENGTH_SPREAD, LENGTH_LEAN)
        self.priors["joint effect"] = JOINT_EFFECT
        for name, column in columns.items():
            if column.categories:
                self.priors[f"effect {name}"] = CATEGORY_EFFECT.shared(self._is_category.sum())
            else:
                self.priors[f"effect {name}"] = sizes.number_effect.shared(encoding.inputs.usually_active)
        if self._has_own:
            self.priors["own effect"] = OWN_EFFECT
        self.priors["all effects"] = sizes.all_effects

    def kernel(self, theta: Floats) -> Mixed:
        inputs = len(self._is_category)
        sizes = np.exp(theta[inputs:-1] + theta[-1])
        own = sizes.item(-1) if self._has_own else 0.0
        return Mixed(self._is_category, np.exp(theta[:inputs]), sizes.item(0), sizes[1 : inputs + 1], own)

    def grams_on(self, sets: list[Floats]) -> list[Gram]:
        room = Room(KEPT_DIFFERENCES)
        return [partial(self._gram, Pairs(X, self._is_category, room)) for X in sets]

    def _gram(self, pairs: Pairs, theta: Floats) -> tuple[Floats, Pullback]:
        gram, by_parts = self.kernel(theta).gram(pairs)

        def pullback(slope: Floats) -> Floats:
            by_lengths, by_joint, by_mains, by_own = by_parts(slope)
            by_sizes = [by_joint, *by_mains.tolist(), *[by_own] * self._has_own]
            return np.array([*by_lengths.tolist(), *by_sizes, sum(by_sizes)])

        return gram, pullback


def _user_length(inputs: int, is_category: bool) -> LogNormal:
    length = USER_CATEGORY_LENGTH if is_category else USER_NUMBER_LENGTH * math.sqrt(inputs)
    return LogNormal(math.log(length), USER_LENGTH_SPREAD, LENGTH_LEAN)
