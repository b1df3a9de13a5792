"""The plain means of the choices that have several results."""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits.plot._scene import Record


class Replicated(NamedTuple):
    """So many `results` at one choice, with their mean, in which each pull counts alike, and its standard error."""

    params: dict[str, Any]
    results: int
    mean: float
    error: float


def replicated(record: Record, most: int) -> list[Replicated]:
    """Of the choices that have the most results, the best first."""
    parameters = record.codes[:, : len(record.space.columns)]
    choices, which, counts = np.unique(parameters, axis=0, return_inverse=True, return_counts=True)
    found = []
    for choice in np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))]:
        rewards = record.as_told[which == choice]
        pulls = record.pulls_behind[which == choice]
        with np.errstate(over="ignore"):  # the scatter of huge penalties may be infinite
            mean = rewards[0] + np.average(rewards - rewards[0], weights=pulls)
            error = np.sqrt(np.average((rewards - mean) ** 2, weights=pulls) / (len(rewards) - 1))
        found.append(Replicated(record.space.params(choices[choice].tolist()), len(rewards), float(mean), float(error)))
    return sorted(found, key=lambda each: -record.setup.sign * each.mean)
