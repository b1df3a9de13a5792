"""What a pull is worth to the default if the model is wrong, as too smooth a one is about a narrow peak."""

import math

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.fitting.likelihood import Gaussian
from kernelbandits.policies.beliefs import BeliefAt
from kernelbandits.policies.unexplored import chance_of_surprise, greatest_chance

# The height of a peak that the model has missed, in units of the spread of f.
SURPRISE = 1.0  # more finds a narrow peak sooner, and costs regret wherever there is none
EXACT_SURPRISE = 100.0  # on a list with no noise, where playing the best again teaches nothing at all
EXACT = 0.003  # of the spread of f: less noise is none

# Gaps take long to measure and change slowly.
GAP_PERIOD = 4  # rounds from one look at them to the next
MAX_GAPS = 32  # points whose gap is measured in one look; they are drawn anew in each

LUCK = 3.0  # noises above the mean: a reward that the model must think happens once in 700 pulls
SECOND_WIDTH = 2.0  # noises, added to such a reward, as the flank of a peak is more often hit than its top
FEW_RESULTS = 16  # with more, a point's mean follows its own results under any fit


def long_shots(belief: BeliefAt, hope: Floats) -> Floats:
    """Scores on the scale of `hope`; −∞ where there is no long shot that could win."""
    scores = np.full(len(hope), -np.inf)
    _score_gaps(belief, hope, scores)
    _score_second_looks(belief, scores)
    return scores


def _score_gaps(belief: BeliefAt, hope: Floats, scores: Floats) -> None:
    """What a pull pays, plus its chance to find a missed peak times what that would pay in the rounds ahead."""
    estimate = belief.beliefs.estimate
    likelihood = estimate.fitted.likelihood
    spread = estimate.fitted.spread
    is_exact = estimate.every_arm is not None and math.sqrt(likelihood.usual_variance) < EXACT * spread
    if belief.round % GAP_PERIOD and not is_exact:
        return
    prize = belief.round * spread * (EXACT_SURPRISE if is_exact else SURPRISE)
    pay = np.minimum(likelihood.unwarped(belief.mean), hope)
    hopeful = np.flatnonzero(pay + prize * greatest_chance(estimate.space) > hope.max())
    if len(hopeful) > MAX_GAPS:
        hopeful = belief.beliefs.rng.choice(hopeful, MAX_GAPS, replace=False)
    scores[hopeful] = pay[hopeful] + prize * chance_of_surprise(estimate.ledger, belief.points.take(hopeful))


def _score_second_looks(belief: BeliefAt, scores: Floats) -> None:
    """Where the model takes a fresh reward for luck, the hope that the reward alone would give."""
    beliefs = belief.beliefs
    estimate = beliefs.estimate
    likelihood = estimate.fitted.likelihood
    if beliefs.context or estimate.results.has_blocks:  # either may explain the reward
        return
    if not isinstance(likelihood, Gaussian):  # a count's noise is known, and so not mistaken
        return
    for point_id, reward, weight, _, error, _ in estimate.fresh():
        action = estimate.ledger.points.actions[point_id]
        if action.results > FEW_RESULTS or action.trials > action.results:
            continue
        target, precision = likelihood.pseudo(reward, weight if math.isnan(error) else likelihood.weight_for(error))
        noise = 1 / math.sqrt(precision)
        lower = np.flatnonzero(belief.mean < target - LUCK * noise)
        dismissed = lower[(belief.points.codes[lower] == action.point.codes).all(axis=1)]
        if len(dismissed):
            scores[dismissed] = likelihood.unwarped(np.array(target + SECOND_WIDTH * noise))
