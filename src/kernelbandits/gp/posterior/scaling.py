"""Numeric inputs on the scale of the values seen, for the kernel for contexts.

Each gives its z-score. A context's z-scores are also partly whitened, and each one that is skewed is followed by its
logarithm, since f may well be linear in either.
"""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces.columns import MISSING, Column
from kernelbandits.spaces.parameters import Integer, Real

TRIMMED = 0.01  # of the values at each end, which are winsorised so that one wild value does not set the scale
LINEAR_REACH = 3.0  # standard deviations; beyond them a number grows logarithmically
MAX_DEVIATIONS = 1e100
LEAST_SPREAD = 1e-12  # of a number's size; values that differ by less are the same but for rounding

# Skew is judged by the distances from the median to the 5% and the 95% quantile.
QUANTILES = np.array([0.05, 0.5, 0.95])
SKEWED = 2.5  # the ratio of those distances, from which a column is skewed; a log-normal has it at σ = 0.56
LEAST_VALUES = 16  # from which skew is judged
LEAST_SHIFT = 0.01  # of the sum of those distances, so that many values at one end have a logarithm near the others'

# Inputs that nearly repeat each other may matter by their small differences, which a kernel on z-scores hardly sees.
ADDED_VARIANCE = 0.25  # to each principal component of the z-scores
FAINT = 0.003  # a component with less variance gains less than half of that, as it may be only rounding
MAX_WHITENED = 64  # columns; the values seen are too few to show how more vary together


class Scaler:
    """For some rows of numbers that are typical of these columns.

    Attributes:
        sources: For each feature, the position of the column that it comes from.
    """

    def __init__(self, seen: Floats, columns: list[Column], is_context: bool) -> None:
        self._centre, spread = _centre_and_spread(seen, columns)
        self._rate, self._reach = 1 / spread, LINEAR_REACH * spread
        self._whitening = _whitening(_drawn_in(self._scores(seen))) if is_context else None
        self._logarithms = _of_skewed(np.where(seen == MISSING, np.nan, self._scores(seen))) if is_context else None
        self.sources = np.r_[np.arange(len(columns)), self._logarithms.places if self._logarithms else []].astype(int)

    def write(self, numbers: Floats, features: Floats) -> bool:
        """Fill in the `features` of some rows. A missing number counts as the mean. Gives True only if none is."""
        count = numbers.shape[1]
        if not count:
            return True
        offsets = numbers - self._centre
        is_usual = not np.count_nonzero(abs(offsets) > self._reach)
        scores = offsets * self._rate if is_usual else self._scores(numbers)
        near = scores if is_usual else _drawn_in(scores)
        features[:, :count] = near if self._whitening is None else near @ self._whitening
        if logarithms := self._logarithms:
            features[:, count:] = _drawn_in(logarithms.of(scores))
            if not is_usual:
                features[:, count:] *= numbers[:, logarithms.places] != MISSING
        return is_usual

    def _scores(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scores: Floats = np.where(numbers == MISSING, 0.0, (numbers - self._centre) * self._rate)
        return np.minimum(np.maximum(scores, -MAX_DEVIATIONS), MAX_DEVIATIONS)


class _Logarithms(NamedTuple):
    """Standardised ones, of how far the z-scores at some `places` lie from a `threshold`.

    They are inverse hyperbolic sines, which are linear within a `unit` of it, and so are defined on both sides.
    """

    places: Ints
    threshold: Floats
    unit: Floats
    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    def of(self, scores: Floats) -> Floats:
        return (np.arcsinh((scores.take(self.places, axis=1) - self.threshold) / self.unit) - self.centre) / self.spread


def _of_skewed(scores: Floats) -> _Logarithms | None:
    """Each threshold is that of the three-parameter log-normal with the same `QUANTILES`. NaN is a missing score."""
    counts = np.count_nonzero(~np.isnan(scores), axis=0)
    if counts.max(initial=0) < LEAST_VALUES:
        return None
    ranks = np.outer(QUANTILES, counts - 1).round().astype(int)
    quantiles = np.take_along_axis(np.sort(scores, axis=0), ranks, axis=0)
    short, long = np.sort(np.diff(quantiles, axis=0), axis=0)
    places = np.flatnonzero((counts >= LEAST_VALUES) & (long > SKEWED * short + LEAST_SPREAD))
    if not len(places):
        return None
    (low, median, high), short, long = quantiles[:, places], short[places], long[places]
    shift = np.maximum(short**2 / (long - short), LEAST_SHIFT * (short + long))  # from the nearer quantile
    raw = _Logarithms(places, median - short * long / (low + high - 2 * median), shift / 2)
    return raw._replace(centre=np.nanmean(raw.of(scores), axis=0), spread=np.nanstd(raw.of(scores), axis=0))


def _whitening(scores: Floats) -> Floats | None:
    """A symmetric matrix, so that each feature stays closest to its own column. It leaves unrelated columns alone."""
    rows, columns = scores.shape
    if not 1 < columns <= min(rows / 2, MAX_WHITENED):
        return None
    covariance = scores.T @ scores / rows
    np.fill_diagonal(covariance, np.where(covariance.diagonal() > FAINT, covariance.diagonal(), 1.0))  # if constant
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt((1 + ADDED_VARIANCE / (values + FAINT)) / (1 + ADDED_VARIANCE)) @ vectors.T  # type: ignore[no-any-return]


def _drawn_in(scores: Floats) -> Floats:
    """Far z-scores grow logarithmically, or a long tail would rule the fit."""
    sizes = np.abs(scores)
    near = np.minimum(sizes, LINEAR_REACH)
    return np.copysign(near + np.log1p(sizes - near), scores)  # type: ignore[no-any-return]


def _centre_and_spread(numbers: Floats, columns: list[Column]) -> tuple[Floats, Floats]:
    """Of each column. While its values are all the same, the spread is guessed from its range or from their size."""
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
