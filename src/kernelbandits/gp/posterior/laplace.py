"""Laplace's approximation, for rewards that are no linear measure of f.

Near some value of f, a count says about as much as one target with one precision. Newton's method solves for f from
those, and makes them again there, until it stands at the posterior's mode.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.pooling import Groups

MAX_STEPS = 50  # five or six are usual
MAX_STEP = 2.0  # in units of f; a full step from a flat part of the link can overshoot for ever
SETTLED = 1e-4  # the last step's size; the error is then about its square


class Linearised(Protocol):
    """A likelihood whose targets depend on f."""

    def start(self, groups: Groups) -> Floats:
        """A first guess at f for pooled rewards."""

    def near(self, groups: Groups, f: Floats) -> Groups:
        """The groups with targets for their means, and precisions for their weights."""


def at_mode(groups: Groups, link: Linearised | None, solve: Callable[[Groups], Floats]) -> Groups:
    """The targets that `solve` was last called with. It gives the posterior's mean for each group.

    With no link, the groups hold targets already.
    """
    if link is None:
        solve(groups)
        return groups
    f = link.start(groups)
    for _ in range(MAX_STEPS):
        targets = link.near(groups, f)
        step = solve(targets) - f
        if np.abs(step).max(initial=0.0) < SETTLED:
            break
        f = f + np.clip(step, -MAX_STEP, MAX_STEP)
    return targets
