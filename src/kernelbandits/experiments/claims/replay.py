"""What `Bandit.predict` and `Bandit.certificate` answer after every round of a finished run, compiled.

A bandit works out its five regularisers afresh for each reading. Here each has a posterior of its own, updated round
by round, and q(a) = a Σ (y − μₐ(x))²/(σₐ²(x) + a) is summed on the way.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelbandits._compiler import compiled
from kernelbandits._numeric import Floats, Ints, compilable, one_thread
from kernelbandits.experiments.claims.problems import Problem
from kernelbandits.experiments.simulation import Run
from kernelbandits.posterior import root
from kernelbandits.theory.gain import prior_on
from kernelbandits.theory.widths import REGULARIZER_FACTORS, squared_width_at

OWN = REGULARIZER_FACTORS.index(1.0)
compilable(squared_width_at)


class Readings(NamedTuple):
    """One value for each round."""

    gain: Floats
    stretch: Floats
    """max |f − μ|/σ over the arms: the least width whose band holds."""
    margin: Floats
    """How far f is inside the band of `predict` where it is least so; negative outside."""
    gap: Floats
    """The certificate's gap."""
    shortfall: Floats
    """The true gap of the certificate's arm."""
    upper_minus_lower: Floats
    """The highest upper bound less the lower bound of the certificate's arm."""


@compilable
def _leader(state: root.Root, std: Floats, played: Floats) -> int:
    """The arm of `Bandit.best`, by the rule of `Reader._leader`."""
    known, leader, most = (std * played).max(), 0, -np.inf
    for i in range(len(std)):
        merit = state.mean[i] - 3 * max(std[i] - known, 0.0)
        if std[i] <= 1.5 * known and merit > most:
            leader, most = i, merit
    return leader


@compilable
def _narrow(state: root.Root, width: float, leader: int, lower: Floats, upper: Floats, excess: Floats) -> None:
    """Intersect the bounds on f and on f − f(leader) with those of one regulariser."""
    mean, variance, shared = state.mean, state.variance, root.covariance(state, leader)
    own_mean, own_variance = mean[leader], variance[leader]
    for i in range(len(mean)):
        radius = width * np.sqrt(abs(variance[i]))
        apart = np.sqrt(abs(variance[i] + own_variance - 2 * shared[i]))
        lower[i], upper[i] = max(lower[i], mean[i] - radius), min(upper[i], mean[i] + radius)
        excess[i] = min(excess[i], mean[i] - own_mean + width * apart)


def _loop(fingerprint: str) -> Callable[..., int]:
    def loop(
        states: tuple[root.Root, ...],
        f: Floats,
        arms: Ints,
        rewards: Floats,
        settings: tuple[float, float, float, float],
        out: Floats,
    ) -> int:
        _ = fingerprint
        B, R, delta, tolerance = settings
        own, misfits, played, top = states[OWN], np.zeros(len(states)), np.zeros(len(f)), f.max()
        for t in range(len(arms)):
            arm = arms[t]
            played[arm] = 1.0
            for i in range(len(states)):
                state, a = states[i], states[i].regularizer
                misfits[i] += a * (rewards[t] - state.mean[arm]) ** 2 / (state.variance[arm] + a)
                root.observe(state, arm, rewards[t])
            gain, std = own.scalars[root.GAIN], np.sqrt(np.abs(own.variance))
            leader = _leader(own, std, played)
            lower, upper, excess = np.full(len(f), -np.inf), np.full(len(f), np.inf), np.full(len(f), np.inf)
            for i in range(len(states)):
                square = squared_width_at(states[i].regularizer, misfits[i], misfits[OWN], B, R, gain, delta)
                if square > 0:
                    _narrow(states[i], np.sqrt(square), leader, lower, upper, excess)
            lower, upper, excess[leader] = np.minimum(lower, own.mean), np.maximum(upper, own.mean), 0.0
            out[0, t], out[1, t] = gain, (np.abs(f - own.mean) / std).max()
            out[2, t], out[3, t] = np.minimum(upper - f, f - lower).min(), excess.max()
            out[4, t], out[5, t] = top - f[leader], upper.max() - lower[leader]
            if out[5, t] <= tolerance:
                return t + 1
        return len(arms)

    return loop


def replay(problem: Problem, run: Run, delta: float, tolerance: float = -1.0) -> Readings:
    """The readings under the problem's own model, until upper-minus-lower is within `tolerance`.

    The tests of refutation are left out, so a bound that a bandit would have withdrawn is still held to account.
    """
    out = np.empty((len(Readings._fields), len(run.arms)))
    with one_thread():
        prior = prior_on(problem.kernel, problem.points, problem.noise**2)
        states = tuple(prior.copy()._replace(regularizer=f * prior.regularizer) for f in REGULARIZER_FACTORS)
        settings = problem.norm_bound, problem.noise, delta, tolerance
        done = compiled("replay", _loop)(states, problem.means, run.arms, run.rewards, settings, out)
    return Readings(*out[:, :done])
