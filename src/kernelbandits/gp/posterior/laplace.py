"""A Gaussian approximation to the posterior, for rewards that are no linear measure of f.

Near some value of f, a count says about as much as one target with one precision. Newton's method solves for f from
those, and makes them again there, until it stands still. Made at the mode, they give Laplace's approximation.

That is poor where there are few events. With none, the likelihood is flat at the mode and falls steeply above it, so
the interval would reach further than after one event. So the likelihood is linearised where the mean reward equals its
posterior expectation, which is a `shift` from the posterior mean. For counts that is the variational Gaussian
approximation, and for 0/1 rewards it is close to that. The shift vanishes as events come in.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.pooling import Groups

MAX_STEPS = 50  # five to ten are usual
MAX_STEP = 2.0  # in units of f; a full step from a flat part of the link can overshoot for ever
SETTLED = 1e-4  # the last step's size
MAX_SWEEPS = 8  # solves, in `linearised_from`
SWEPT = 0.2  # the mean square of its last step, in posterior variances

Moments = tuple[Floats, Floats]
"""The mean and the variance of f at each group."""


class Linearised(Protocol):
    """A likelihood whose targets depend on f."""

    def start(self, groups: Groups) -> Floats:
        """A first guess at f for pooled rewards."""

    def near(self, groups: Groups, f: Floats) -> Groups:
        """The groups with targets for their means, and precisions for their weights."""

    def curvature(self, f: Floats) -> Any:
        """The second derivative of the mean reward, over the first."""

    @property
    def matches_moments(self) -> bool:
        """Whether `over` may be used for single pulls."""

    def over(self, groups: Groups, mean: Floats, variance: Floats) -> Groups:
        """As `near`, with the mean reward and its slope averaged over a normal f."""


Solve = Callable[[Groups], tuple[Floats, Any]]
"""From targets, the posterior's mean and variance at each. A variance of 0 gives Laplace's approximation."""


def linearised(groups: Groups, link: Linearised | None, solve: Solve) -> Groups:
    """The targets that `solve` was last called with. With no link, the groups hold targets already."""
    if link is None:
        solve(groups)
        return groups
    f, shift = link.start(groups), np.zeros(len(groups.mean))
    for _ in range(MAX_STEPS):
        targets = link.near(groups, f)
        targets = targets._replace(mean=targets.mean - shift)
        mean, variance = solve(targets)
        wanted = 0.5 * link.curvature(f) * variance
        change = (wanted - shift) / (1 + np.abs(wanted))  # damped, as a larger shift makes for a smaller variance
        step = mean + shift + change - f
        if max(np.abs(step).max(initial=0.0), np.abs(change).max(initial=0.0)) < SETTLED:
            break
        f, shift = f + np.clip(step, -MAX_STEP, MAX_STEP), shift + change
    return targets


def linearised_from(
    prior: Moments, groups: Groups, link: Linearised | None, solve: Callable[[Groups], Callable[[], Moments]]
) -> Groups:
    """`linearised`, given the prior at each group. `solve` gives a function for the moments, which may not be needed.

    Single 0/1 rewards say too little to start from, so their search starts from the prior. Their likelihood is averaged
    over the posterior so far, as in the variational Gaussian approximation, and a few solves are mostly enough.
    """
    if link is None:
        solve(groups)
        return groups
    if not (link.matches_moments and (groups.weight == 1).all()):
        return linearised(groups, link, lambda targets: solve(targets)())
    mean, variance = prior
    for sweep in range(1, MAX_SWEEPS + 1):
        targets = link.over(groups, mean, variance)
        moments = solve(targets)
        if sweep == MAX_SWEEPS:
            break
        new_mean, new_variance = moments()
        if np.mean((new_mean - mean) ** 2 / new_variance) < SWEPT:
            break
        variance = new_variance if sweep == 1 else np.sqrt(variance * new_variance)  # or it would swing
        reach = MAX_STEP + np.abs(mean - prior[0]) + np.sqrt(variance)
        mean = mean + np.clip(new_mean - mean, -reach, reach)
    return targets
