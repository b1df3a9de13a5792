"""Results as arrays, and pooled into groups: results at one point say as much as their mean with their total weight."""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints, firsts_and_inverse

# From one stretch of time to the next older one, the count of results grows by the first of these that is enough.
STRETCH_RATIOS = (1.02, 1.05, 1.1, 1.2, 1.35, 1.6)
MAX_STRETCHES = 2048  # more than the finest ratio makes of any history


NO_BLOCK = -1


class Series(NamedTuple):
    """Results in the order received, each with its point's id. For a posterior they are targets and precisions.

    Attributes:
        errors: Each one's standard error, or NaN; None if none has one.
        blocks: The number of each one's block, or `NO_BLOCK`; None if none is in one.
        sides: 1 if a result is known only to be at least its value, −1 if at most, and otherwise 0; None if all are 0.
    """

    point_ids: Ints
    values: Floats
    weights: Floats
    times: Floats
    errors: Floats | None = None
    blocks: Ints | None = None
    sides: Ints | None = None

    @classmethod
    def of(
        cls, point_ids: Ints, values: Floats, weights: Floats, times: Floats, errors: Floats, blocks: Ints, sides: Ints
    ) -> "Series":
        known_errors = None if np.isnan(errors).all() else errors
        known_blocks = None if (blocks == NO_BLOCK).all() else blocks
        return cls(point_ids, values, weights, times, known_errors, known_blocks, sides if sides.any() else None)

    def uncensored(self) -> "Series":
        return self if self.sides is None else self.take(self.sides == 0)._replace(sides=None)

    def take(self, chosen: Bools | Ints) -> "Series":
        if chosen.dtype == bool and chosen.all():
            return self
        return Series._make(None if field is None else field[chosen] for field in self)


class Groups(NamedTuple):
    """Pooled results.

    Attributes:
        point_ids: Each group's point.
        size: The number of its results.
        weight: The sum of their weights.
        mean: Their weighted mean.
        scatter: The weighted sum of their squares about it.
        time: The mean of their times, where they were pooled by keys; otherwise 0.
        time_variance: The variance of their times.
        shares: A sparse matrix of the share of each group's weight that lies in each block; None if there are none.
            Then `size` and `scatter` count only the repeats within one block.
        given: For a fit: the variance of each mean that is known beforehand, besides the noise over its weight.
        given_within: The same for a result of weight 1 about its group's mean, besides the noise.
        sides: As in a `Series`. A group that has one holds equal results, and its mean is their limit.
    """

    point_ids: Ints
    size: Floats
    weight: Floats
    mean: Floats
    scatter: Floats
    time: Floats
    time_variance: Floats
    shares: Any = None
    given: Floats | None = None
    given_within: Floats | None = None
    sides: Ints | None = None

    def take(self, chosen: Ints) -> "Groups":
        return Groups._make(None if field is None else field[chosen] for field in self)

    def notable(self, count: int) -> Ints:
        """The positions of so many groups of each kind that matters most: the best, the heaviest and the last."""
        best = np.argsort(self.mean, kind="stable")[-count:]
        heaviest = np.argsort(self.weight, kind="stable")[-count:]
        return np.unique(np.concatenate([best, heaviest, np.arange(len(self.mean))[-count:]]))

    def lags(self) -> Floats:
        """The typical time between a result of one group and a result of another."""
        between = (self.time[:, None] - self.time) ** 2
        return np.sqrt(between + self.time_variance[:, None] + self.time_variance)

    def ages(self, now: float) -> Floats:
        """The typical time between a group's results and `now`."""
        return np.sqrt((now - self.time) ** 2 + self.time_variance)


def pool(series: Series, keys: Ints | None = None) -> Groups:
    """One group for each point; or with the times too, for each distinct key. They are in ascending order."""
    first, group = firsts_and_inverse(series.point_ids if keys is None else keys)
    size = np.bincount(group).astype(float)
    weight = np.bincount(group, series.weights).astype(float)
    shares = series.weights / weight[group]

    def moments(values: Floats) -> tuple[Floats, Floats]:
        offsets = values - values[first][group]  # exact zeros where a group is constant
        shift = np.bincount(group, shares * offsets)
        variance = np.bincount(group, shares * (offsets - shift[group]) ** 2)
        return values[first] + shift, variance.astype(float)

    with np.errstate(over="ignore", invalid="ignore"):  # the scatter of huge rewards may be infinite
        mean, variance = moments(series.values)
        scatter = weight * variance
    times = np.zeros((2, len(size))) if keys is None else moments(series.times)
    groups = Groups(series.point_ids[first], size, weight, mean, scatter, *times)
    return groups if series.blocks is None else _with_blocks(groups, series, group, shares)


def _with_blocks(groups: Groups, series: Series, group: Ints, shares: Floats) -> Groups:
    """`group` is each result's, and `shares` its part of that group's weight."""
    from scipy import sparse

    assert series.blocks is not None
    within = pool(series._replace(point_ids=group, blocks=None), split_by_block(series, group))
    size = np.bincount(within.point_ids, within.size - 1).astype(float) + 1
    scatter = np.bincount(within.point_ids, within.scatter).astype(float)
    known = series.blocks != NO_BLOCK
    shape = len(size), series.blocks.max(initial=0) + 1
    matrix = sparse.csr_array((shares[known], (group[known], series.blocks[known])), shape=shape)
    return groups._replace(size=size, scatter=scatter, shares=matrix)


def split_by_block(series: Series, keys: Ints, from_block: int = 0) -> Ints:
    """Keys that also tell the blocks apart, from one on."""
    if series.blocks is None:
        return keys
    own = np.where(series.blocks >= from_block, series.blocks + 1, 0)
    return keys * (own.max(initial=0) + 1) + own  # type: ignore[no-any-return]


def pool_by_block(series: Series) -> Groups:
    """One group for each point in each block, which loses nothing."""
    return pool(series, None if series.blocks is None else split_by_block(series, series.point_ids))


def pool_by_age(series: Series, most: int, eras: Ints | int = 0) -> Groups:
    """At most `most` groups, oldest first, each of one point in one stretch of time. Older stretches are longer.

    Results of different `eras` are never pooled.
    """
    count = len(series.times)
    age = np.empty(count)
    age[np.argsort(series.times, kind="stable")] = np.arange(count, 0, -1)
    keys = np.arange(count)
    for ratio in STRETCH_RATIOS if count > most else ():
        stretches = (np.log(age) / np.log(ratio)).astype(np.int64)
        keys = (eras * MAX_STRETCHES + stretches) * (series.point_ids.max() + 1) + series.point_ids
        if len(np.unique(keys)) <= most:
            break
    groups = pool(series, keys)
    return groups.take(np.argsort(groups.time, kind="stable")[-most:])
