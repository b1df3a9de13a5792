"""Doubt about the amplitude of f, where the results have said little of it.

A bandit's results crowd around one peak, and the fitted amplitude is the one that f has there. Taken for the whole
space, it lets one poor result rule out a category, and lets a log from one corner rule out the rest. So the default
kernel gets further terms, which are not fitted. They are part of the prior, so every policy and every answer allows for
them. Amplitudes are for standardised rewards.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.fitting.evidence import EARLIER
from kernelbandits.gp.fitting.pieces import MAX_WHOLE
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.mixed import Mixed
from kernelbandits.gp.kernels.modulated import Modulated
from kernelbandits.gp.kernels.trend import ClippedLinear
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Series, pool

# In a category that n distinct points have, the amplitude is size · (1 − n/enough)/(n + 1).
CATEGORY_SIZE = 45.0  # with two categories in all; among more, each is less likely to be the best
CATEGORY_DILUTION = 2  # the size is divided by this power of the count of the other categories
BRANCH_DILUTION = 1.5  # for a selector, of the most others that any has; a branch shows its worth only when tuned
ENOUGH_IN_CATEGORY = 32  # or as many as the most tried category has, so that a study starts without this term
UNTRIED_SIZE = 1.0  # times points/categories: the least amplitude of one with no point, so that none is left out
MOST_UNTRIED = 128  # categories of an input; among more, estimates that are not shrunk would let the luckiest win
IN_CONTEXT = 10, 1  # a context's results per category that give its untried ones an amplitude of 1; for asks, answers
NUMBER_SIZE = 7.0  # times BROAD/w − 1, where the points span the share w of the range; over √d for d inputs
BROAD = 0.5  # of a number's range; points that span so much have shown how far it moves f
LEAST_SPAN = 0.1
BEYOND = 0.1, 0.4  # of the range, outside that span, between which the term rises; safe play steps no further
RAMP = 12, 60  # counts of points, between which a number's term is phased in; the first few always lie close together
KNOTS = np.linspace(0, 1, 41)
LEAST, MOST = 0.2, 6.0  # of the amplitude; a smaller term would not repay its time
NUMBER_LENGTH = 0.25  # of the range, for one input; it grows as √d
CATEGORY_LENGTH = 1.0  # two categories are √2 apart, so they have little in common

# A plateau is judged by the points whose means lie in the top third of their range, and those in the middle third.
PLATEAU_POINTS = 16, 8  # at least in the top, for asks and for answers; fewer are a peak that has not been traced yet
PLATEAU_SKEW = 4.0  # how many times further the top's means may reach below their median than above it
PLATEAU_NUGGET = 0.7  # at least, the semivariance of neighbours in the top over its variance; noise alone gives 1
PLATEAU_SLOPES = 0.2  # at most, the middle's share of the space over the top's, for each input; a parabola has 0.4
PLATEAU_INPUTS = 2  # at most; in more, no search could cover the space
PLATEAU_LENGTH = 0.12  # of the range

SLOPE_STD = 1.5  # of an earlier study's weight, so that it may well be negative
SLOPE_REACH = 1.5  # of that study's mean; beyond it a worse point would cost more, and tell no more about the weight
TRUSTED_POINTS = 64  # distinct ones of this study, by which an earlier study has ceased to stand in for untried values

LEAST_AMPLITUDE = 0.8  # of a conservative fit, as a share of the best point's lead over the median result
LUCK = 2.0  # standard errors, which are taken off that lead


def for_untried_values(encoding: Encoding, X: Floats, size: float, is_conservative: bool) -> Kernel | None:
    """The term for the values of each input that few rows of X have. `size` scales it."""
    counts = [column.categories for column in encoding.inputs.columns.values()]
    branches = max((encoding.inputs.columns[name].categories for name in encoding.space.selectors), default=0)
    spans = spans_tried(encoding, X)
    ramp = 1.0 if is_conservative else float(np.interp(len(X), RAMP, (0.0, 1.0)))
    variances = {}
    for i, (name, categories) in enumerate(zip(encoding.inputs.columns, counts, strict=True)):
        if not categories:
            beyond = np.maximum(X[:, i].min() - KNOTS, KNOTS - X[:, i].max())
            shortness = max(BROAD / max(spans[i], LEAST_SPAN) - 1, 0.0)
            amplitudes = (
                NUMBER_SIZE
                / math.sqrt(encoding.inputs.usually_active)
                * shortness
                * ramp
                * np.interp(beyond, BEYOND, (0.0, 1.0))
            )
        elif len(counts) > 1:  # or else a category is one point, with nothing in it to explore
            tried = _counts(X[:, i], categories)
            enough = np.full(categories, min(tried.max(), ENOUGH_IN_CATEGORY))
            if encoding.has_arms:
                enough = np.minimum(enough, _counts(encoding.arms[:, i], categories))
            own = CATEGORY_SIZE / max(sum(counts) - 1, 1) ** CATEGORY_DILUTION
            if name in encoding.space.selectors:
                own = CATEGORY_SIZE / max(branches - 1, 1) ** BRANCH_DILUTION
            amplitudes = own * np.maximum(enough - tried, 0) / np.maximum(enough, 1) / (tried + 1)
            is_untried = (tried == 0) & (enough > 0) & (categories <= MOST_UNTRIED)
            amplitudes = np.maximum(amplitudes, is_untried * UNTRIED_SIZE * tried.sum() / sum(counts))
            amplitudes = np.append(amplitudes, 0.0)  # for the points at which it is inactive
        else:
            continue
        if size * amplitudes.max() > LEAST:
            variances[i] = np.minimum(size * amplitudes, MOST) ** 2
    return Modulated(_local(encoding), variances) if variances else None


def _counts(codes: Floats, categories: int) -> Ints:
    """Of the points that have each category."""
    return np.bincount(codes.astype(np.intp), minlength=categories)[:categories]


def for_untried_in_contexts(
    encoding: Encoding, X: Floats, results: Ints, size: float, is_conservative: bool
) -> Kernel | None:
    """The term for the parameters' categories that a context has not had, given the count of `results` at each row.

    Where some contexts agree, the fit finds that no context changes which choice is best. What was poor in those would
    never be tried in the others, so nothing would put the fit right. Hence this term grows with a context's results.
    """
    counts = [column.categories for column in encoding.space.columns.values()]
    contexts, places = np.unique(X[:, len(counts) : encoding.inputs.width], axis=0, return_inverse=True)
    amplitudes = size * np.bincount(places, results) / (IN_CONTEXT[is_conservative] * max(sum(counts), 1))
    variances = {}
    for i, categories in enumerate(counts):
        if 0 < categories <= MOST_UNTRIED:
            term = np.repeat(np.minimum(amplitudes, MOST)[:, None] ** 2, categories + 1, axis=1)
            term[places, X[:, i].astype(np.intp)] = term[:, -1] = 0.0  # the last is for where it is inactive
            if term.max() > LEAST**2:
                variances[i] = term
    return Modulated(_local(encoding), variances, contexts) if variances else None


def for_earlier_studies(means: Floats) -> Kernel:
    """The term for the error in their weights, given a column of each one's means at the points tried.

    Play starts where an earlier study did best, and results from there say little about whether it applies. With this
    term one or two trials go where it did worse. If those do as well, its weight falls to 0 or below.
    """
    return ClippedLinear(means.mean(axis=0), SLOPE_STD / math.sqrt(means.shape[1]), SLOPE_REACH)


def left_by_earlier_studies(slopes: Sequence[float], points: int) -> float:
    """The factor on the term for untried values. A study that seems to apply has tried them, for a while."""
    trust = min(max(sum(slopes) / EARLIER.centre, 0.0), 1.0)
    return 1 - trust * max(1 - points / TRUSTED_POINTS, 0.0)


def spans_tried(encoding: Encoding, X: Floats) -> Floats:
    """For each input, the share of its range that the rows of X span; 1 for a category or a constant."""
    X = X[:, : encoding.inputs.width]
    whole = np.ptp(encoding.arms[:, : X.shape[1]], axis=0) if encoding.has_arms else np.ones(X.shape[1])
    return np.where(encoding.inputs.is_category | (whole == 0), 1.0, np.ptp(X, axis=0) / np.where(whole, whole, 1.0))


def for_plateau(
    encoding: Encoding, X: Floats, results: Series, likelihood: Likelihood, is_conservative: bool
) -> Kernel | None:
    """The term for an f whose top is level, given the results at the rows of X.

    A fit takes level ground for proof that f is smooth. But there no slope would lead to a peak, and one step shows
    that f can change by its whole range within a short distance. So this term has that range for its amplitude.
    The fit is not asked whether there is a step, as it would draw a slope across any.
    """
    inputs = encoding.inputs
    if inputs.width > PLATEAU_INPUTS or inputs.is_category.any() or len(X) > MAX_WHOLE:
        return None
    means = pool(results).mean
    means = (means - means.min()) / (np.ptp(means) or 1.0)  # so that no square overflows
    thirds = np.digitize(means, [1 / 3, 2 / 3])
    is_top = thirds == 2
    if is_top.sum() < PLATEAU_POINTS[is_conservative] or not _is_level(X[is_top], means[is_top]):
        return None
    nearest = cdist(encoding.sample()[:, : inputs.width], X).argmin(axis=1)
    _, middle, top = np.bincount(thirds[nearest], minlength=3)
    if middle > PLATEAU_SLOPES * inputs.width * top:
        return None
    span = np.ptp(pool(likelihood.observations(results)).mean)
    return _joint(encoding, np.full(inputs.width, PLATEAU_LENGTH), float(span**2))


def _is_level(X: Floats, means: Floats) -> bool:
    """Whether the means scatter as noise does: with no long lower tail, and as much between neighbours as overall."""
    median = np.median(means)
    neighbours = cdist(X, X).argpartition(1, axis=1)[:, 1]  # the nearest is the point itself
    semivariance = np.square(means - means[neighbours]).mean() / 2
    is_even = median - means.min() <= PLATEAU_SKEW * (means.max() - median)
    return bool(is_even and semivariance >= PLATEAU_NUGGET * means.var())


def least_amplitude(results: Series, likelihood: Likelihood) -> float:
    """A standard deviation of f under which the best point is no outlier among the results.

    Where most results lie far below the best, as in a log from a poor region, the fit is to them. Its amplitude would
    shrink the estimate of the peak by more than its interval allows.
    """
    points = pool(likelihood.observations(results))
    best = (points.mean - LUCK / np.sqrt(points.weight)).max()
    return float(LEAST_AMPLITUDE * (best - np.median(likelihood.separate_observations(results).values)))


def _local(encoding: Encoding) -> Mixed:
    is_category = encoding.inputs.is_category
    return _joint(
        encoding, np.where(is_category, CATEGORY_LENGTH, NUMBER_LENGTH * math.sqrt(encoding.inputs.usually_active)), 1.0
    )


def _joint(encoding: Encoding, lengths: Floats, variance: float) -> Mixed:
    return Mixed(encoding.inputs.is_category, lengths, joint=variance, mains=0 * lengths, own=0.0)
