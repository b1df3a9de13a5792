"""What a user assumes about the rewards."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from kernelbandits._checks import finite, finite_array, hint, positive, shown
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.binding import unlearned

LIKELIHOODS = ("gaussian", "bernoulli", "poisson")
DRIFTS = "the rewards may drift, and the theorem is for a function that stays the same"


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
        likelihood: `"bernoulli"` if each pull pays 0 or 1, and `"poisson"` if it pays a count. Then f, and so a given
            kernel and mean, is the logit or the logarithm of the mean reward. Predictions stay on the rewards' scale.
        bounds: `(low, high)` for the mean reward, which predictions and gaps keep to. Either may be None.
    """

    kernel: Kernel | None = None
    _: KW_ONLY
    noise: float | None = None
    norm_bound: float | None = None
    regularizer: float | None = None
    mean: Any = None
    drift: float | Literal["auto"] | None = None
    likelihood: Literal["gaussian", "bernoulli", "poisson"] = "gaussian"
    bounds: tuple[float | None, float | None] | None = None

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
        if not isinstance(self.likelihood, str) or self.likelihood not in LIKELIHOODS:
            raise ValueError(
                f"there is no likelihood {shown.repr(self.likelihood)}; {hint(self.likelihood, LIKELIHOODS)}"
            )
        if has_link(self) and (self.noise is not None or self.regularizer is not None):
            raise ValueError(f"under likelihood={self.likelihood!r} the noise follows from the mean; leave it out")
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _checked_bounds(self.bounds))

    @property
    def learned(self) -> tuple[str, ...]:
        """The names of the parts that are learned from the results."""
        parts = {
            "kernel": self.kernel is None,
            "lengthscale": self.kernel is not None and bool(unlearned(self.kernel)),
            "noise": self.noise is None and not has_link(self),
            "mean": self.mean == "auto" or (self.mean is None and self.kernel is None),
            "drift": self.drift == "auto",
        }
        return tuple(name for name, learned in parts.items() if learned)

    def __repr__(self) -> str:
        fixed = {name: value for name, value in vars(self).items() if value not in (None, "gaussian")}
        given = (f"{name}={shown.repr(value) if name == 'mean' else repr(value)}" for name, value in fixed.items())
        return f"Model({', '.join(given)})"


def learns_kernel(model: Model) -> bool:
    """Whether all of the kernel, or a lengthscale of it, is left to a fit."""
    return not {"kernel", "lengthscale"}.isdisjoint(model.learned)


def learns_scales(model: Model) -> bool:
    """Whether the kernel or the noise is left to a fit, so that the widths of intervals are themselves estimates."""
    return learns_kernel(model) or "noise" in model.learned


def why_no_theorem(model: Model) -> str | None:
    """Why the theorem gives this model no confidence bounds, or None."""
    if model.drift:
        return DRIFTS
    if has_link(model):
        return (
            f"the {model.likelihood} likelihood is fitted by a corrected Laplace approximation, which no theorem covers"
        )
    if len(model.learned) == 1:
        return f"the {model.learned[0]} is learned from the results, not fixed in advance"
    if model.learned:
        parts = f"{', '.join(model.learned[:-1])} and {model.learned[-1]}"
        return f"the {parts} are learned from the results, not fixed in advance"
    return "the model has no norm_bound" if model.norm_bound is None else None


def has_link(model: Model) -> bool:
    """Whether f is a logit or a logarithm."""
    return model.likelihood != "gaussian"


def bounds_of(model: Model) -> tuple[float, float]:
    """The least and the greatest that a mean reward can be, by its bounds and its likelihood."""
    low, high = model.bounds or (None, None)
    low = -math.inf if low is None else low
    high = math.inf if high is None else high
    return max(low, 0.0) if has_link(model) else low, min(high, 1.0) if model.likelihood == "bernoulli" else high


def _checked_bounds(bounds: Any) -> tuple[float | None, float | None]:
    """An infinite end becomes None, which can be stored."""
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise TypeError(f"bounds must be a pair (low, high), got {shown.repr(bounds)}") from None
    low = None if low is None or low == -math.inf else finite("the low end of bounds", low)
    high = None if high is None or high == math.inf else finite("the high end of bounds", high)
    if low is not None and high is not None and low >= high:
        raise ValueError(f"bounds must be (low, high) with low below high, got {shown.repr(bounds)}")
    return low, high
