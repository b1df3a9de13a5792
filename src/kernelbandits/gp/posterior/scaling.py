"""The `Scaling` that suits the values seen, for the kernel for contexts."""

import math
from dataclasses import replace

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces.columns import MISSING, Column
from kernelbandits.spaces.parameters import Integer, Real
from kernelbandits.spaces.scaling import Logarithms, Scaling, Whitening, compressed

TRIMMED = 0.01  # of the values at each end, which are winsorised so that one wild value does not set the scale
LEAST_SPREAD = 1e-12  # of a number's size; values that differ by less are the same but for rounding

# Skew is judged by the distances from the median to the 5% and the 95% quantile.
QUANTILES = np.array([0.05, 0.5, 0.95])
SKEWED = 2.5  # the ratio of those distances, from which a column is skewed; a log-normal has it at σ = 0.56
LEAST_VALUES = 16  # from which skew is judged
LEAST_SHIFT = 0.01  # of the sum of those distances, so that many values at one end have a logarithm near the others'

# Inputs that nearly repeat each other may matter by their small differences, which a kernel on z-scores hardly sees.
ADDED_VARIANCE = 0.25  # to each principal component of the z-scores
NUGGET = 0.003  # added to each variance, so that a component which may be only rounding is not blown up
MAX_WHITENED = 64  # columns; the values seen are too few to show how more vary together


def scaling_for(seen: Floats, columns: list[Column], is_context: bool) -> Scaling:
    """For some rows of numbers that are typical of these columns."""
    plain = Scaling(*_centre_and_spread(seen, columns))
    if not is_context:
        return plain
    scores = plain.scores(seen)
    whitening, logarithms = _whitening_for(compressed(scores)), _of_skewed(np.where(seen == MISSING, np.nan, scores))
    return replace(plain, whitening=whitening, logarithms=logarithms)


def _of_skewed(scores: Floats) -> Logarithms | None:
    """Each threshold is that of the three-parameter log-normal with the same `QUANTILES`. NaN is a missing score."""
    counts = np.count_nonzero(~np.isnan(scores), axis=0)
    if counts.max(initial=0) < LEAST_VALUES:
        return None
    ranks = np.outer(QUANTILES, counts - 1).round().astype(int)
    ordered = np.sort(scores, axis=0)
    quantiles = np.take_along_axis(ordered, ranks, axis=0)
    is_graded = np.count_nonzero(np.diff(ordered, axis=0) > 0, axis=0) > 1  # or its logarithm would only repeat it
    short, long = np.sort(np.diff(quantiles, axis=0), axis=0)
    places = np.flatnonzero((counts >= LEAST_VALUES) & is_graded & (long > SKEWED * short + LEAST_SPREAD))
    if not len(places):
        return None
    (low, median, high), short, long = quantiles[:, places], short[places], long[places]
    shift = np.maximum(short**2 / (long - short), LEAST_SHIFT * (short + long))  # from the nearer quantile
    raw = Logarithms(places, median - short * long / (low + high - 2 * median), shift / 2)
    return raw._replace(centre=np.nanmean(raw.of(scores), axis=0), spread=np.nanstd(raw.of(scores), axis=0))


def _whitening_for(scores: Floats) -> Whitening | None:
    rows, columns = scores.shape
    if not 1 < columns <= min(rows / 2, MAX_WHITENED):
        return None
    covariance = scores.T @ scores / rows
    np.fill_diagonal(covariance, np.where(covariance.diagonal() > NUGGET, covariance.diagonal(), 1.0))  # if constant
    values, vectors = np.linalg.eigh(covariance)
    precisions = 1 / (values + NUGGET)
    factors = np.sqrt((1 + ADDED_VARIANCE * precisions) / (1 + ADDED_VARIANCE))
    return Whitening(vectors * factors @ vectors.T, vectors * precisions @ vectors.T)


def _centre_and_spread(numbers: Floats, columns: list[Column]) -> tuple[Floats, Floats]:
    """The winsorised mean and standard deviation of each column.

    While its values are all the same, the spread is guessed from its range or from their size.
    """
    is_there = numbers != MISSING
    count = np.maximum(is_there.sum(axis=0), 1)
    size = np.abs(numbers).max(axis=0, initial=0.0, where=is_there)
    size[size == 0] = 1.0
    scaled = np.where(is_there, numbers, 0.0) / size  # so that no square overflows

    def moments(values: Floats) -> tuple[Floats, Floats]:
        centre = values.sum(axis=0, where=is_there) / count
        return centre, np.sqrt(((values - centre) ** 2).sum(axis=0, where=is_there) / count)

    centre, spread = moments(scaled)
    if (trimmed := (TRIMMED * count).astype(int)).any():
        ordered = np.sort(np.where(is_there, scaled, 1.0), axis=0)  # what is missing comes last
        low, high = np.take_along_axis(ordered, np.array([trimmed, count - 1 - trimmed]), axis=0)
        inner_centre, inner_spread = moments(scaled.clip(low, high))
        is_varied = inner_spread > LEAST_SPREAD
        centre, spread = np.where(is_varied, inner_centre, centre), np.where(is_varied, inner_spread, spread)
    is_constant = spread <= LEAST_SPREAD
    spread = size * np.where(is_constant, 1.0, spread)
    for place in np.flatnonzero(is_constant).tolist():
        column = columns[place]
        if isinstance(column, Real | Integer) and not column.is_open and column.size > 1:
            spread[place] = np.ptp(column.features(column.ends())) / math.sqrt(12)
    return size * centre, np.maximum(spread, np.finfo(float).tiny)
