"""What a pull is worth to the default if the model is wrong, as too smooth a one is about a narrow peak."""

import math

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits.combining.limits import Limits
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.fitting.likelihood import Gaussian
from kernelbandits.policies.beliefs import Belief, BeliefAt
from kernelbandits.policies.unexplored import Unexplored
from kernelbandits.spaces.points import Point

# The height of a peak that the model has missed, in units of the spread of f.
SURPRISE = 1.0  # more finds a narrow peak sooner, and costs regret wherever there is none
EXACT_SURPRISE = 100.0  # on a list with no noise, where playing the best again teaches nothing at all
EXACT = 0.003  # of the spread of f: less noise is none

# Gaps take long to measure and change slowly.
GAP_PERIOD = 4  # rounds from one look at them to the next
MAX_GAPS = 32  # points whose gap is measured in one look
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill the unit interval most evenly, so each look takes other points

LUCK = 3.0  # noises above the mean: a reward that the model must think happens once in 700 pulls
SECOND_WIDTH = 2.0  # noises, added to such a reward, as the flank of a peak is more often hit than its top
FEW_RESULTS = 16  # with more, a point's mean follows its own results under any fit


def long_shots(belief: BeliefAt, hope: Floats) -> Floats:
    """Scores on the scale of `hope`; −∞ where there is no long shot that could win."""
    estimate = belief.beliefs.estimate
    scores = gap_shots(belief, estimate.fitted, hope, Unexplored(estimate.ledger, belief.points))
    _score_second_looks(belief, scores)
    return scores


@compilable
def gap_shots(belief: Belief, fitted: FittedModel, hope: Floats, unexplored: Unexplored) -> Floats:
    """What a pull pays, plus its chance to find a missed peak times what that would pay in the rounds ahead."""
    scores = np.full(len(hope), -np.inf)
    is_exact = unexplored.is_listed and math.sqrt(fitted.likelihood.usual_variance) < EXACT * fitted.spread
    if belief.round % GAP_PERIOD and not is_exact:
        return scores
    prize = belief.round * fitted.spread * (EXACT_SURPRISE if is_exact else SURPRISE)
    pay = np.minimum(fitted.likelihood.unwarped(belief.mean), hope)
    hopeful = np.flatnonzero(pay + prize * unexplored.greatest_chance > hope.max())
    if len(hopeful) > MAX_GAPS:
        places = (np.arange(MAX_GAPS) + belief.round * GOLDEN % 1) * (len(hopeful) / MAX_GAPS)
        hopeful = hopeful[places.astype(np.int64)]
    scores[hopeful] = pay[hopeful] + prize * unexplored.chance_of_surprise(hopeful)
    return scores


def feasibility_probe(belief: BeliefAt, limits: Limits) -> Point | None:
    """An untried point that seems better than the incumbent, if it is worth a round to see if it is within the limits.

    If it is, its gain is had for as many rounds again as have been played. If not, one round pays the lowest posterior
    mean among the points played. A point is probed only if the posterior variance of some metric in the limits exceeds
    its noise variance there, as otherwise one pull settles nothing.
    """
    beliefs = belief.beliefs
    if belief.round % GAP_PERIOD or beliefs.context or beliefs.incumbent is None:
        return None
    as_reward = beliefs.estimate.fitted.likelihood.unwarped
    incumbent, worst = as_reward(np.array([beliefs.incumbent, beliefs.means_played.min()]))
    chance = np.exp(limits.log_chance(belief.points))
    worth = belief.round * chance * (as_reward(belief.mean) - incumbent) - (1 - chance) * (incumbent - worst)
    is_unknown = np.zeros(len(worth), dtype=bool)
    for gauge in limits.gauges.values():
        is_unknown |= gauge.at(belief.points, ()).std ** 2 > gauge.fitted.likelihood.usual_variance
    worthwhile = np.flatnonzero(is_unknown & (worth > 0))
    points = map(belief.points.point, worthwhile[np.argsort(-worth[worthwhile], kind="stable")].tolist())
    return next((point for point in points if not beliefs.estimate.ledger.has_used(point)), None)


@compilable
def second_look(likelihood: Gaussian, reward: float, weight: float, results: int) -> tuple[float, float]:
    """The mean below which the model takes a fresh reward for luck, and the hope that the reward alone would give.

    `results` counts those at its point.
    """
    if results > FEW_RESULTS:
        return -np.inf, -np.inf
    target, precision = likelihood.pseudo(reward, weight)
    noise = 1 / math.sqrt(precision)
    return target - LUCK * noise, likelihood.warp.backward(target + SECOND_WIDTH * noise)


def _score_second_looks(belief: BeliefAt, scores: Floats) -> None:
    beliefs = belief.beliefs
    estimate = beliefs.estimate
    likelihood = estimate.fitted.likelihood
    if beliefs.context or estimate.results.has_blocks:  # either may explain the reward
        return
    if not isinstance(likelihood, Gaussian):  # a count's noise is known, and so not mistaken
        return
    for point_id, reward, weight, _, error, _ in estimate.fresh():
        action = estimate.ledger.points.actions[point_id]
        if action.trials > action.results:
            continue
        weight = weight if math.isnan(error) else likelihood.weight_for(error)
        level, look = second_look(likelihood, reward, weight, action.results)
        if level > -np.inf:
            lower = np.flatnonzero(belief.mean < level)
            scores[lower[(belief.points.codes[lower] == action.point.codes).all(axis=1)]] = look
