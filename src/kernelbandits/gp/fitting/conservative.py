"""How far a fit may be trusted, given how little it has seen.

A fit picks one value for each parameter, and few results leave many open: six that differ may be six means, or noise
about one. So intervals also cover those of a *conservative* fit. Its priors lean towards more noise and a larger,
rougher f, and it enlarges the scales that it finds as Student's t enlarges the normal. Both fade as results come in.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import unique_ids
from kernelbandits.gp.model import Model, has_link, learns_kernel
from kernelbandits.gp.posterior.pooling import Series

LEVEL = 0.975  # of the quantiles that are compared: the upper end of the usual interval
LEAST_FREEDOM = 0.5  # in place of 0 degrees of freedom, so that an interval is some 80 times as wide, but finite
MAX_RATE_INFLATION = 2.0  # with more, every interval would run from never to always
MAX_BLOCK_INFLATION = 3.0  # two blocks would get over twice that, and their intervals would say nothing
ENOUGH_POINTS = 4  # with fewer, Student's t more than doubles a size
ENOUGH_RESULTS = 8  # with fewer, noise can hardly be told from f

# A fitted model is sometimes quite wrong, so the conservative fit's errors are Student's t. Its degrees of freedom are
# √(results), within these limits. With more, bounds fail too often; with fewer, gaps are of little use.
ERROR_FREEDOMS = 3, 16


class Support(NamedTuple):
    """What a fit has to go on: so many `results`, at so many distinct `points`, and whether any two rewards differ."""

    results: int
    points: int
    varied: bool

    @property
    def spread_inflation(self) -> float:
        """The factor on the standard deviation of f."""
        return float(student_factor(self.points - 1 if self.varied else 0))

    @property
    def rate_inflation(self) -> float:
        """The same under a link, whose scale already tells the prior how large f may be."""
        return min(self.spread_inflation, MAX_RATE_INFLATION)

    @property
    def noise_inflation(self) -> float:
        """The factor on that of the noise."""
        return float(student_factor(self.results - 1))

    def caveat(self, model: Model) -> str | None:
        """Says so if too little is known of what the model leaves out."""
        learns_noise = "noise" in model.learned
        learns_spread = learns_kernel(model)
        if (learns_noise or learns_spread) and self.results < ENOUGH_RESULTS:
            return "there are too few results yet to say much"
        if (learns_noise or learns_spread) and not self.varied:
            return "all rewards so far are equal, so too little is known of how they can vary"
        if learns_spread and self.points < ENOUGH_POINTS:
            return "too few different points have results to say much of any other"
        return None


def support_of(results: Series) -> Support:
    rewards = results.values
    return Support(len(rewards), len(unique_ids(results.point_ids)), varied=bool((rewards != rewards[:1]).any()))


def replicates(results: Series) -> int:
    """The degrees of freedom that are left once each point and each block has a mean of its own."""
    return len(results.values) - len(unique_ids(results.point_ids)) - _blocks(results) + 1


def block_inflation(results: Series) -> float:
    """The factor on the standard deviation of a block's effect. Two days may be alike, and the third a holiday.

    Under a link none is needed, as the prior of that effect is on the link's known scale.
    """
    return min(float(student_factor(_blocks(results) - 1)), MAX_BLOCK_INFLATION) if _blocks(results) > 1 else 1.0


def _blocks(results: Series) -> int:
    return 1 if results.blocks is None else len(np.unique(results.blocks))


def freedom_of(model: Model, results: int, pulls: float) -> float:
    """Of the conservative fit's errors. Under a link the noise is not fitted, and each pull counts."""
    return float(np.clip(np.sqrt(pulls if has_link(model) else results), *ERROR_FREEDOMS))


def quantile(tail: float, freedom: float | None = None) -> float:
    """The deviations beyond which so much lies on one side; of Student's t, given its degrees of `freedom`."""
    return -float(special.stdtrit(freedom, tail)) if freedom else -NormalDist().inv_cdf(tail)


def student_factor(freedom: Any) -> Any:
    """How many times wider the usual interval is under Student's t than under the normal distribution."""
    return special.stdtrit(np.maximum(freedom, LEAST_FREEDOM), LEVEL) / special.ndtri(LEVEL)
