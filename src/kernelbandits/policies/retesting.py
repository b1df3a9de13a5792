"""A result far above the posterior mean may be a narrow peak that the model has smoothed away, so it is repeated."""

import math
from typing import cast

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Points

OUTLYING = 3.0  # standard deviations of the noise; under the model, one result in 700 lies so far above the mean
RETEST_WIDTH = 2.0  # standard deviations of the noise added to an outlier, as a peak's flank is hit more than its top
FEW_RESULTS = 16  # with more at one point, its posterior mean follows them under any fit


NO_RESULTS = np.empty((0, 4))


def latest_results(round: Round, points: Points) -> Floats:
    """Those since the last ask that might be repeated.

    Each row has the position of a result's point among the candidates, its reward, its weight, and the count of results
    at that point.
    """
    data, likelihood = round.objective.estimate.data, round.objective.fitted.likelihood
    if round.context or round.objective.fitted.prior.block_variance or not round.objective.is_metric:
        return NO_RESULTS  # as something else may explain the reward
    if likelihood.has_known_noise:  # so no fit can have overstated it
        return NO_RESULTS
    rows = []
    actions = data.points.actions
    for row in data.fresh():
        action = data.points.action_of[data.point_ids[row]]
        results = actions.results[action]
        if actions.trials[action] == results <= FEW_RESULTS and not data.sides[row]:  # no repeat is under way
            _, reward, weight, _, error, *_ = data.one(row)
            weight = weight if math.isnan(error) else cast(Gaussian, likelihood).weight_for(error)
            rows += [(position, reward, weight, results) for position in points.positions(actions.point(action))]
    return np.array(rows) if rows else NO_RESULTS


@compilable
def with_retests(belief: Belief, scores: Floats) -> Floats:
    """Where one of the latest results is an outlier, the score is raised in place to the bound that it alone gives."""
    likelihood, latest = belief.inputs.likelihood, belief.inputs.latest
    for row in range(len(latest)):
        if latest[row, 3] <= FEW_RESULTS:
            position = int(latest[row, 0])
            target, precision = likelihood.pseudo(latest[row, 1], latest[row, 2])
            noise = 1 / math.sqrt(precision)
            if belief.mean[position] < target - OUTLYING * noise:
                scores[position] = max(scores[position], likelihood.warp.backward(target + RETEST_WIDTH * noise))
    return scores
