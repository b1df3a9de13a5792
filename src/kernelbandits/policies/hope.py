"""What a point is worth to the default if the model is right, in code that Numba can compile."""

import math

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.policies.beliefs import Belief

RIVALS = 40  # among which the rounds ahead are shared; fewer spend too long on near ties
RISK = 0.12  # the weight of a bad outcome beside a good one; more gets stuck, as every trial looks dear
EDGE = 2.0  # spreads of f, for a corner in the first round; less tries more extremes, which are more often costly


@compilable
def width(results: int) -> float:
    return math.sqrt(math.log(2 * (results + 1)))


@compilable
def learnable(std: Floats, fitted: FittedModel, round: int) -> Floats:
    """So much of σ as the pulls that a point may get could clear up."""
    pulls = 0.5 + round / RIVALS
    variance = std * std
    return variance / np.sqrt(variance + fitted.likelihood.usual_variance / pulls)


@compilable
def hope(belief: Belief, fitted: FittedModel, results: int) -> Floats:
    """Mostly the reward if f turns out high, and a little the reward if it turns out low.

    With no warp this is μ + width · σ, of which only what is learnable counts.
    """
    doubt = learnable(belief.std, fitted, belief.round)
    high = fitted.likelihood.unwarped(belief.mean + (width(results) + RISK) / (1 - RISK) * doubt)
    low = fitted.likelihood.unwarped(belief.mean - doubt)
    return (1 - RISK) * high + RISK * low


@compilable
def edge(belief: Belief, fitted: FittedModel, off_centre: Floats) -> Floats:
    """The charge on extreme settings, where a kernel learned from little has most doubt. It fades with each trial."""
    return EDGE * fitted.spread / belief.round * off_centre
