"""The results that a fit is given, pooled into a bounded number of groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import row_keys, unique_ids
from kernelbandits.gp.fitting.marginal import Drift
from kernelbandits.gp.fitting.pieces import MAX_WHOLE
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.base import Locate
from kernelbandits.gp.posterior.drifting import rate_of
from kernelbandits.gp.posterior.pooling import Groups, Series, pool, pool_by_age, split_by_block

MAX_GROUPS = 16_384  # distinct points in a fit; fewer misjudge the noise of rare rewards
MAX_DRIFT_GROUPS = 176  # fewer, as a drifting model is refitted more often
ENDLESS = 1e30  # the span of results that all share one time, which makes any learned rate nothing
LEAST_ERROR = 1e-5  # of standardised rewards, so that an exact result has a finite weight


class Sample(NamedTuple):
    """The results to fit, signed so that more is better; where their points are; and the times at which f jumped."""

    results: Series
    locate: Locate
    jumps: Sequence[float]


def grouped(model: Model, sample: Sample, seldom_repeats: bool) -> tuple[Groups, Drift | None]:
    """Results with standard errors are pooled apart from the rest, into groups whose variance is `given`.

    Censored results are pooled only with their equals.
    """
    results = sample.results
    if (sides := results.sides) is not None:
        kinds = np.column_stack([results.point_ids, sides, sides * results.values, sides * results.weights]) + 0.0
        _, firsts, ids = np.unique(row_keys(kinds), return_index=True, return_inverse=True)
        groups, drift = grouped(
            model, sample._replace(results=results._replace(point_ids=ids, sides=None)), seldom_repeats
        )
        rows = firsts[groups.point_ids]
        return groups._replace(point_ids=results.point_ids[rows], sides=sides[rows]), drift
    most_aged = MAX_GROUPS if seldom_repeats else MAX_DRIFT_GROUPS
    if results.errors is None:
        return _pooled(model, results, sample.jumps, most_aged)
    has_error = ~np.isnan(results.errors)
    weights = np.where(has_error, np.maximum(results.errors, LEAST_ERROR) ** -2, results.weights)
    apart = results._replace(point_ids=2 * results.point_ids + has_error, weights=weights)
    groups, drift = _pooled(model, apart, sample.jumps, most_aged)
    point_ids, is_given = np.divmod(groups.point_ids, 2)
    return groups._replace(
        point_ids=point_ids,
        given=np.where(is_given, 1 / groups.weight, 0.0),
        weight=np.where(is_given, np.inf, groups.weight),
        size=np.where(is_given, 1.0, groups.size),
        scatter=np.where(is_given, 0.0, groups.scatter),
    ), drift


def _pooled(model: Model, results: Series, jumps: Sequence[float], most_aged: int) -> tuple[Groups, Drift | None]:
    if model.drift:
        groups = pool_by_age(results, most_aged, eras=np.searchsorted(jumps, results.times, "right"))
        rate = None if model.drift == "auto" else rate_of(model.drift)
        span = float(np.ptp(results.times)) if len(results.times) else 0.0
        return groups, Drift(rate, span or ENDLESS, np.searchsorted(jumps, groups.time, "right"))
    groups = pool(results) if results.blocks is None else _by_latest_blocks(results)
    if len(groups.mean) > MAX_GROUPS:
        groups = groups.take(np.linspace(0, len(groups.mean) - 1, MAX_GROUPS).astype(np.int64))
    return groups, None


def _by_latest_blocks(results: Series) -> Groups:
    """A point has a group in each of the latest blocks, and one for all before. That is exact, if less sharp."""
    assert results.blocks is not None
    points = len(unique_ids(results.point_ids))
    room = MAX_WHOLE - points if 2 * points <= MAX_WHOLE else 2 * points
    _, firsts = np.unique(split_by_block(results, results.point_ids), return_index=True)
    latest_first = np.sort(results.blocks[firsts])[::-1]
    from_block = 0 if len(firsts) <= points + room else int(latest_first[room]) + 1
    return pool(results, split_by_block(results, results.point_ids, from_block))
