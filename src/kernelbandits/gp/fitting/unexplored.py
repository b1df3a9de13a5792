"""Doubt about the amplitude of f, where the results have said little of it.

A bandit's results crowd around one peak, and the fitted amplitude is the one that f has there. Taken for the whole
space, it lets one poor result rule out a category, and lets a log from one corner rule out the rest. So the default
kernel gets further terms, which are not fitted and which vanish as the space is tried. They are part of the prior, so
every policy and every answer allows for them. Amplitudes are for standardised rewards.
"""

import math

import numpy as np
from scipy import linalg

from kernelbandits._numeric import Floats
from kernelbandits.gp.fitting.pieces import MAX_WHOLE
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.mixed import Mixed
from kernelbandits.gp.kernels.modulated import Modulated
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Groups
from kernelbandits.gp.posterior.prior import Prior

# In a category that n distinct points have, the amplitude is size · (1 − n/enough)/(n + 1).
CATEGORY_SIZE = 30.0  # with two categories in all; among more, each is less likely to be the best
CATEGORY_DILUTION = 1.5  # the size is divided by this power of the count of the other categories
ENOUGH_IN_CATEGORY = 24  # or as many as the most tried category has, so that a study starts without this term
NUMBER_SIZE = 7.0  # times BROAD/w − 1, where the points span the share w of the range; the inputs share its square
BROAD = 0.5  # of a number's range; points that span so much have shown how far it moves f
LEAST_SPAN = 0.1
BEYOND = 0.1, 0.4  # of the range, outside that span, between which the term rises; safe play steps no further
RAMP = 12, 60  # counts of points, between which a number's term is phased in; the first few always lie close together
KNOTS = np.linspace(0, 1, 41)
LEAST, MOST = 0.2, 6.0  # of the amplitude; a smaller term would not repay its time
NUMBER_LENGTH = 0.25  # of the range, for one input; it grows as √d
CATEGORY_LENGTH = 1.0  # two categories are √2 apart, so they have little in common

# The top of f is a plateau if most of the space that lies within three depths of it lies within one.
PLATEAU_DEPTH = 0.1  # of the range of f
PLATEAU_SHARE = 0.66  # a parabola has 0.58 in one input, and 0.33 in two
PLATEAU_POINTS = 4  # with results, that must lie on it; fewer are a peak that has not been traced yet
PLATEAU_INPUTS = 2  # at most; in more, no search could cover the space
PLATEAU_LENGTH = 0.12  # of the range


def for_untried_values(encoding: Encoding, X: Floats, size: float, is_conservative: bool) -> Kernel | None:
    """The term for the values of each input that few rows of X have. `size` scales it."""
    counts = [column.categories for column in encoding.inputs.columns.values()]
    spans = spans_tried(encoding, X)
    ramp = 1.0 if is_conservative else float(np.interp(len(X), RAMP, (0.0, 1.0)))
    variances = {}
    for i, categories in enumerate(counts):
        if not categories:
            beyond = np.maximum(X[:, i].min() - KNOTS, KNOTS - X[:, i].max())
            shortness = max(BROAD / max(spans[i], LEAST_SPAN) - 1, 0.0)
            amplitudes = NUMBER_SIZE / math.sqrt(len(counts)) * shortness * ramp * np.interp(beyond, BEYOND, (0.0, 1.0))
        elif len(counts) > 1:  # or else a category is one point, with nothing in it to explore
            tried = np.bincount(X[:, i].astype(np.intp), minlength=categories)
            enough = np.full(categories, min(tried.max(), ENOUGH_IN_CATEGORY))
            if encoding.has_arms:
                enough = np.minimum(enough, np.bincount(encoding.arms[:, i].astype(np.intp), minlength=categories))
            own = CATEGORY_SIZE / max(sum(counts) - 1, 1) ** CATEGORY_DILUTION
            amplitudes = own * np.maximum(enough - tried, 0) / np.maximum(enough, 1) / (tried + 1)
        else:
            continue
        if size * amplitudes.max() > LEAST:
            variances[i] = np.minimum(size * amplitudes, MOST) ** 2
    lengths = np.where(encoding.inputs.is_category, CATEGORY_LENGTH, NUMBER_LENGTH * math.sqrt(len(counts)))
    return Modulated(_joint(encoding, lengths, 1.0), variances) if variances else None


def spans_tried(encoding: Encoding, X: Floats) -> Floats:
    """For each input, the share of its range that the rows of X span; 1 for a category or a constant."""
    whole = np.ptp(encoding.arms, axis=0) if encoding.has_arms else np.ones(X.shape[1])
    return np.where(encoding.inputs.is_category | (whole == 0), 1.0, np.ptp(X, axis=0) / np.where(whole, whole, 1.0))


def may_show_plateau(encoding: Encoding, X: Floats) -> bool:
    inputs = encoding.inputs
    return inputs.width <= PLATEAU_INPUTS and not inputs.is_category.any() and PLATEAU_POINTS < len(X) <= MAX_WHOLE


def for_plateau(encoding: Encoding, X: Floats, targets: Groups, prior: Prior) -> Kernel | None:
    """The term for an f whose top is level, given the targets at the rows of X.

    A fit takes level ground for proof that f is smooth. But there no slope would lead to a peak, and one step shows
    that f can change by its whole range within a short distance. So this term has that range for its amplitude.
    """
    gram = prior.kernel.matrix(X, X)
    duals = linalg.lstsq(gram + np.diag(1 / targets.weight), targets.mean - prior.mean(X), lapack_driver="gelsy")[0]
    means = duals @ prior.kernel.matrix(X, encoding.sample())
    top, span = means.max(), np.ptp(means)
    level = top - PLATEAU_DEPTH * span
    is_broad = (means > level).sum() >= PLATEAU_SHARE * (means > top - 3 * PLATEAU_DEPTH * span).sum()
    if not is_broad or (gram @ duals > level).sum() < PLATEAU_POINTS:
        return None
    return _joint(encoding, np.full(X.shape[1], PLATEAU_LENGTH), float(span**2))


def _joint(encoding: Encoding, lengths: Floats, variance: float) -> Mixed:
    return Mixed(encoding.inputs.is_category, lengths, joint=variance, mains=0 * lengths, own=0.0)
