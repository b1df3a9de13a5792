"""The default policy: a point is worth what a pull pays now, and what it may find for the rounds to come.

As many rounds are taken to lie ahead as have been played. Scores are standardised rewards, not values of f, so that
where rewards span decades a risky pull is charged what it would really cost.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals
from kernelbandits.combining.gauges import Marginal
from kernelbandits.domain.base import Domain
from kernelbandits.domain.interior import interior_of
from kernelbandits.goal import Goal
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt, Beliefs
from kernelbandits.policies.following import following, is_time_to_follow
from kernelbandits.policies.hope import edge, hope, learnable, width
from kernelbandits.policies.long_shots import feasibility_probe, gap_shots, long_shots, second_look
from kernelbandits.policies.unexplored import spread_out
from kernelbandits.spaces.points import Point, Points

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

    _compiles = True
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
        hopes = _hope(belief)
        return weigh(np.maximum(hopes, long_shots(belief, hopes)))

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
        if beliefs.limits and (untried := feasibility_probe(belief, beliefs.limits)):
            return untried
        hopes = _hope(belief)
        shots = weigh(long_shots(belief, hopes))
        hopes = weigh(hopes)
        if shots.max() > hopes.max():
            return domain.shortlist.highest(shots)
        return domain.climb(hopes, lambda points: _weighed_hope(BeliefAt(beliefs, points)))

    def _compiled_score(self, belief: Any) -> Floats:
        """What is left of `score` where the simulator compiles: on a list, once rewards vary, and one at a time."""
        scores = hope(belief, belief.fitted, belief.round - 1) - edge(belief, belief.fitted, belief.off_centre)
        shots = gap_shots(belief, belief.fitted, scores, belief.unexplored)
        arm, reward, results = belief.latest
        if results:
            level, look = second_look(belief.fitted.likelihood, reward, 1.0, results)
            if belief.mean[arm] < level:
                shots[arm] = look
        return np.maximum(scores, shots)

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
    share = learnable(metric.std, metric.gauge.fitted, belief.round) / np.maximum(metric.std, np.finfo(float).tiny)
    return LIMIT_HOPE * width(belief.beliefs.estimate.done) * share


def _hope(belief: BeliefAt) -> Floats:
    """Less the charges."""
    estimate = belief.beliefs.estimate
    scores = hope(belief, estimate.fitted, estimate.done)
    if estimate.fitted.model.kernel is None:
        scores -= edge(belief, estimate.fitted, off_centre(estimate.ledger.goal, belief.points, belief.beliefs.normals))
    if estimate.ledger.pending and estimate.every_arm is not None:
        scores -= _crowding(belief)
    return scores


def _is_time_to_draw(beliefs: Beliefs) -> bool:
    """In a context that is always new, most of σ is common to all choices.

    Under an objective such as price · rate, hope in that would keep to the highest price. In a draw it cancels.
    """
    return beliefs.estimate.is_derived and beliefs.estimate.fitted.encoding.has_continuous_context


def _drawn(belief: BeliefAt) -> Floats:
    return belief.mean + DRAW_WIDTH * belief.draw()


def off_centre(goal: Goal, points: Points, normals: Normals) -> Floats:
    """From the middle of the feasible set. On a list it is blurred, so that the seed decides between like arms."""
    space = goal.space
    if goal.rules and (interior := interior_of(goal)):
        distances = interior.off_centre(space.unit(points.codes)[:, ~space.is_category])
    else:
        distances = space.off_centre(points.codes) if space.rows is None else space.rows_off_centre[points.arms]
    return distances if space.rows is None else distances + BLUR * normals.luck(len(space.rows))[points.arms]


def _crowding(belief: BeliefAt) -> Floats:
    """The charge on an arm for its share of the trials under way. It fades as its results come to outnumber them."""
    estimate = belief.beliefs.estimate
    pending = len(estimate.ledger.pending)
    charges = np.zeros(estimate.arm_count + 1)  # the last is for NO_ARM
    for action in estimate.ledger.under_way():
        charges[action.point.arm] = action.pending / pending * (action.pending / (1 + action.results)) ** 2
    return CROWDING * estimate.fitted.spread * charges[belief.points.arms]


def _is_flat(beliefs: Beliefs) -> bool:
    """Whether the kernel has nothing to go by: all rewards are the same, or a first batch is under constraints.

    There its variance alone would put nearly all of the batch on the widest face of the feasible set.
    """
    estimate = beliefs.estimate
    if estimate.fitted.model.kernel is not None or estimate.results.varied:
        return False
    return estimate.done > 1 or bool(estimate.ledger.goal.rules and estimate.ledger.pending)
