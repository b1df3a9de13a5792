"""Ties a user's kernel to a feature matrix: names become positions, and missing lengthscales get values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from kernelbandits._checks import hint
from kernelbandits._numeric import Floats
from kernelbandits.kernels.base import Kernel, Pair, Scaled, leaves
from kernelbandits.kernels.explicit import Linear, Precomputed
from kernelbandits.kernels.stationary import Stationary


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


def unlearned(kernel: Kernel) -> list[Stationary]:
    """The parts of a kernel whose lengthscale was left out."""
    return [leaf for leaf in leaves(kernel) if isinstance(leaf, Stationary) and leaf.lengthscale is None]


def needs_arm_numbers(kernel: Kernel | None) -> bool:
    return kernel is not None and any(isinstance(leaf, Precomputed) for leaf in leaves(kernel))


def bind(kernel: Kernel, sizes: Mapping[str, int], lengths: Iterator[float] | None, arm_column: int | None) -> Kernel:
    """`kernel` for a matrix in which each named input takes `sizes[name]` columns.

    `lengths` yields a lengthscale for each input of each part that lacks one. `arm_column` holds the arm's number.
    """
    ends = dict(zip(sizes, np.cumsum(list(sizes.values())).tolist(), strict=True))
    width = max(sum(sizes.values()), 0 if arm_column is None else arm_column + 1)

    def bind_leaf(leaf: Kernel) -> Kernel:
        if isinstance(leaf, Precomputed):
            return leaf if arm_column is None else Selected(leaf, [arm_column])
        names = list(leaf.columns or sizes)
        for name in names:
            if name not in sizes:
                raise ValueError(f"the kernel's columns name the unknown input {name!r}; {hint(name, sizes)}")
        positions = [i for name in names for i in range(ends[name] - sizes[name], ends[name])]
        if isinstance(leaf, Stationary):
            leaf = _with_lengths(leaf, [sizes[name] for name in names], lengths)
        elif not isinstance(leaf, Linear):
            leaf = Checked(leaf)
        return leaf if positions == list(range(width)) else Selected(leaf, positions)

    return _map_leaves(kernel, bind_leaf)


def bind_arrays(kernel: Kernel, width: int) -> Kernel:
    """`kernel` for plain arrays, whose columns are named x0, x1, …"""
    return bind(kernel, {f"x{i}": 1 for i in range(width)}, None, None)


def _with_lengths(leaf: Stationary, sizes: list[int], lengths: Iterator[float] | None) -> Kernel:
    given = leaf.lengthscale
    if given is None:
        if lengths is None:
            raise ValueError(f"{leaf!r} has no lengthscale; give one, or let a Bandit learn it")
        given = [next(lengths) for _ in sizes]
    if isinstance(given, float | int):
        return leaf
    if len(given) != len(sizes):
        raise ValueError(f"lengthscale must be one number or one per input ({len(sizes)}), got {len(given)} numbers")
    return replace(leaf, lengthscale=np.repeat(given, sizes))  # type: ignore[type-var]


def _map_leaves(kernel: Kernel, change: Callable[[Kernel], Kernel]) -> Kernel:
    if isinstance(kernel, Pair):
        return type(kernel)(_map_leaves(kernel.left, change), _map_leaves(kernel.right, change))
    return Scaled(kernel.factor, _map_leaves(kernel.kernel, change)) if isinstance(kernel, Scaled) else change(kernel)
