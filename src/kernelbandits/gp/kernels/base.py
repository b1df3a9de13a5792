"""The kernel's base class and its algebra."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kernelbandits._checks import finite_array, positive, shown
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.layout import Layout

DIAGONAL_BLOCK = 32  # rows; a larger block wastes more on the entries off the diagonal than it saves in calls
CELLS_AT_ONCE = 2**15  # of a matrix; so few stay in the processor's cache, with the arrays that they come from
LEAST_ROWS = 16  # at once; with fewer, reading the columns' points again would outweigh the work


class Kernel(ABC):
    """A positive semi-definite similarity k(x, x′). To add one, subclass this and write `matrix`.

    `k1 + k2`, `k1 * k2` and `2.0 * k` are kernels too, and `k(X, Y)` is the matrix.
    """

    columns: Sequence[str] | None = None
    """The inputs that the kernel sees; None for all."""

    @abstractmethod
    def matrix(self, X: Floats, Y: Floats) -> Floats:
        """The (n, m) matrix of k between the rows of X, (n, d), and of Y, (m, d)."""

    def diagonal(self, X: Floats) -> Floats:
        """k(x, x) for each row. Overriding this only saves time."""
        blocks = (X[start : start + DIAGONAL_BLOCK] for start in range(0, len(X), DIAGONAL_BLOCK))
        return np.concatenate([np.empty(0), *(np.diagonal(self.matrix(block, block)) for block in blocks)])

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        left, right = (finite_array(name, points, 1, 2) for name, points in (("X", X), ("Y", X if Y is None else Y)))
        left, right = (points[:, None] if points.ndim == 1 else points for points in (left, right))
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"X and Y must have the same number of columns, got shapes {left.shape} and {right.shape}")
        return self._bind_to(Layout.of_array(left.shape[1])).matrix(left, right)

    def _against(self, X: Floats) -> Callable[[Floats], Floats]:
        """`matrix` with X fixed, for many calls."""
        return partial(self.matrix, X)

    def _bind_to(self, layout: Layout) -> "Kernel":
        """This kernel for the rows of a matrix so laid out."""
        return seeing(Checked(self), self.columns, layout)

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, other) if isinstance(other, Kernel) else Scaled(positive("a kernel's factor", other), self)

    __rmul__ = __mul__
    __array_ufunc__ = None  # so that NumPy's scalars defer to __rmul__


@dataclass(frozen=True)
class Selected(Kernel):
    """A kernel on some of the features."""

    kernel: Kernel
    positions: list[int]

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self.kernel.matrix(X[:, self.positions], Y[:, self.positions])

    def diagonal(self, X: Floats) -> Floats:
        return self.kernel.diagonal(X[:, self.positions])


@dataclass(frozen=True)
class Checked(Kernel):
    """A user's own kernel, whose mistakes should be named and not turn up as NaN rounds later."""

    kernel: Kernel

    def _check(self, values: Floats, shape: tuple[int, ...]) -> Floats:
        values = np.array(values, dtype=float, order="C")
        if values.shape != shape or not np.isfinite(values).all():
            problem = f"shape {values.shape}" if values.shape != shape else "NaN or infinity"
            raise ValueError(f"{type(self.kernel).__name__} must return finite values of shape {shape}, got {problem}")
        return values

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        shape = len(X), len(Y)
        return self._check(self.kernel.matrix(X, Y), shape) if all(shape) else np.zeros(shape)

    def diagonal(self, X: Floats) -> Floats:
        if type(self.kernel).diagonal is Kernel.diagonal:
            return super().diagonal(X)
        return self._check(self.kernel.diagonal(X), (len(X),))


def by_rows(rows_of: Callable[[slice], Floats], height: int, width: int) -> Floats:
    """A large matrix, a few rows at a time, which is several times as fast as each step over all of it in turn."""
    step = max(CELLS_AT_ONCE // max(width, 1), LEAST_ROWS)
    if height <= 2 * step:
        return rows_of(slice(None))
    matrix = np.empty((height, width))
    for start in range(0, height, step):
        matrix[start : start + step] = rows_of(slice(start, start + step))
    return matrix


def seeing(kernel: Kernel, columns: Sequence[str] | None, layout: Layout) -> Kernel:
    """`kernel` on the features of these inputs alone."""
    positions = layout.positions(columns)
    return kernel if positions == list(range(layout.width)) else Selected(kernel, positions)


def column_names(columns: Any) -> tuple[str, ...] | None:
    """A kernel's `columns` argument, checked."""
    if columns is None:
        return None
    names = (columns,) if isinstance(columns, str) else columns
    if not isinstance(names, Sequence) or not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f"columns must be a list of input names, such as ['x0'], got {shown.repr(columns)}")
    return tuple(names)


@dataclass(frozen=True, repr=False)
class Pair(Kernel):
    """Two kernels, combined entry by entry."""

    left: Kernel
    right: Kernel

    @staticmethod
    @abstractmethod
    def combine(left: Floats, right: Floats, /) -> Floats: ...

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self.combine(self.left.matrix(X, Y), self.right.matrix(X, Y))

    def _against(self, X: Floats) -> Callable[[Floats], Floats]:
        left, right = self.left._against(X), self.right._against(X)
        return lambda Y: self.combine(left(Y), right(Y))

    def diagonal(self, X: Floats) -> Floats:
        return self.combine(self.left.diagonal(X), self.right.diagonal(X))

    def _bind_to(self, layout: Layout) -> Kernel:
        return type(self)(self.left._bind_to(layout), self.right._bind_to(layout))


class Sum(Pair):
    """`left + right`."""

    combine = staticmethod(operator.add)

    def __repr__(self) -> str:
        return f"({self.left!r} + {self.right!r})"


class Product(Pair):
    """`left * right`."""

    combine = staticmethod(operator.mul)

    def __repr__(self) -> str:
        return f"{self.left!r} * {self.right!r}"


@dataclass(frozen=True)
class Scaled(Kernel):
    """`factor * kernel`."""

    factor: float
    kernel: Kernel

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        return self.factor * self.kernel.matrix(X, Y)

    def diagonal(self, X: Floats) -> Floats:
        return self.factor * self.kernel.diagonal(X)

    def _bind_to(self, layout: Layout) -> Kernel:
        return Scaled(self.factor, self.kernel._bind_to(layout))

    def __repr__(self) -> str:
        return f"{self.factor!r} * {self.kernel!r}"


def leaves(kernel: Kernel) -> list[Kernel]:
    """The kernels from which sums, products and scalings were made, left to right."""
    if isinstance(kernel, Pair):
        return leaves(kernel.left) + leaves(kernel.right)
    return leaves(kernel.kernel) if isinstance(kernel, Scaled) else [kernel]
