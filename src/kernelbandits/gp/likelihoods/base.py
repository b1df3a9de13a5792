"""How results bear on the Gaussian process f, and how f bears on rewards.

A posterior takes only *pseudo-observations*: a *target*, which a result says that f is, with a *precision*. Whatever is
not Gaussian about the results is a likelihood's business. Rewards are signed here, so that more is better.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.laplace import Linearised
from kernelbandits.gp.posterior.pooling import Series

Moments = Callable[[int, int], tuple[float, float]]
"""From the ids of a point and a block, the present mean and variance of f there plus the block's effect."""

Update = Callable[[int, float, float, float, int], tuple[float, float, int]]
"""From one result's point id, reward, weight, standard error or NaN, and block: its target, precision and block."""


class LeaveOneOut(NamedTuple):
    """Some results' pseudo-observations, and the `mean` and `variance` of what each measures, given all the others."""

    targets: Floats
    precisions: Floats
    mean: Floats
    variance: Floats


class Residuals(NamedTuple):
    """How far each result lies from what the others predict of it.

    Attributes:
        values: The results, on the scale on which errors are compared.
        predicted: The same by the other results.
        weights: Of the squared errors.
        deviations: The size of each error, in standard deviations.
        lower: The lower end of each one's prediction interval, as a reward.
        upper: Its upper end.
        noise: The standard deviation of each about its true mean, as a reward.
    """

    values: Floats
    predicted: Floats
    weights: Floats
    deviations: Floats
    lower: Floats
    upper: Floats
    noise: Floats


class Likelihood(Protocol):
    """`gaussian.Gaussian` and `link.Link` are the two kinds."""

    # The size of the noise, in the units of f. Where it depends on f, these are for a typical f.

    @property
    def noise(self) -> float:
        """R, the standard deviation of one pull."""

    @property
    def regularizer(self) -> float:
        """λ, the variance that a result of weight 1 is taken to have."""

    @property
    def usual_weight(self) -> float:
        """That of a result which is yet to come."""

    @property
    def usual_variance(self) -> float:
        """That of the target of such a result."""

    @property
    def has_known_noise(self) -> bool:
        """Whether the noise follows from the mean, as that of a count does."""

    @property
    def has_even_noise(self) -> bool:
        """Whether every single pull has the precision 1/λ, wherever it is made and whatever it pays."""

    # From results to pseudo-observations.

    @property
    def laplace(self) -> Linearised | None:
        """What makes the pseudo-observations again at each step towards the mode, if they depend on f."""

    def observations(self, results: Series) -> Series:
        """What a posterior is built from: targets and precisions, or else what `laplace` takes."""

    def separate_observations(self, results: Series) -> Series:
        """The same, but so that none depends on another result at its point, as cross-validation needs."""

    def updates(self, earlier: Callable[[], Series], moments: Moments) -> Update:
        """For the results that follow the `earlier` ones, one by one."""

    # From f to rewards.

    @property
    def is_linear(self) -> bool:
        """Whether `mean_reward` is."""

    @property
    def has_tail(self) -> bool:
        """Whether rewards far below all others are compressed."""

    @property
    def scale(self) -> float:
        """The change in the mean reward for a unit of f, near a typical f."""

    def mean_reward(self, f: Any) -> Floats:
        """It rises with f."""

    def latent(self, rewards: Floats) -> Floats:
        """The inverse of `mean_reward`; infinite for a mean that cannot be."""

    def slope(self, f: Any) -> Any:
        """The derivative of `mean_reward`."""

    def relative_slope(self, f: float) -> float:
        """The `slope` at f over the `scale`, but at most 1; and 1 unless f is below that of the mean reward."""

    def compressed_reward(self, f: Any) -> Floats:
        """The `mean_reward`, with any tail left compressed."""

    def standardised_reward(self, f: Any) -> Floats:
        """The same in units of the `scale`, and from any origin. Policies weigh their choices by it."""

    def block_variance(self, variance: float, f: Any) -> Any:
        """What a variance due to blocks amounts to at values of f."""

    def forecast(self, mean: float, variance: float) -> tuple[float, float]:
        """The mean and the standard deviation of a usual result, from the mean and the variance of f."""

    def residuals(self, results: Series, others: LeaveOneOut, width: float) -> Residuals:
        """With intervals that reach `width` standard deviations to either side."""
