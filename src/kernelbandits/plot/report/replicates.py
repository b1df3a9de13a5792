"""The plain means of the choices that have several results."""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits._censored import Reading, limit_of, on_side
from kernelbandits.plot._scene import Record


class Replicated(NamedTuple):
    """So many `results` at one choice, with their mean, in which each pull counts alike, and its standard error.

    If some results are bounds, the mean is one too, or None if those lie on both sides; and there is no error.
    """

    params: dict[str, Any]
    results: int
    mean: Reading | None
    error: float | None


def replicated(record: Record, most: int) -> list[Replicated]:
    """Of the choices that have the most results, the best first. Those with bounds come last."""
    parameters = record.codes[:, : len(record.space.columns)]
    choices, which, counts = np.unique(parameters, axis=0, return_inverse=True, return_counts=True)
    found, bounded = [], []
    for choice in np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))]:
        rewards = record.as_told[which == choice]
        pulls = record.pulls_behind[which == choice]
        with np.errstate(over="ignore"):  # the scatter of huge penalties may be infinite
            mean = rewards[0] + np.average(rewards - rewards[0], weights=pulls)
            error = np.sqrt(np.average((rewards - mean) ** 2, weights=pulls) / (len(rewards) - 1))
        params, sides = record.space.params(choices[choice].tolist()), {*record.sides[which == choice].tolist()} - {0}
        if sides:
            bound = on_side(min(sides), float(mean)) if len(sides) == 1 else None
            bounded.append(Replicated(params, len(rewards), bound, None))
        else:
            found.append(Replicated(params, len(rewards), float(mean), float(error)))
    return sorted(found, key=lambda each: -record.setup.sign * limit_of(each.mean or 0.0)) + bounded
