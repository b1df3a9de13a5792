"""Ties a user's kernel to a feature matrix: names become positions, and missing lengthscales get values."""

from collections.abc import Iterator, Mapping

from kernelbandits.gp.kernels.base import Kernel, leaves
from kernelbandits.gp.kernels.explicit import Precomputed
from kernelbandits.gp.kernels.layout import Layout
from kernelbandits.gp.kernels.stationary import Stationary


def bind(kernel: Kernel, sizes: Mapping[str, int], lengths: Iterator[float] | None, arm_column: int | None) -> Kernel:
    """`kernel` for the matrix that `Layout` describes."""
    return kernel._bind_to(Layout(sizes, lengths, arm_column))


def bind_arrays(kernel: Kernel, width: int) -> Kernel:
    return kernel._bind_to(Layout.of_array(width))


def unlearned(kernel: Kernel) -> list[Stationary]:
    """The parts of a kernel whose lengthscale was left out."""
    return [leaf for leaf in leaves(kernel) if isinstance(leaf, Stationary) and leaf.lengthscale is None]


def needs_arm_numbers(kernel: Kernel | None) -> bool:
    return kernel is not None and any(isinstance(leaf, Precomputed) for leaf in leaves(kernel))
