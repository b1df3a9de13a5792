"""What `Bandit.predict` and `Bandit.certificate` answer after every round of a finished run, compiled.

A bandit works out its five regularisers afresh for each reading. Here each has a posterior of its own, updated round
by round, and q(a) = a Σ (y − μₐ(x))²/(σₐ²(x) + a) is summed on the way.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelbandits._blas import one_thread
from kernelbandits._compiler import compiled
from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.gp.posterior import root
from kernelbandits.gp.posterior.base import deviation, difference_deviation
from kernelbandits.inference.recommendation import UNDER_FIXED_MEAN, penalty
from kernelbandits.simulation.experiments.claims.problems import Problem
from kernelbandits.simulation.simulate import Run
from kernelbandits.theory.gain import prior_on
from kernelbandits.theory.widths import REGULARIZER_FACTORS, squared_width_at

OWN = REGULARIZER_FACTORS.index(1.0)
compilable(squared_width_at)


class Answers(NamedTuple):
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
def _narrow(state: root.Root, width: float, best: int, lower: Floats, upper: Floats, excess: Floats) -> None:
    """Intersect the bounds on f and on f − f(best) with those of one regulariser."""
    mean, variance = state.mean, state.variance
    with_best = root.covariance(state, best)
    for i in range(len(mean)):
        radius = width * deviation(variance[i])
        lower[i] = max(lower[i], mean[i] - radius)
        upper[i] = min(upper[i], mean[i] + radius)
        apart = difference_deviation(variance[i], variance[best], with_best[i])
        excess[i] = min(excess[i], mean[i] - mean[best] + width * apart)


def _loop() -> Callable[..., int]:
    def loop(
        prior: root.Root,
        states: tuple[root.Root, ...],
        regularizers: Floats,
        f: Floats,
        arms: Ints,
        rewards: Floats,
        settings: tuple[float, float, float, float],
        out: Floats,
    ) -> int:
        B, R, delta, tolerance = settings
        own = states[OWN]
        misfits = np.zeros(len(states))
        played = np.zeros(len(f))
        for t in range(len(arms)):
            arm = arms[t]
            played[arm] = 1.0
            for i, a in enumerate(regularizers):
                misfits[i] += a * (rewards[t] - states[i].mean[arm]) ** 2 / (states[i].variance[arm] + a)
                root.observe(states[i], arm, rewards[t], 1 / a)
            gain = own.scalars[root.GAIN]
            std = deviation(own.variance)
            best = int((own.mean - penalty(std, (std * played).max(), UNDER_FIXED_MEAN)).argmax())

            lower = np.full(len(f), -np.inf)
            upper = np.full(len(f), np.inf)
            excess = np.full(len(f), np.inf)
            _narrow(prior, B, best, lower, upper, excess)
            for i, a in enumerate(regularizers):
                square = squared_width_at(a, misfits[i], misfits[OWN], B, R, gain, delta)
                if square > 0:
                    _narrow(states[i], np.sqrt(square), best, lower, upper, excess)
            lower = np.minimum(lower, own.mean)
            upper = np.maximum(upper, own.mean)
            excess[best] = 0.0

            # In the order of the fields of `Answers`.
            out[0, t] = gain
            out[1, t] = (np.abs(f - own.mean) / std).max()
            out[2, t] = np.minimum(upper - f, f - lower).min()
            out[3, t] = excess.max()
            out[4, t] = f.max() - f[best]
            out[5, t] = upper.max() - lower[best]
            if out[5, t] <= tolerance:
                return t + 1
        return len(arms)

    return loop


def replay(problem: Problem, run: Run, delta: float, tolerance: float = -1.0) -> Answers:
    """The readings under the problem's own model, until upper-minus-lower is within `tolerance`.

    The tests of refutation are left out, so a bound that a bandit would have withdrawn is still held to account.
    """
    out = np.empty((len(Answers._fields), len(run.arms)))
    with one_thread():
        prior = prior_on(problem.kernel, problem.points)
        states = tuple(prior.copy() for _ in REGULARIZER_FACTORS)
        regularizers = problem.noise**2 * np.array(REGULARIZER_FACTORS)
        settings = problem.norm_bound, problem.noise, delta, tolerance
        loop = compiled("replay", _loop)
        done = loop(prior, states, regularizers, problem.means, run.arms, run.rewards, settings, out)
    return Answers(*out[:, :done])
