"""Kernels: how alike two choices are expected to pay."""

from kernelbandits.kernels.base import Kernel
from kernelbandits.kernels.explicit import Linear, Precomputed
from kernelbandits.kernels.stationary import Matern, SquaredExponential

__all__ = ["Kernel", "Linear", "Matern", "Precomputed", "SquaredExponential"]
