"""A logarithmic scale for rewards that lie far below all others, as a penalty of −10⁹ for a bad setting does.

Left as they are, such rewards would make all the others look equal. The model sees them compressed, and every answer is
expanded again, so nothing that was told is lost. It is each point's mean reward that is compressed, which keeps the
order of the means. The scale is used only where a wide gap parts some points' means from the *ordinary* ones above.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Groups, Series, pool

# How wide the gap must be, in spans of the ordinary points' rewards.
GAP_UNDER_MOST = 15  # where most points are ordinary
GAP_UNDER_ANY = 1000  # however few are
LEAST_VALUES = 3  # distinct ordinary means, for their span to mean something
FEW_PENALTIES = 3  # so few distinct values below a vast gap are codes for failure, and two ordinary means will do
LEAST_GAP_SHARE = 0.1  # of the span of the means below it; less is a heavy tail, not a gap
NOISE_SDS = 2  # standard deviations of a point's rewards that count towards a span

MARGIN = 0.25  # spans from the worst ordinary mean down to the knee, so that its interval mostly lies above that
DEPTH = 0.5  # spans, roughly, into which all below the knee is compressed
LEAST_NOISE_SHARE = 0.01  # with less, the precisions of results would differ by enough to matter to rounding
MAX_EXPONENT = 690.0  # its exponential is just finite
MAX_REWARD = 1e307  # in size; the difference of two such is still finite


class Tail(NamedTuple):
    """A reward that lies d below the `knee` is put width · ln(1 + d/width) below it. Those above stay as they are.

    Past `deepest` widths, where the worst result lies, the scale goes on along its tangent.

    Attributes:
        least_noise: The smallest value of `noise_share`.
        span: The range of the ordinary rewards, with their noise.
    """

    knee: float = -math.inf
    width: float = 1.0
    deepest: float = 0.0
    least_noise: float = 1.0
    span: float = 1.0

    def compress(self, rewards: Any) -> Any:
        if self.knee == -math.inf:
            return rewards
        below = np.maximum(self.knee - rewards, 0.0)
        curved = np.minimum(below, self.width * math.expm1(self.deepest))
        depth = self.width * np.log1p(curved / self.width) + (below - curved) * math.exp(-self.deepest)
        return np.maximum(rewards, self.knee) - depth

    def expand(self, compressed: Any) -> Any:
        """The inverse of `compress`."""
        if self.knee == -math.inf:
            return compressed
        depth = np.maximum(self.knee - compressed, 0.0)
        curved = np.minimum(depth, self.width * self.deepest)
        with np.errstate(over="ignore"):
            below = self.width * np.expm1(curved / self.width) + (depth - curved) * math.exp(self.deepest)
        return np.maximum(compressed, self.knee) - np.minimum(below, MAX_REWARD)

    def slope(self, compressed: Any) -> Any:
        """The derivative of `expand`."""
        return np.exp(np.minimum(np.maximum(self.knee - compressed, 0.0) / self.width, self.deepest))

    def noise_share(self, compressed: Any) -> Any:
        """The factor on the noise of a point whose mean is compressed to this.

        The noise shrinks with the scale, or else the model could take a penalty for an unlucky ordinary result.
        """
        return np.maximum(1 / self.slope(compressed), self.least_noise)


NO_TAIL = Tail()


def find_tail(results: Series) -> Tail:
    """The scale that suits these results."""
    if not len(results.values):
        return NO_TAIL
    groups = pool(results)
    worst, span = _ordinary_range(groups)
    knee = worst - MARGIN * span
    if not (span > 0 and math.isfinite(knee)) or _is_between_blocks(results, knee):
        return NO_TAIL
    lowest = float(groups.mean.min())
    width = DEPTH * span / _log_ratio(knee - lowest, DEPTH * span)
    deepest = _log_ratio(knee - lowest, width)

    # Noise tends to grow with the size of what is measured, so far rewards are taken to have it in proportion.
    log_growth = _log_ratio(abs(lowest), max(abs(worst), span)) if abs(lowest) > abs(worst) else 0.0
    least_noise = min(max(math.exp(log_growth - deepest), LEAST_NOISE_SHARE), 1.0)
    return Tail(knee, width, deepest, least_noise, span)


def compressed(results: Series, tail: Tail) -> Series:
    """The results on the tail's scale, with weights and standard errors to match.

    A point's rewards keep their deviations from its mean, shrunk by the slope there. Where some were penalties and some
    were not, they are shrunk further, or their scatter would pass for the noise of every point. Below the knee the
    effect of a block shrinks to almost nothing, so results there are put in none.
    """
    if tail == NO_TAIL or not len(results.values):
        return results
    groups = pool(results)
    means = tail.compress(groups.mean)
    slopes, shares = tail.slope(means), tail.noise_share(means)
    of = np.searchsorted(groups.point_ids, results.point_ids)
    deviations = (results.values - groups.mean[of]) / slopes[of]
    widest = np.zeros(len(means))
    np.maximum.at(widest, of, np.abs(deviations))
    allowed = MARGIN * tail.span * shares
    values = means[of] + deviations * (allowed / np.maximum(widest, allowed))[of]
    is_ordinary = groups.mean[of] >= tail.knee
    return results._replace(
        values=np.where(is_ordinary, results.values, values),
        weights=results.weights / shares[of] ** 2,
        errors=None if results.errors is None else results.errors / slopes[of],
        blocks=None if results.blocks is None else np.where(is_ordinary, results.blocks, NO_BLOCK),
    )


def compressed_for_fit(results: Series, tail: Tail) -> Series:
    """Like `compressed`, but only the lowest point gets the reduced noise.

    One such point makes the fit allow for an f that reaches it. Many that are equal would be explained best by a flat f
    down there, with all the ordinary results as its noise.
    """
    sharp = compressed(results, tail)
    if sharp is results:
        return results
    groups = pool(results)
    is_lowest = results.point_ids == groups.point_ids[groups.mean.argmin()]
    errors = sharp.errors
    if errors is not None and results.errors is not None:
        errors = np.where(is_lowest, errors, np.maximum(errors, np.minimum(results.errors, MARGIN * tail.span)))
    return sharp._replace(weights=np.where(is_lowest, sharp.weights, results.weights), errors=errors)


def _log_ratio(size: float, unit: float) -> float:
    """ln(1 + size/unit), which does not overflow."""
    return min(float(np.logaddexp(0.0, math.log(size) - math.log(unit))), MAX_EXPONENT)


def _is_between_blocks(results: Series, knee: float) -> bool:
    """Whether the gap is an effect of blocks: none has results on both sides, and those of some block below differ."""
    if results.blocks is None:
        return False
    is_below = results.values < knee
    if len(np.intersect1d(results.blocks[is_below], results.blocks[~is_below])):
        return False
    return bool(pool(results._replace(point_ids=results.blocks, blocks=None).take(is_below)).scatter.any())


def _ordinary_range(groups: Groups) -> tuple[float, float]:
    """The worst mean above the highest gap, and the span of the rewards from there up; NaN if there is no gap."""
    order = np.argsort(groups.mean)
    means = groups.mean[order]
    found = math.nan, math.nan
    with np.errstate(over="ignore", invalid="ignore"):
        noises = np.nan_to_num(np.sqrt(groups.scatter / groups.weight)[order], nan=np.inf)
        spans = means[-1] - means + NOISE_SDS * np.maximum.accumulate(noises[::-1])[::-1]  # from each point up
        while len(means) > 2 and len(cuts := _cuts(means, spans)):
            means = means[cuts[0] :]
            spans = spans[cuts[0] :]
            found = float(means[0]), float(spans[0])
    return found


def _cuts(means: Floats, spans: Floats) -> Ints:
    """Each gap in ascending means that is wide enough, as the count of the means below it."""
    below = np.arange(1, len(means))
    gaps = np.diff(means)
    values_below = np.cumsum(gaps > 0)
    values_above = values_below[-1] - values_below + 1
    most_are_above = len(means) - below >= below
    under_most = most_are_above & (values_above >= LEAST_VALUES) & (gaps > GAP_UNDER_MOST * spans[1:])
    enough_above = values_above >= np.where(values_below <= FEW_PENALTIES, LEAST_VALUES - 1, LEAST_VALUES)
    under_any = enough_above & (gaps > GAP_UNDER_ANY * spans[1:])
    is_a_gap = gaps >= LEAST_GAP_SHARE * (means[:-1] - means[0])
    return below[(under_most | under_any) & is_a_gap]  # type: ignore[no-any-return]
