"""Kernels: how alike two choices are expected to pay."""

from kernelbandits.gp.kernels.base import Kernel
from kernelbandits.gp.kernels.explicit import Linear, Precomputed
from kernelbandits.gp.kernels.stationary import Matern, SquaredExponential

__all__ = ["Kernel", "Linear", "Matern", "Precomputed", "SquaredExponential"]
