"""Results at very many points, gathered into small bins, so that a build has fewer points to project."""

import numpy as np

from kernelbandits._numeric import Bools, Floats, firsts_and_inverse
from kernelbandits.gp.posterior.pooling import Series, split_by_block

LEAST_POINTS = 2**15  # fewer are projected in under a second
BINS = 128  # along each number's range; an inducing set resolves hardly more, even where there is one input


def binned(series: Series, X: Floats, is_category: Bools) -> tuple[Series, Floats]:
    """The results with their bins for points, and the features of each bin.

    X holds the features of each result under the default kernel. A bin's are the weighted mean of its results'. A point
    that has several results is a bin by itself, and results in different blocks never share one.
    With more than three or four numbers among the inputs, few results share a bin, and little is gained.
    """
    is_repeated = np.bincount(series.point_ids)[series.point_ids] > 1
    keys = split_by_block(series, np.where(is_repeated, series.point_ids + 1, 0))
    for column, has_codes in zip(X.T, is_category, strict=True):
        bins = np.unique(column if has_codes else np.floor(BINS * column), return_inverse=True)[1]
        firsts, keys = firsts_and_inverse(keys * (bins.max() + 1) + bins)
    shares = series.weights / np.bincount(keys, series.weights)[keys]
    centres = X[firsts]
    for centre, column in zip(centres.T, X.T, strict=True):
        # By offsets, so that a category, or a point that is alone in its bin, stays exactly as it is.
        centre += np.bincount(keys, shares * (column - centre[keys]))
    return series._replace(point_ids=keys), centres
