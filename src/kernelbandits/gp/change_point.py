"""A test of whether f has changed over time, from the results that were repeated at the same place.

It uses no fit, so a wrong kernel cannot pass for drift. `change_factors.py` compares each place's results before and
after each time. The places may all have changed at one time, as in a jump, or each at a time of its own, as when a peak
moves slowly past them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats, Ints, firsts_and_inverse
from kernelbandits.gp.change_factors import ByPlace
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series, pool, split_by_block

MAX_ROWS = 2048  # the latest results are tested as they are; a longer history is also tested as a whole, pooled
MAX_RUNS = 512  # the number of pools into which a history without blocks is cut
# Dropping a new result is better than keeping an old one.
LATE = 0.9  # the quantile of the change's time that is reported
LEAST_FALL = 0.5  # of the usual spread of the places' means, for a place that holds several points
MAX_EXPONENT = 700.0  # its exponential is finite
DIGITS = 9  # of a residual, so that rounding has no order in time
SWEEPS = 8  # of the fit of places and blocks in turn


class Change(NamedTuple):
    """The Bayes `factor` for a change against none, and the first time after the change if there was one."""

    factor: float
    since: float


NO_CHANGE = Change(0.0, math.nan)


def change_point(results: Series, places: Ints) -> Change:
    """If f stays the same, the factor exceeds b with a probability under about 1/b.

    `places` gives nearby points one number. Moving within a place changes its rewards too, but a bandit moves uphill.
    So where a place has several points, only a large fall counts.
    """
    size = np.abs(results.values).max(initial=0.0)
    if not size:
        return NO_CHANGE
    order = np.argsort(results.times, kind="stable")
    results = results._replace(values=results.values / size).take(order)  # so that no sum overflows
    firsts, places = firsts_and_inverse(places[order])
    least_falls = np.full(len(firsts), -np.inf)
    if (has_several := np.bincount(places, results.point_ids != results.point_ids[firsts][places]) > 0).any():
        means = np.bincount(places, results.values) / np.bincount(places)
        least_falls[has_several] = LEAST_FALL * float(np.subtract(*np.quantile(means, special.ndtr([1, -1])))) / 2

    results = results._replace(point_ids=places)
    latest = _tested(results.take(np.arange(len(places))[-MAX_ROWS:]), least_falls)
    return latest if len(places) <= MAX_ROWS else max(latest, _tested(_pooled(results), least_falls))


def _pooled(results: Series) -> Series:
    """Into each place's mean in each block, or else into its runs of equally many results, counted from the latest."""
    places = results.point_ids
    if results.blocks is None:
        length = -(-len(places) // MAX_RUNS)
        by_place = ByPlace(places)
        runs = by_place.after // length
        is_whole = (runs + 1) * length <= by_place.count
        groups = pool(results.take(is_whole), (places * MAX_RUNS + runs)[is_whole])
        pooled = Series(groups.point_ids, groups.mean, groups.weight, groups.time)
    else:
        keys = split_by_block(results, places)
        groups = pool(results._replace(blocks=None), keys)
        firsts, _ = firsts_and_inverse(keys)
        pooled = results.take(firsts)._replace(values=groups.mean, weights=groups.weight)
    return pooled.take(np.argsort(pooled.times, kind="stable"))


def _tested(results: Series, least_falls: Floats) -> Change:
    """The results are in order of time, and their `point_ids` are the numbers of their places."""
    results = results.take(np.bincount(results.point_ids)[results.point_ids] > 1)
    places = results.point_ids
    splits = np.flatnonzero(np.diff(results.times) > 0)  # each is the last row before a change
    if not len(splits):
        return NO_CHANGE

    by_place = ByPlace(places)
    may_count = by_place.falls(results.values) > least_falls[places]
    blocks = 0 if results.blocks is None else len(np.unique(results.blocks[results.blocks != NO_BLOCK]))
    share = 1 - blocks / len(places)  # of the evidence, as each block's effect uses up one result
    log_prior = -np.log(len(places) - 1.0 - splits)  # uniform in the logarithm of the change's age
    log_prior -= np.logaddexp.reduce(log_prior)
    changes = []
    for residuals in _residuals(results, by_place.of):
        ranked = by_place.ranked(residuals)
        own = share * by_place.log_factors(ranked, results.weights, may_count)
        log_posterior = by_place.at_one_time(own)[splits] + log_prior
        jump = np.logaddexp.reduce(log_posterior)
        trend = share * by_place.steadily(ranked.scores, results.times, np.isinf(least_falls[places]))
        evidence = np.logaddexp.reduce([jump, by_place.each_at_its_time(own, results.times), trend]) - math.log(3)
        last = splits[np.searchsorted(np.exp(log_posterior - jump).cumsum(), LATE)]
        changes.append(Change(math.exp(min(evidence, MAX_EXPONENT)), float(results.times[last + 1])))
    return min(changes)


def _residuals(results: Series, places: Ints) -> list[Floats]:
    """Pearson's residuals. What a block shares may add to the rewards or multiply them; a change must show in both."""
    values, weights = results.values, results.weights

    def mean(of: Floats, over: Floats, sets: Ints) -> Floats:
        totals = np.bincount(sets, weights * over)
        return (np.bincount(sets, weights * of) / np.where(totals, totals, 1.0))[sets]

    ones = factor = np.ones(len(values))
    if results.blocks is None:
        return [(values - mean(values, ones, places)) * np.sqrt(weights)]
    blocks = np.unique(results.blocks, return_inverse=True)[1]
    added = 0 * ones
    for _ in range(SWEEPS):
        level = mean(values - added, ones, places)
        added = mean(values - level, ones, blocks)
        rate = mean(values, factor, places)
        factor = mean(values, rate, blocks)
    fits = [level + added, rate * factor] if values.min() >= 0 or values.max() <= 0 else [level + added]
    return [(values - each).round(DIGITS) * np.sqrt(weights) for each in fits]
