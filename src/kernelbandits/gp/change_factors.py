"""Bayes factors for a change in the results at one place, for every time at which it may have come, or for a trend.

For a sudden change three tests are averaged, as each sees a change that the others would miss:

| Test            | Sees                                         | Assumes of the noise             |
|-----------------|----------------------------------------------|----------------------------------|
| `_by_scores`    | A small change among many results            | Only that it stays the same      |
| `_by_overlap`   | A large change with few results on one side  | The same                         |
| `_by_values`    | A large change among a few daily rows        | That it is normal, but for blips |
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from kernelbandits._numeric import Bools, Floats, Ints, firsts_and_inverse, stable_order

# The prior variance of a change, over that of the noise.
SMALL_CHANGE = 2.0
LARGE_CHANGE = 25.0
TREND = 4 * SMALL_CHANGE  # over the whole history, whose halves then differ by a small change

MANY_PULLS = 30  # the mean of so many is taken to be normal
LONGEST_BLIP = 3  # results in a row that may be far off without a change, as on a long weekend


class Ranked(NamedTuple):
    """Some `values`, one for each row, and their order within each place.

    Attributes:
        ascending: The values, sorted by place and then by size.
        ranks: Each row's, from 0. Ties fall by chance.
        scores: Normal scores, less their mean, in which ties share their mean rank.
    """

    values: Floats
    ascending: Floats
    ranks: Ints
    scores: Floats


class ByPlace:
    """Rows in order of time, each with its place. A row also stands for a change just after it.

    Attributes:
        of: Each row's place, numbered from 0.
        count: The number of rows of its place.
        before: How many of those come up to and with this row.
        after: How many come later.
    """

    def __init__(self, places: Ints) -> None:
        self.of = firsts_and_inverse(places)[1]
        self._order = stable_order(self.of)
        counts = np.bincount(self.of)
        self._starts = (counts.cumsum() - counts)[self.of]
        self.count = counts[self.of]
        self.before = self._running(np.ones(len(places))).astype(np.int64)
        self.after = self.count - self.before
        self._size = self.before * self.after / self.count  # the effective sample size of a difference of means

    def falls(self, values: Floats) -> Floats:
        """The mean of the place's values up to and with each row, less the mean of the later ones."""
        before = self._running(values)
        return before / self.before - (self._total(values) - before) / np.maximum(self.after, 1)  # type: ignore[no-any-return]

    def ranked(self, values: Floats) -> Ranked:
        order = np.argsort(values)
        if not np.diff(values[order]).all():
            order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
        order = order[stable_order(self.of[order])]
        ascending = values[order]
        positions = np.empty_like(order)
        positions[order] = np.arange(len(order))
        differs = (ascending[1:] != ascending[:-1]) | (np.diff(self.of[order]) > 0)
        bounds = np.flatnonzero(np.concatenate([[True], differs, [True]]))  # of the runs of ties
        middles = np.repeat((bounds[:-1] + bounds[1:]) / 2, np.diff(bounds))[positions]
        scores = self._centred(special.ndtri((middles - self._starts) / self.count))
        return Ranked(values, ascending, positions - self._starts, scores)

    def log_factors(self, ranked: Ranked, pulls: Floats, may_count: Bools) -> Floats:
        """For each row, the logarithm of its place's factor; 0 at a place's last row.

        The factor is capped at 1 except where `may_count` is true. To set it to 1 instead would discard the evidence
        against a change, so that chance would add up over many places.
        """
        tests = [self._by_scores(ranked.scores), self._by_overlap(ranked.ranks)]
        if (is_normal := self._total(pulls < MANY_PULLS) == 0).any():
            tests.append(np.where(is_normal, self._by_values(ranked.values, ranked.ascending), 0.0))
        changed = np.logaddexp.reduce(tests) - math.log(len(tests))
        return np.where(self.after > 0, _mixed_with_no_change(np.where(may_count, changed, changed.clip(max=0))), 0.0)

    def at_one_time(self, log_factors: Floats) -> Floats:
        """For each row, the sum over all places for a change at that time."""
        steps = np.empty(len(log_factors))
        steps[self._order] = np.diff(log_factors[self._order], prepend=0.0)
        return steps.cumsum()

    def each_at_its_time(self, log_factors: Floats, times: Floats) -> float:
        """The sum over the places, each averaged over the times at which it may have changed."""
        rows = self._order[:-1][(np.diff(times[self._order]) > 0) & (np.diff(self.of[self._order]) == 0)]
        if not len(rows):
            return 0.0
        _, starts, counts = np.unique(self.of[rows], return_index=True, return_counts=True)
        return float((np.logaddexp.reduceat(log_factors[rows], starts) - np.log(counts)).sum())

    def steadily(self, scores: Floats, times: Floats, may_count: Bools) -> float:
        """The sum over the places for a trend, by a t-test on the slope of the normal scores in time."""
        x = self._centred(np.searchsorted(times, times) / len(times))
        size = self._total(x**2)
        slope = self._total(x * scores) / np.where(size > 0, size, np.inf)
        factors = self._t_test(slope, size, np.fmax(self._total(scores**2), self.count), TREND)
        return float(_mixed_with_no_change(factors)[may_count & (self.after == 0)].sum())

    def _by_scores(self, scores: Floats) -> Floats:
        """A t-test on normal scores.

        Tied scores, as of rare events, have a small variance and a long tail. So their variance is raised by the range
        term of Bernstein's inequality, up to that of scores without ties.
        """
        largest = np.zeros(self.of.max() + 1)
        np.maximum.at(largest, self.of, np.abs(scores))
        fall, squares = self.falls(scores), self._total(scores**2)
        raised = squares + self.count * largest[self.of] * np.abs(fall) / 3
        return self._t_test(fall, self._size, np.minimum(raised, np.fmax(squares, self.count)), SMALL_CHANGE)

    def _by_overlap(self, ranks: Ints) -> Floats:
        """By how many of the first k results are among the k lowest, or the k highest.

        Without a change that count is hypergeometric. With one, it is k − m with the chance 1/((m + 1)(m + 2)).
        """
        log_factorials = special.gammaln(np.arange(self.count.max() + 1) + 1.0)

        def log_choose(n: Ints, k: Ints) -> Floats:
            return log_factorials[n] - log_factorials[k] - log_factorials[n - k]  # type: ignore[no-any-return]

        k, rest, sides = self.before, self.after, []
        for own in (ranks, self.count - 1 - ranks):
            enters_at = self._order[self._starts + np.maximum(own, k - 1)]  # the row from which each one counts
            short = k - self._running(np.bincount(enters_at, minlength=len(k))).astype(np.int64)
            by_chance = log_choose(k, short) + log_choose(rest, short) - log_choose(self.count, k)
            sides.append(-np.log((short + 1) * (short + 2)) - by_chance)
        return np.logaddexp(*sides) - math.log(2)  # type: ignore[no-any-return]

    def _by_values(self, values: Floats, ascending: Floats) -> Floats:
        """A t-test in which the few highest and lowest values count towards the noise, but not towards the change."""
        clipped = np.minimum(LONGEST_BLIP, (self.count - 1) // 2)
        fall = self.falls(
            np.clip(values, ascending[self._starts + clipped], ascending[self._starts + self.count - 1 - clipped])
        )
        within = np.maximum(self._total(self._centred(values) ** 2) - self._size * self.falls(values) ** 2, 0.0)
        is_long = np.minimum(self.before, self.after) > LONGEST_BLIP
        return np.where(is_long, self._t_test(fall, self._size, within + self._size * fall**2, LARGE_CHANGE), 0.0)

    def _t_test(self, change: Floats, size: Floats, squares: Floats, variance: float) -> Floats:
        """The Bayesian one, for an estimated change that is as precise as `size` results.

        `squares` is the total sum of squares, and `variance` is that of the change's normal prior.
        """
        explained = size * change**2 / np.where(squares > 0, squares, np.inf)
        kept = 1 / (1 + variance * size)  # of the prior's variance
        return 0.5 * (np.log(kept) - (self.count - 1) * np.log1p((kept - 1) * explained))  # type: ignore[return-value]

    def _centred(self, values: Floats) -> Floats:
        return values - self._total(values) / self.count

    def _total(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.of, values).astype(float)[self.of]

    def _running(self, values: Floats | Ints) -> Floats:
        sums = np.concatenate([[0.0], values[self._order].cumsum()])
        running = np.empty(len(values))
        running[self._order] = sums[1:]
        return running - sums[self._starts]  # type: ignore[no-any-return]


def _mixed_with_no_change(log_factors: Floats) -> Floats:
    """A change need not reach every place, so each has an even chance of none."""
    return np.logaddexp(log_factors, 0.0) - math.log(2)
