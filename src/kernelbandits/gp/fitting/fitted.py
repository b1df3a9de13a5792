"""A model with nothing left to learn: all that a posterior needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.binding import bind
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior.drifting import rate_of
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.prior import Prior

# Shares of the prior's variance.
LEAST_REGULARIZER = 1e-14  # below this, rounding would decide the posterior
NOISELESS_REGULARIZER = 1e-10  # for noise=0: small enough to interpolate, and well clear of rounding

LEAST_INVERTIBLE = 1e-280  # precisions, which are weight/λ, must stay finite when summed


@dataclass(frozen=True)
class FittedModel:
    """The `model` as declared, and each of its parts as given or learned. `rate` is that of its drift."""

    model: Model
    encoding: Encoding
    prior: Prior
    likelihood: Likelihood
    rate: float
    caveat: str | None = None
    """What a reader should know of the fit, if anything."""
    is_conservative: bool = False
    """Whether it errs towards wide intervals: see `conservative.py`."""
    fit_conservatively: "Callable[[], FittedModel] | None" = field(default=None, repr=False, compare=False)
    norm_bound: float = field(init=False)
    """B; NaN if the model has none."""

    @cached_property
    def conservative(self) -> "FittedModel | None":
        """The conservative fit to the same results, made when first wanted; None if no scale was learned."""
        return self.fit_conservatively() if self.fit_conservatively else None

    @cached_property
    def spread(self) -> float:
        """How far f is thought to range: 1 where it is standardised, and otherwise the prior's standard deviation."""
        if self.model.kernel is None:
            return 1.0
        return math.sqrt(self.prior.kernel.diagonal(self.encoding.sample()).mean())

    def __post_init__(self) -> None:
        object.__setattr__(self, "norm_bound", math.nan if self.model.norm_bound is None else self.model.norm_bound)


def with_fixed_hyperparameters(model: Model, encoding: Encoding, sign: float) -> FittedModel:
    """For a model that leaves nothing out. `sign` turns the user's rewards into ones of which more is better."""
    assert model.kernel is not None and model.drift != "auto"
    kernel = bind(model.kernel, encoding.sizes, None, encoding.arm_column)
    level = fixed_mean(model, sign)
    likelihood: Likelihood
    if has_link(model):
        likelihood = Link(model.likelihood, sign, usual=float(np.mean(level)))
    else:
        assert model.noise is not None
        likelihood = gaussian_for(model, model.noise, kernel, encoding)
    return FittedModel(model, encoding, Prior(kernel, level), likelihood, rate_of(model.drift or 0.0))


def fixed_mean(model: Model, sign: float) -> float | Floats:
    """The prior mean that the model states, or 0."""
    if isinstance(model.mean, tuple):
        return sign * np.array(model.mean)  # type: ignore[no-any-return]
    return sign * model.mean if isinstance(model.mean, float) else 0.0


def gaussian_for(model: Model, noise: float, kernel: Kernel, encoding: Encoding, scale: float = 1.0) -> Gaussian:
    """With λ as given or R². `noise`, `kernel` and λ are for rewards in units of `scale`."""
    variance = float(kernel.diagonal(encoding.sample()).max()) or 1.0
    wanted = noise * noise if model.regularizer is None else model.regularizer / scale / scale
    least = LEAST_REGULARIZER if wanted else NOISELESS_REGULARIZER
    regularizer = max(wanted, least * variance, LEAST_INVERTIBLE)
    exact = max(NOISELESS_REGULARIZER * variance, LEAST_INVERTIBLE)
    return Gaussian(noise, regularizer, scale=scale, least_variance=min(exact, regularizer))
