"""A result far above the posterior mean may be a narrow peak that the model has smoothed away, so it is repeated."""

import math

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.fitting.gaussian import Gaussian
from kernelbandits.policies.beliefs import BeliefAt

OUTLYING = 3.0  # standard deviations of the noise; under the model, one result in 700 lies so far above the mean
RETEST_WIDTH = 2.0  # standard deviations of the noise added to an outlier, as a peak's flank is hit more than its top
FEW_RESULTS = 16  # with more at one point, its posterior mean follows them under any fit


@compilable
def retest(likelihood: Gaussian, reward: float, weight: float, results: int) -> tuple[float, float]:
    """The posterior mean below which this reward is an outlier, and the upper bound that the reward alone gives.

    `results` counts those at the reward's point.
    """
    if results > FEW_RESULTS:
        return -np.inf, -np.inf
    target, precision = likelihood.pseudo(reward, weight)
    noise = 1 / math.sqrt(precision)
    return target - OUTLYING * noise, likelihood.warp.backward(target + RETEST_WIDTH * noise)


def with_retests(belief: BeliefAt, scores: Floats) -> Floats:
    """The scores, raised to the `retest` bound where a result since the last ask is an outlier."""
    beliefs = belief.beliefs
    estimate = beliefs.estimate
    likelihood = estimate.fitted.likelihood
    if beliefs.context or estimate.results.has_blocks:  # either may explain the reward
        return scores
    if not isinstance(likelihood, Gaussian):  # the noise of a count is known, so no fit can have overstated it
        return scores
    for point_id, reward, weight, _, error, _ in estimate.fresh():
        action = estimate.ledger.points.actions[point_id]
        if action.trials > action.results:  # a repeat is pending, or has failed
            continue
        weight = weight if math.isnan(error) else likelihood.weight_for(error)
        threshold, bound = retest(likelihood, reward, weight, action.results)
        below = np.flatnonzero(belief.mean < threshold)
        if len(outlying := below[(belief.points.codes[below] == action.point.codes).all(axis=1)]):
            scores = scores.copy()
            scores[outlying] = np.maximum(scores[outlying], bound)
    return scores
