"""The default policy: a point is worth what a pull pays now, and what it may find for the rounds to come.

As many rounds are taken to lie ahead as have been played. Scores are standardised rewards, not values of f, so that
where rewards span decades a risky pull is charged what it would really cost.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.combining.gauges import Marginal
from kernelbandits.domain.base import Domain
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt, Beliefs
from kernelbandits.policies.following import following, is_time_to_follow
from kernelbandits.policies.long_shots import long_shots
from kernelbandits.policies.unexplored import spread_out
from kernelbandits.spaces.points import Point

RIVALS = 40  # among which the rounds ahead are shared; fewer spend too long on near ties
RISK = 0.12  # the weight of a bad outcome beside a good one; more gets stuck, as every trial looks dear
EDGE = 2.0  # spreads of f, for a corner in the first round; less tries more extremes, which are more often costly
BLUR = 0.1  # of the way from the middle to a corner; enough that seeds differ from the first round
CROWDING = 3.0  # spreads of f, where all the trials under way would double an arm's results; more costs regret
DRAW_WIDTH = 0.8  # a little under Thompson's own, which among many like choices explores too long

# Under limits on the metrics.
LIMIT_HOPE = 0.7  # of the width; with less it keeps to the first place that is within them
STERNNESS = 3.0  # the power of the chance to be within them; with 1 it sits on a limit, and breaks it too often


@dataclass(frozen=True)
class AutoUCB(Policy):
    """The default: an upper bound that counts what a pull may cost, and long shots at what the model may have missed.

    Under drift it mostly samples narrowly instead. It needs no `norm_bound` and has no regret guarantee.
    """

    _hopes = True

    def score(self, belief: Belief) -> Floats:
        belief = cast(BeliefAt, belief)
        weigh = _weigher(belief)
        if _is_flat(belief.beliefs):
            return weigh(spread_out(belief))
        if is_time_to_follow(belief.beliefs):
            return weigh(following(belief))
        if _is_time_to_draw(belief.beliefs):
            return weigh(_drawn(belief))
        hope = _hope(belief)
        return weigh(np.maximum(hope, long_shots(belief, hope)))

    def choose(self, beliefs: Beliefs, domain: Domain) -> Point:
        """As by `score`, but only a hope is worth climbing from."""
        belief = BeliefAt(beliefs, domain.shortlist)
        weigh = _weigher(belief)
        if _is_flat(beliefs):
            return domain.shortlist.highest(weigh(spread_out(belief)))
        if is_time_to_follow(beliefs):
            return domain.pick(weigh(following(belief)))
        if _is_time_to_draw(beliefs):
            return domain.pick(weigh(_drawn(belief)))
        hope = _hope(belief)
        shots = weigh(long_shots(belief, hope))
        hope = weigh(hope)
        if shots.max() > hope.max():
            return domain.shortlist.highest(shots)
        return domain.climb(hope, lambda points: _weighed_hope(BeliefAt(beliefs, points)))

    def _hope(self, belief: BeliefAt) -> Floats:
        return _hope(belief)

    @property
    def _needs(self) -> Needs:
        return Needs(weighs_limits=True)


def _weighed_hope(belief: BeliefAt) -> Floats:
    return _weigher(belief)(_hope(belief))


def _weigher(belief: BeliefAt) -> Callable[[Floats], Floats]:
    """Under limits, a score becomes the logarithm of what it is expected to pay above the worst reward so far.

    That is what a round is taken to pay if it breaks a limit. The chance of that is viewed with hope too.
    Near the worst the logarithm gives way to its tangent.
    """
    beliefs = belief.beliefs
    if beliefs.limits is None:
        return lambda scores: scores
    fitted = beliefs.estimate.fitted
    spread = fitted.spread or 1.0
    lowest = beliefs.means_played.min() if len(beliefs.means_played) else np.mean(fitted.prior.level)
    worst = fitted.likelihood.unwarped(np.array(lowest))
    log_chance = beliefs.limits.log_chance(belief.points, partial(_hope_for_limit, belief))

    def weigh(scores: Floats) -> Floats:
        above = (scores - worst) / spread
        return STERNNESS * log_chance + np.where(above > 1, np.log(np.maximum(above, 1.0)), above - 1)

    return weigh


def _hope_for_limit(belief: BeliefAt, metric: Marginal) -> Floats:
    """In standard deviations."""
    share = _learnable(metric.std, metric.gauge.fitted, belief) / np.maximum(metric.std, np.finfo(float).tiny)
    return LIMIT_HOPE * _width(belief) * share


def _width(belief: BeliefAt) -> float:
    return math.sqrt(math.log(2 * (belief.beliefs.estimate.done + 1)))


def _learnable(std: Floats, fitted: FittedModel, belief: BeliefAt) -> Floats:
    """So much of σ as the pulls that a point may get could clear up."""
    pulls = 0.5 + belief.round / RIVALS
    variance = std**2
    return variance / np.sqrt(variance + fitted.likelihood.usual_variance / pulls)


def _hope(belief: BeliefAt) -> Floats:
    """Mostly the reward if f turns out high, and a little the reward if it turns out low.

    With no warp this is μ + width · σ, of which only what is learnable counts.
    """
    estimate = belief.beliefs.estimate
    width = _width(belief)
    learnable = _learnable(belief.std, estimate.fitted, belief)
    reward = estimate.fitted.likelihood.unwarped
    high = reward(belief.mean + (width + RISK) / (1 - RISK) * learnable)
    low = reward(belief.mean - learnable)
    return (1 - RISK) * high + RISK * low - _edge(belief) - _crowding(belief)


def _is_time_to_draw(beliefs: Beliefs) -> bool:
    """In a context that is always new, most of σ is common to all choices.

    Under an objective such as price · rate, hope in that would keep to the highest price. In a draw it cancels.
    """
    return beliefs.estimate.is_derived and beliefs.estimate.fitted.encoding.has_continuous_context


def _drawn(belief: BeliefAt) -> Floats:
    return belief.mean + DRAW_WIDTH * belief.draw()


def _edge(belief: BeliefAt) -> Floats | float:
    """The charge on extreme settings, where a kernel learned from little has most doubt. It fades with each trial."""
    estimate = belief.beliefs.estimate
    if estimate.fitted.model.kernel is not None:
        return 0.0
    return EDGE * estimate.fitted.spread / belief.round * _off_centre(belief)


def _off_centre(belief: BeliefAt) -> Floats:
    """On a list it is blurred, so that the seed decides between like arms, and not their order."""
    space = belief.beliefs.estimate.space
    points = belief.points
    if space.rows is None:
        return space.off_centre(points.codes)
    return space.rows_off_centre[points.arms] + BLUR * belief.beliefs.rng.random(len(points))


def _crowding(belief: BeliefAt) -> Floats | float:
    """The charge on an arm for its share of the trials under way. It fades as its results come to outnumber them."""
    estimate = belief.beliefs.estimate
    pending = len(estimate.ledger.pending)
    if not pending or estimate.every_arm is None:
        return 0.0
    charges = np.zeros(estimate.arm_count + 1)  # the last is for NO_ARM
    for action, count in belief.beliefs.under_way.items():
        charges[action.point.arm] = count / pending * (count / (1 + action.results)) ** 2
    return CROWDING * estimate.fitted.spread * charges[belief.points.arms]


def _is_flat(beliefs: Beliefs) -> bool:
    """Rewards that are all the same leave a kernel nothing to learn from."""
    estimate = beliefs.estimate
    return estimate.fitted.model.kernel is None and estimate.done > 1 and not estimate.results.varied
