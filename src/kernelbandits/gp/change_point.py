"""A test of whether f has changed over time, from the results that were repeated at the same place.

It uses no fit, so a wrong kernel cannot pass for drift, and it uses ranks, so heavy tails cannot either. For each time
at which f may have changed, a Bayes factor compares the normal scores of a place's results before and after. The places
may all have changed at one time, as in a jump, or each at a time of its own, as when a peak moves slowly past them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.gp.posterior.pooling import NO_BLOCK, Series, pool, split_by_block

MAX_ROWS = 2048  # the latest results are tested as they are; a longer history is also tested as a whole, pooled
MAX_RUNS = 512  # of results that it is pooled into, if it has no blocks
LATE = 0.9  # the quantile of the time that is reported, since one result from before the change does more harm
LEAST_FALL = 0.5  # of the usual spread of the places' means, for a place that holds several points
CHANGE_VARIANCE = 2.0  # of the prior of a change, over that of the noise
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
    _, firsts, places = np.unique(places[order], return_index=True, return_inverse=True)
    means = np.bincount(places, results.values) / np.bincount(places)
    least_fall = LEAST_FALL * float(np.subtract(*np.quantile(means, special.ndtr([1, -1])))) / 2
    has_several = np.bincount(places, results.point_ids != results.point_ids[firsts][places]) > 0
    least_falls = np.where(has_several, least_fall, -np.inf)

    results = results._replace(point_ids=places)
    latest = _tested(results.take(np.arange(len(places))[-MAX_ROWS:]), least_falls)
    return latest if len(places) <= MAX_ROWS else max(latest, _tested(_pooled(results), least_falls))


def _pooled(results: Series) -> Series:
    """Into each place's mean in each block, or else into its runs of equally many results, counted from the latest."""
    places = results.point_ids
    if results.blocks is None:
        length = -(-len(places) // MAX_RUNS)
        by_place = _ByPlace(places)
        runs = by_place.after.astype(np.int64) // length
        is_whole = (runs + 1) * length <= by_place.count
        groups = pool(results.take(is_whole), (places * MAX_RUNS + runs)[is_whole])
        pooled = Series(groups.point_ids, groups.mean, groups.weight, groups.time)
    else:
        keys = split_by_block(results, places)
        groups = pool(results._replace(blocks=None), keys)
        firsts = np.unique(keys, return_index=True)[1]
        pooled = results.take(firsts)._replace(values=groups.mean, weights=groups.weight)
    return pooled.take(np.argsort(pooled.times, kind="stable"))


def _tested(results: Series, least_falls: Floats) -> Change:
    """The results are in order of time, and have the numbers of their places for those of their points."""
    results = results.take(np.bincount(results.point_ids)[results.point_ids] > 1)
    places = results.point_ids
    splits = np.flatnonzero(np.diff(results.times) > 0)  # each is the last row before a change
    if not len(splits):
        return NO_CHANGE

    by_place = _ByPlace(places)
    may_count = by_place.falls(results.values) > least_falls[places]
    blocks = 0 if results.blocks is None else len(np.unique(results.blocks[results.blocks != NO_BLOCK]))
    share = 1 - blocks / len(places)  # of the evidence, as each block's effect uses up one result
    log_prior = -np.log(len(places) - 1.0 - splits)  # a recent change is as likely as one several times as old
    log_prior -= np.logaddexp.reduce(log_prior)
    changes = []
    for residuals in _residuals(results, by_place.of):
        own = share * by_place.log_factors(residuals, may_count)
        log_posterior = by_place.at_one_time(own)[splits] + log_prior
        jump = np.logaddexp.reduce(log_posterior)
        evidence = np.logaddexp(jump, by_place.each_at_its_time(own, results.times)) - math.log(2)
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


class _ByPlace:
    """Rows in order of time, each with its place. A row also stands for a change just after it."""

    def __init__(self, places: Ints) -> None:
        self.of = np.unique(places, return_inverse=True)[1]
        self._order = np.argsort(self.of, kind="stable")
        counts = np.bincount(self.of)
        self._starts = (counts.cumsum() - counts)[self.of]
        self.count = counts[self.of]
        self._before = self._running(np.ones(len(places)))
        self.after = self.count - self._before

    def falls(self, values: Floats) -> Floats:
        """The mean of the place's values up to and with this row, less the mean of the later ones."""
        before = self._running(values)
        return before / self._before - (self._total(values) - before) / np.maximum(self.after, 1)

    def log_factors(self, values: Floats, may_count: Bools) -> Floats:
        """For each row, the logarithm of the Bayes factor of its own place, as in a Bayesian t-test.

        Ties lower the variance of the scores but make their tails longer, which Bernstein's inequality allows for.
        """
        scores = self._normal_scores(values)
        size = self._before * self.after / self.count
        fall = self.falls(scores)
        largest = np.zeros(self.of.max() + 1)
        np.maximum.at(largest, self.of, np.abs(scores))
        squares = self._total(scores**2)
        squares = np.minimum(squares + self.count * largest[self.of] * np.abs(fall) / 3, np.fmax(squares, self.count))
        explained = may_count * size * fall**2 / np.where(squares > 0, squares, np.inf)
        kept = 1 / (1 + CHANGE_VARIANCE * size)  # of the prior's variance
        own = 0.5 * (np.log(kept) - (self.count - 1) * np.log1p((kept - 1) * explained))
        return np.logaddexp(own, 0.0) - math.log(2)  # type: ignore[no-any-return]  # as a place may have stayed the same

    def at_one_time(self, log_factors: Floats) -> Floats:
        """For each row, the sum over all places."""
        steps = np.empty(len(log_factors))
        steps[self._order] = np.diff(log_factors[self._order], prepend=0.0)  # the last row of each place has 0
        return steps.cumsum()

    def each_at_its_time(self, log_factors: Floats, times: Floats) -> float:
        """The sum over the places, each averaged over the times at which it may have changed."""
        rows = self._order[:-1][(np.diff(times[self._order]) > 0) & (np.diff(self.of[self._order]) == 0)]
        if not len(rows):
            return 0.0
        _, starts, counts = np.unique(self.of[rows], return_index=True, return_counts=True)
        return float((np.logaddexp.reduceat(log_factors[rows], starts) - np.log(counts)).sum())

    def _normal_scores(self, values: Floats) -> Floats:
        """Within each place, and centred there. Ties share their mean rank."""
        distinct, levels = np.unique(values, return_inverse=True)
        keys = self.of * len(distinct) + levels
        ranked = np.sort(keys)
        ranks = (np.searchsorted(ranked, keys) + np.searchsorted(ranked, keys, "right")) / 2 - self._starts
        scores = special.ndtri(ranks / self.count)
        return scores - self._total(scores) / self.count  # type: ignore[no-any-return]

    def _total(self, values: Floats) -> Floats:
        return np.bincount(self.of, values).astype(float)[self.of]

    def _running(self, values: Floats) -> Floats:
        sums = np.r_[0.0, values[self._order].cumsum()]
        running = np.empty(len(values))
        running[self._order] = sums[1:]
        return running - sums[self._starts]  # type: ignore[no-any-return]
