"""Results as arrays, and pooled into groups: results at one point say as much as their mean with their total weight."""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints

# From one stretch of time to the next older one, the count of results grows by the first of these that is enough.
STRETCH_RATIOS = (1.02, 1.05, 1.1, 1.2, 1.35, 1.6)
MAX_STRETCHES = 2048  # more than the finest ratio makes of any history


class Series(NamedTuple):
    """Results in the order received, each with its point's id. For a posterior they are targets and precisions."""

    point_ids: Ints
    values: Floats
    weights: Floats
    times: Floats

    def take(self, chosen: Bools) -> "Series":
        return Series(self.point_ids[chosen], self.values[chosen], self.weights[chosen], self.times[chosen])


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
    """

    point_ids: Ints
    size: Floats
    weight: Floats
    mean: Floats
    scatter: Floats
    time: Floats
    time_variance: Floats

    def take(self, chosen: Ints) -> "Groups":
        return Groups(*(field[chosen] for field in self))  # type: ignore[arg-type]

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
    _, first, group = np.unique(series.point_ids if keys is None else keys, return_index=True, return_inverse=True)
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
    return Groups(series.point_ids[first], size, weight, mean, scatter, *times)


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
