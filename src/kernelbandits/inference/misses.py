"""How far each result lies from what the others predict of it, and what that adds up to."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from kernelbandits._numeric import Floats, Ints
from kernelbandits.fitting.caution import quantile
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.fitting.link import Link
from kernelbandits.inference.left_out import LeftOut
from kernelbandits.inference.suspects import MOST_AT_ONCE
from kernelbandits.model import limits_of
from kernelbandits.posterior.pooling import NO_BLOCK, Series

ODD_CHANCE = 0.01  # that a study with normal noise and no mistake has an odd result
LEAST_ODD = 4.0  # standard deviations, as real noise has longer tails than that
LEAST_USUAL = 0.6  # standard deviations; a mistake can inflate a fitted noise so far, and smaller errors mean no noise
ECHO = 0.6  # of the oddest error; up to that, one may be due to it, as it has spoiled the neighbours' predictions
LEAST_ODD_MISS = 0.2  # of the span of the results; a smaller miss does no harm

BLOCK_SIZES = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)  # τ² over a result's variance: from hardly any effect to nothing else


@dataclass(frozen=True)
class Misses:
    """Each array has an entry for each result.

    Attributes:
        values: The results, on the scale on which errors are compared.
        predicted: The same by the other results.
        weights: Of the squared errors.
        deviations: The size of each error, in standard deviations.
        lower: The lower end of each one's interval, as a signed reward.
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

    @classmethod
    def of(cls, fitted: FittedModel, results: Series, left: LeftOut, width: float) -> "Misses":
        """The intervals reach `width` standard deviations to either side."""
        if isinstance(fitted.likelihood, Link):
            return _of_counts(fitted, fitted.likelihood, results, left, width)
        return _of_measures(fitted, left, width)

    def explained(self, blocks: Ints | None) -> float:
        """The share of the plain average's squared error that the model does away with, or else 0.

        That average leaves each result out too. It knows the blocks, so that their effects earn the model nothing.
        """
        span = np.ptp(self.values)
        if not span:
            return 0.0
        weights = self.weights / self.weights.mean()
        values = (self.values - self.values[0]) / span
        errors = values - _mean_of_others(values, weights, np.zeros(len(values), dtype=np.int64))
        rivals = [errors]
        if blocks is not None:
            within = np.where(blocks == NO_BLOCK, 0.0, weights)
            rivals += [errors - _mean_of_others(errors, within, blocks - NO_BLOCK, 1 / size) for size in BLOCK_SIZES]
        with np.errstate(over="ignore"):
            own = weights @ ((self.values - self.predicted) / span) ** 2
        return max(float(1 - own / min(weights @ rival**2 for rival in rivals)), 0.0)

    def odd(self, is_noise_fitted: bool) -> list[int]:
        """The positions of a few results that chance does not explain, the oddest first.

        Each is measured against the other errors, since a wrong noise level makes all of them small, or all large.
        """
        count = len(self.values)
        oddest = np.argsort(-self.deviations, kind="stable")[:MOST_AT_ONCE]
        usual = linalg.norm(np.delete(self.deviations, oddest[0])) / math.sqrt(count - 1)
        usual = max(usual, LEAST_USUAL if is_noise_fitted else 1.0)
        is_odd = self.deviations[oddest] > usual * max(LEAST_ODD, quantile(ODD_CHANCE / 2 / count, count - 1))
        is_odd &= self.deviations[oddest] > ECHO * self.deviations[oddest[0]]
        is_large = np.abs(self.values - self.predicted)[oddest] > LEAST_ODD_MISS * np.ptp(self.values)
        return list(map(int, oddest[is_odd & is_large]))


def _of_measures(fitted: FittedModel, left: LeftOut, width: float) -> Misses:
    """A stated λ need not be R², and it is R that results scatter by."""
    likelihood = fitted.likelihood
    noise = (likelihood.noise**2 / likelihood.regularizer or 1.0) / left.precisions
    std = np.sqrt(left.variance + noise)
    return Misses(
        values=left.targets,
        predicted=left.mean,
        weights=1 / (noise + np.median(left.variance)),
        deviations=np.abs(left.targets - left.mean) / std,
        lower=likelihood.mean_reward(left.mean - width * std),
        upper=likelihood.mean_reward(left.mean + width * std),
        noise=likelihood.slope(left.mean) * np.sqrt(noise),
    )


def _of_counts(fitted: FittedModel, link: Link, results: Series, left: LeftOut, width: float) -> Misses:
    """One event more or fewer is never strange."""
    predicted = link.mean_reward(left.mean)
    slope = link.slope(left.mean)
    noise = slope / link.size / results.weights
    std = np.sqrt(slope**2 * left.variance + noise)
    one_event = 1 / results.weights
    least, most = sorted(link.sign * limit for limit in limits_of(replace(fitted.model, bounds=None)))
    return Misses(
        values=results.values,
        predicted=predicted,
        weights=results.weights,
        deviations=np.maximum(np.abs(results.values - predicted) - one_event, 0.0) / std,
        lower=np.maximum(predicted - width * std - one_event, least),
        upper=np.minimum(predicted + width * std + one_event, most),
        noise=np.sqrt(noise),
    )


def _mean_of_others(values: Floats, weights: Floats, sets: Ints, weight_of_zero: float = 1e-12) -> Floats:
    """In the same set. It is drawn towards 0, which is all that is left where there are no others."""
    total = np.bincount(sets, weights * values)[sets] - weights * values
    return total / (np.bincount(sets, weights)[sets] - weights + weight_of_zero)
