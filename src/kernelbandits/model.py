"""What a user assumes about the rewards."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from kernelbandits._checks import finite, finite_array, positive, shown
from kernelbandits.kernels import Kernel
from kernelbandits.kernels.binding import unlearned


@dataclass(frozen=True)
class Model:
    """Rewards are y = f(x) + noise. Whatever is left out is learned from the results.

    Args:
        kernel: The similarity of points. With one given, inputs and rewards stay in your units.
        noise: R: the noise's standard deviation, or its sub-Gaussian constant.
        norm_bound: B, a bound on the kernel's norm of f − mean. Only guarantees and the policies built on them need it.
        regularizer: λ; by default R².
        mean: The prior mean: a number, one per arm, or `"auto"`. By default 0 with a kernel and `"auto"` without.
        drift: The rate ε per unit of time in fₜ₊₁ = √(1−ε) fₜ + √ε g, or `"auto"`.
    """

    kernel: Kernel | None = None
    _: KW_ONLY
    noise: float | None = None
    norm_bound: float | None = None
    regularizer: float | None = None
    mean: Any = None
    drift: float | Literal["auto"] | None = None

    def __post_init__(self) -> None:
        if self.kernel is not None and not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must be a Kernel, such as Matern(2.5, 0.2), got {shown.repr(self.kernel)}")
        for name in ("noise", "norm_bound", "regularizer"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, positive(name, value, or_zero=name != "regularizer"))
                if value > 1e150:
                    raise ValueError(f"{name} must be at most 1e150, got {value!r}; rescale the rewards")
        for name in ("mean", "drift"):
            if isinstance(value := getattr(self, name), str) and value != "auto":
                raise ValueError(f"{name} must be a number or 'auto', got {value!r}")
        if self.mean is not None and not isinstance(self.mean, str):
            mean = finite_array("mean", self.mean, 0, 1)
            object.__setattr__(self, "mean", tuple(mean.tolist()) if mean.ndim else float(mean))
        if self.drift is not None and self.drift != "auto":
            object.__setattr__(self, "drift", finite("drift", self.drift))
            if not 0 <= self.drift <= 1:
                raise ValueError(f"drift must be a rate from 0 to 1, or 'auto', got {self.drift!r}")

    @property
    def learned(self) -> tuple[str, ...]:
        """The names of the parts that are learned from the results."""
        parts = {
            "kernel": self.kernel is None,
            "lengthscale": self.kernel is not None and bool(unlearned(self.kernel)),
            "noise": self.noise is None,
            "mean": self.mean == "auto" or (self.mean is None and self.kernel is None),
            "drift": self.drift == "auto",
        }
        return tuple(name for name, learned in parts.items() if learned)

    def __repr__(self) -> str:
        given = (f"{k}={shown.repr(v) if k == 'mean' else repr(v)}" for k, v in vars(self).items() if v is not None)
        return f"Model({', '.join(given)})"


def learns_kernel(model: Model) -> bool:
    """Whether all of the kernel, or a lengthscale of it, is left to a fit."""
    return not {"kernel", "lengthscale"}.isdisjoint(model.learned)
