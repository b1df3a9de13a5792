"""Keeps the cost of a fit bounded: which groups of results stand for a long history."""

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.posterior.prior import Groups, pool


def by_site_and_age(sites: Ints, rewards: Floats, times: Floats, eras: Ints, most: int) -> Groups:
    """At most `most` groups, oldest first, each of one point in one stretch of time. Older stretches are longer."""
    age = np.empty(len(times))
    age[np.argsort(times, kind="stable")] = np.arange(len(times), 0, -1)
    keys = np.arange(len(times))
    for ratio in (1.02, 1.05, 1.1, 1.2, 1.35, 1.6) if len(times) > most else ():
        stretches = (np.log(age) / np.log(ratio)).astype(np.int64)
        keys = (eras * 2048 + stretches) * (sites.max() + 1) + sites
        if len(np.unique(keys)) <= most:
            break
    groups = pool(keys, sites, rewards, times)
    return groups.take(np.argsort(groups.time, kind="stable")[-most:])


def representatives(X: Floats, counts: Floats, most: int) -> Ints:
    """Rows for a fit: half the most pulled (the latest among equals), half spread as far apart as possible."""
    if len(X) <= most:
        return np.arange(len(X))
    order = np.argsort(counts, kind="stable")
    chosen, others = order[-(most // 2) :].tolist(), order[: -(most // 2)]
    others = others[:: len(others) // 4096 + 1]
    points = X[others] / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1.0)
    distances, pick = np.full(len(others), np.inf), 0
    for _ in range(most - len(chosen)):
        chosen.append(int(others[pick]))
        distances = np.minimum(distances, ((points - points[pick]) ** 2).sum(axis=1))
        distances[pick] = -1.0
        pick = int(distances.argmax())
    return np.sort(chosen)
