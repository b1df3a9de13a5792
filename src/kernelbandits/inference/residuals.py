"""What the leave-one-out residuals add up to: the variance explained, and the outliers."""

import math

import numpy as np
from scipy import linalg

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.fitting.conservative import quantile
from kernelbandits.gp.likelihoods.base import Residuals
from kernelbandits.gp.posterior.pooling import NO_BLOCK
from kernelbandits.inference.suspects import MOST_AT_ONCE

ODD_CHANCE = 0.01  # that a study with normal noise and no mistake has an odd result
LEAST_ODD = 4.0  # standard deviations, as real noise has longer tails than that
LEAST_USUAL = 0.6  # standard deviations; a mistake can inflate a fitted noise so far, and smaller errors mean no noise
ECHO = 0.6  # of the oddest error; up to that, one may be due to it, as it has spoiled the neighbours' predictions
LEAST_ODD_MISS = 0.2  # of the span of the results; a smaller miss does no harm

BLOCK_SIZES = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)  # τ² over a result's variance: from hardly any effect to nothing else


def variance_explained(residuals: Residuals, blocks: Ints | None) -> float:
    """The share of the plain average's squared error that the model does away with, or else 0.

    That average leaves each result out too. It knows the blocks, so that their effects earn the model nothing.
    """
    span = np.ptp(residuals.values)
    if not span:
        return 0.0
    weights = residuals.weights / residuals.weights.mean()
    values = (residuals.values - residuals.values[0]) / span
    errors = values - _mean_of_others(values, weights, np.zeros(len(values), dtype=np.int64))
    baselines = [errors]
    if blocks is not None:
        within = np.where(blocks == NO_BLOCK, 0.0, weights)
        baselines += [errors - _mean_of_others(errors, within, blocks - NO_BLOCK, 1 / size) for size in BLOCK_SIZES]
    with np.errstate(over="ignore"):
        own = weights @ ((residuals.values - residuals.predicted) / span) ** 2
    return max(float(1 - own / min(weights @ baseline**2 for baseline in baselines)), 0.0)


def outliers(residuals: Residuals, misses: Floats, is_noise_fitted: bool) -> list[int]:
    """The positions of a few results that chance does not explain, the oddest first.

    Each is measured against the other errors, since a wrong noise level makes all of them small, or all large.
    `misses` holds the size of each error as a share of the span of the rewards.
    """
    count = len(residuals.values)
    oddest = np.argsort(-residuals.deviations, kind="stable")[:MOST_AT_ONCE]
    usual = linalg.norm(np.delete(residuals.deviations, oddest[0])) / math.sqrt(count - 1)
    usual = max(usual, LEAST_USUAL if is_noise_fitted else 1.0)
    is_odd = residuals.deviations[oddest] > usual * max(LEAST_ODD, quantile(ODD_CHANCE / 2 / count, count - 1))
    is_odd &= residuals.deviations[oddest] > ECHO * residuals.deviations[oddest[0]]
    return list(map(int, oddest[is_odd & (misses[oddest] > LEAST_ODD_MISS)]))


def _mean_of_others(values: Floats, weights: Floats, sets: Ints, weight_of_zero: float = 1e-12) -> Floats:
    """In the same set. It is drawn towards 0, which is all that is left where there are no others."""
    total = np.bincount(sets, weights * values)[sets] - weights * values
    return total / (np.bincount(sets, weights)[sets] - weights + weight_of_zero)
