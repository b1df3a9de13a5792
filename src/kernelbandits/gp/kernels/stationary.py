"""Kernels that depend on the distance r = ‖(x − x′)/ℓ‖ alone."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from kernelbandits._caching import cached_property
from kernelbandits._checks import finite_array, positive
from kernelbandits._distances import squared_distances
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels.base import Kernel, column_names, seeing
from kernelbandits.gp.kernels.layout import Layout


class Stationary(Kernel):
    """A kernel with k(x, x) = 1, given by its profile in r²."""

    lengthscale: float | Sequence[float] | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", column_names(self.columns))
        if self.lengthscale is not None:
            lengths = finite_array("lengthscale", self.lengthscale, 0, 1)
            positive("lengthscale", float(lengths.min()) if lengths.size else 0)
            object.__setattr__(self, "lengthscale", tuple(lengths.tolist()) if lengths.ndim else float(lengths))

    @cached_property
    def _lengths(self) -> Floats:
        return np.array(self.lengthscale, dtype=float)

    @abstractmethod
    def _profile(self, squares: Floats) -> Floats:
        """k as a function of r². It may overwrite its argument."""

    @abstractmethod
    def _frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """Draws, one per column, from the spectral density at ℓ = 1."""

    def matrix(self, X: Floats, Y: Floats) -> Floats:
        origin = X[0] if len(X) else 0.0  # differences first, so that a large offset costs no digits
        return self._profile(squared_distances((X - origin) / self._lengths, (Y - origin) / self._lengths))

    def diagonal(self, X: Floats) -> Floats:
        return np.ones(len(X))

    def _bind_to(self, layout: Layout) -> Kernel:
        sizes = [layout.sizes[name] for name in layout.names(self.columns)]
        lengths = self.lengthscale
        if lengths is None:
            if layout.lengths is None:
                raise ValueError(f"{self!r} has no lengthscale; give one, or let a Bandit learn it")
            lengths = [next(layout.lengths) for _ in sizes]
        if isinstance(lengths, float | int):
            return seeing(self, self.columns, layout)
        if len(lengths) != len(sizes):
            raise ValueError(
                f"lengthscale must be one number or one per input ({len(sizes)}), got {len(lengths)} numbers"
            )
        by_feature = replace(self, lengthscale=np.repeat(lengths, sizes))  # type: ignore[type-var]
        return seeing(by_feature, self.columns, layout)


@dataclass(frozen=True)
class SquaredExponential(Stationary):
    """k = exp(−r²/2), with r = ‖(x − x′)/ℓ‖.

    Args:
        lengthscale: ℓ: one number, or one per input. Left out, it is learned.
        columns: The names of the inputs that the kernel sees; by default all.
    """

    lengthscale: float | Sequence[float] | None = None
    columns: Sequence[str] | None = field(default=None, kw_only=True)

    def _profile(self, squares: Floats) -> Floats:
        squares *= -0.5
        return np.exp(squares, out=squares)

    def _frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return rng.standard_normal(shape)


@dataclass(frozen=True)
class Matern(Stationary):
    """k = 2^(1−ν)/Γ(ν) · z^ν K_ν(z), with z = √(2ν) ‖(x − x′)/ℓ‖.

    Args:
        nu: The smoothness ν > 0. At 1/2, 3/2 and 5/2 there are fast closed forms.
        lengthscale: ℓ: one number, or one per input. Left out, it is learned.
        columns: The names of the inputs that the kernel sees; by default all.
    """

    nu: float = 2.5
    lengthscale: float | Sequence[float] | None = None
    columns: Sequence[str] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "nu", positive("nu", self.nu))
        super().__post_init__()

    def _profile(self, squares: Floats) -> Floats:
        np.minimum(squares, 1e12, out=squares)
        if self.nu > 20:
            return _smooth_matern(self.nu, squares)
        squares *= 2 * self.nu
        z = np.sqrt(squares)
        if self.nu not in (0.5, 1.5, 2.5):
            return _bessel_matern(self.nu, z)
        squares *= 1 / 3 if self.nu > 2 else 0.0  # in place throughout: fresh memory costs more than the arithmetic
        squares += 1.0
        if self.nu > 1:
            squares += z
        squares *= np.exp(np.negative(z, out=z), out=z)
        return squares

    def _frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return rng.standard_normal(shape) * np.sqrt(self.nu / np.maximum(rng.gamma(self.nu, size=shape[1]), 1e-12))


def _bessel_matern(nu: float, z: Floats) -> Floats:
    with np.errstate(all="ignore"):  # K_ν overflows only where k is 1 to the last digit
        values = 2 ** (1 - nu) / math.gamma(nu) * z**nu * special.kv(nu, z)
    return np.where(np.isfinite(values), np.minimum(values, 1.0), 1.0)


def _smooth_matern(nu: float, squares: Floats) -> Floats:
    """For large ν, where Γ and K_ν overflow: k = E exp(−r²/2g) for g ~ Gamma(ν, 1/ν), by the trapezoid rule in ln g.

    A mixture of squared exponentials with positive weights, so the result is positive semi-definite as computed.
    """
    logs = np.arange(-26, 21) / (2 * math.sqrt(nu))
    weights = np.exp(nu * (logs - np.expm1(logs)))
    total, norm = np.zeros_like(squares), 0.0
    for weight, log in zip(weights, logs, strict=True):
        total += weight * np.exp(squares * (-0.5 * math.exp(-log)))
        norm += weight
    return total / norm
