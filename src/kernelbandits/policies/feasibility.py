"""How the default policy weighs a point's reward against its chance of meeting the outcome constraints."""

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Points

OPTIMISM = 1.4  # standard deviations in a constraint's favour; with none, it stays in the first feasible region found
POWER = 3.0  # of the chance; with 1 it plays on a constraint's boundary, and breaks the constraint more often


def feasibility(round: Round, points: Points) -> tuple[Floats, float]:
    """ln P and `worst`, for `weighted_by_feasibility`."""
    assert round.constraints
    fitted = round.objective.fitted
    lowest = round.means_played.min() if len(round.means_played) else np.mean(fitted.prior.level)
    worst = float(fitted.likelihood.standardised_reward(np.array(lowest)))
    return round.constraints.log_probability(points, OPTIMISM), worst


@compilable
def weighted_by_feasibility(belief: Belief, rewards: Floats) -> Floats:
    """ln(P³ · (reward − worst)/s), or the `rewards` themselves if there are no outcome constraints.

    P is the optimistic chance that a point is feasible, and s the prior standard deviation of f. A round that breaks a
    constraint is taken to pay `worst`, the lowest posterior mean among the points played. Below 1 the logarithm of
    (reward − worst)/s continues along its tangent, so that points worse than all so far can still be ranked.
    """
    inputs = belief.inputs
    if not len(inputs.log_feasible):
        return rewards
    gains = (rewards - inputs.worst) / (inputs.spread or 1.0)
    return POWER * inputs.log_feasible + np.where(gains > 1, np.log(np.maximum(gains, 1.0)), gains - 1)  # type: ignore[no-any-return]
