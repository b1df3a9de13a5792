"""The search of a box for the highest value of a true function."""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.proposals import Proposer


def highest(score: Callable[[Points], Floats], proposals: Proposer, is_brief: bool) -> float:
    """It `is_brief` where it is repeated for each context."""
    rng, effort = np.random.default_rng(0), 1 if is_brief else 32
    points = proposals.sample(64 * effort, rng)
    values = score(points)
    for radius in np.geomspace(0.1, 1e-3 / effort, 4 if is_brief else 24):
        top = np.argsort(-values)[: min(effort, 8)]
        steps = proposals.near(points.take(top), 16 * effort, radius, rng)
        points = Points.join(points.take(top), steps)
        values = np.concatenate([values[top], score(steps)])
    return float(values.max())
