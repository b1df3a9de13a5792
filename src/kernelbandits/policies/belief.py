"""What a policy's `score` is a function of."""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats


class Belief(NamedTuple):
    """The posterior at some candidate points. Larger rewards are always better here, and pending trials count in `std`.

    Under a kernel that you give, the numbers are in your units. Under a learned kernel they are standardised.
    """

    mean: Floats
    """μ at each candidate. Do not write to it."""
    round: int
    """t, from 1."""
    gain: float
    """The information gain of the results received."""
    noise: float
    """R."""
    norm_bound: float
    """B; NaN if the model has none."""
    regularizer: float
    """λ."""
    arms: int
    """The number of arms, or a nominal 10,000 on a box."""
    planned: float
    """What a built-in policy worked out ahead for this round: γ or a width. NaN otherwise."""

    # These three are not for users' policies. The compiled simulator passes arrays where an ask passes objects.
    inputs: Any  # what the policy's `_inputs` gave
    posterior: Any  # at the candidates
    source: Any  # the round, which has the random numbers and knows the points played

    @property
    def std(self) -> Floats:
        """σ at each candidate."""
        return np.sqrt(np.abs(self.posterior.variance))  # type: ignore[no-any-return]

    @property
    def incumbent(self) -> float:
        """The highest posterior mean among the points played."""
        return self.source.incumbent_or_highest(self.mean)  # type: ignore[no-any-return]

    @property
    def rng(self) -> np.random.Generator:
        """The round's random numbers. They follow from the bandit's seed, so a run can be repeated or reopened."""
        return self.source.rng_for_scores()  # type: ignore[no-any-return]

    def draw(self) -> Floats:
        """One joint draw of f − μ over the candidates. Add `mean` for a draw of f."""
        return self.source.draw_from(self.posterior)  # type: ignore[no-any-return]

    def covariance(self, index: int) -> Floats:
        """The covariance of every candidate with one of them."""
        return self.source.covariance_in(self.posterior, index)  # type: ignore[no-any-return]
