"""How the default policy weighs a point's reward against its chance of meeting the outcome constraints."""

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.policies.beliefs import BeliefAt

OPTIMISM = 1.4  # standard deviations in a constraint's favour; with none, it stays in the first feasible region found
POWER = 3.0  # of the chance; with 1 it plays on a constraint's boundary, and breaks the constraint more often


def weighted_by_feasibility(belief: BeliefAt, rewards: Floats) -> Floats:
    """ln(P³ · (reward − worst)/s), or the `rewards` themselves if there are no outcome constraints.

    P is the optimistic chance that a point is feasible, and s the prior standard deviation of f. A round that breaks a
    constraint is taken to pay `worst`, the lowest posterior mean among the points played. Below 1 the logarithm of
    (reward − worst)/s continues along its tangent, so that points worse than all so far can still be ranked.
    """
    beliefs = belief.beliefs
    if beliefs.limits is None:
        return rewards
    fitted = beliefs.estimate.fitted
    lowest = beliefs.means_played.min() if len(beliefs.means_played) else np.mean(fitted.prior.level)
    gains = (rewards - fitted.likelihood.standardised_reward(np.array(lowest))) / (fitted.spread or 1.0)
    log_gains = np.where(gains > 1, np.log(np.maximum(gains, 1.0)), gains - 1)
    return POWER * beliefs.limits.log_probability(belief.points, OPTIMISM) + log_gains
