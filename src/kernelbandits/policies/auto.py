"""The default policy: GP-UCB, with the additions that `benchmarks/ablation.py` shows to help.

Scores are standardised rewards. Where the likelihood is nonlinear they are not values of f, so exploration is weighed
against what a round really pays. t is the round.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from kernelbandits._numeric import Floats, compilable
from kernelbandits._randomness import Normals
from kernelbandits.domain.base import Domain
from kernelbandits.domain.interior import interior_of
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.goal import Goal
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt, Beliefs
from kernelbandits.policies.feasibility import weighted_by_feasibility
from kernelbandits.policies.retesting import retest, with_retests
from kernelbandits.policies.space_filling import (
    after_trials,
    gain_from_peak,
    space_filling_scores,
    with_bonuses,
    with_exploration,
)
from kernelbandits.spaces.points import Point, Points

DRAW_WIDTH = 0.6  # Thompson's own width of 1 explores for too long among many similar choices
BOUNDARY_PENALTY = 2.0  # taken off the width, in a corner and in the first round
RISK = 0.12  # the weight of the lower bound; with more, every untried point looks too costly
CONTENDERS = 40  # a point may expect one in so many of the rounds ahead; with fewer, near ties get too many
JITTER = 0.1  # on the distance from the centre, so that the seed decides between arms that are otherwise alike


@dataclass(frozen=True)
class AutoUCB(Policy):
    """The default: play argmax μ(x) + √(ln 2t) σ(x), start near the centre, and now and then test the model.

    Under drift it is Thompson sampling instead. It needs no `norm_bound` and has no regret guarantee.
    """

    _compiles = True
    _scores_are_values = True

    def score(self, belief: Belief) -> Floats:
        belief = cast(BeliefAt, belief)
        if _has_no_signal(belief.beliefs):
            scores = space_filling_scores(belief)
        elif _variance_never_vanishes(belief.beliefs):
            scores = belief.beliefs.estimate.fitted.likelihood.standardised_reward(
                belief.mean + DRAW_WIDTH * belief.draw()
            )
        else:
            scores = with_retests(belief, with_exploration(belief, self._score_as_reward(belief)))
        return weighted_by_feasibility(belief, scores)

    def choose(self, beliefs: Beliefs, domain: Domain) -> Point:
        """The maximum of `score`. A local search refines it only if it is a plain upper bound."""
        belief = BeliefAt(beliefs, domain.shortlist)
        if _has_no_signal(beliefs):
            return domain.shortlist.highest(self.score(belief))
        if _variance_never_vanishes(beliefs):
            return domain.pick(self.score(belief))
        bounds = self._score_as_reward(belief)
        raised = with_retests(belief, with_exploration(belief, bounds))
        plain, raised = weighted_by_feasibility(belief, np.array([bounds, raised]))
        if raised.max() > plain.max():
            return domain.shortlist.highest(raised)
        return domain.climb(plain, partial(self._weighted_bounds, beliefs))

    def _compiled_score(self, belief: Any) -> Floats:
        """`score` in the compiled simulator, which has no constraints or drift and starts once rewards differ."""
        scores = upper_bounds(belief, belief.fitted, belief.off_centre)
        gain = gain_from_peak(belief.fitted, belief.round, True)
        if gain > 0:
            bonuses = gain * after_trials(belief.missed_peak_chances, belief.pulls)
            scores = with_bonuses(belief, belief.fitted, scores, bonuses)
        arm, reward = belief.latest
        threshold, bound = retest(belief.fitted.likelihood, reward, 1.0, belief.pulls[arm])
        if belief.pulls[arm] and belief.mean[arm] < threshold:
            scores[arm] = max(scores[arm], bound)
        return scores

    def _score_as_reward(self, belief: BeliefAt) -> Floats:
        estimate = belief.beliefs.estimate
        if estimate.fitted.model.kernel is not None:
            return upper_bounds(belief, estimate.fitted, 0.0)
        distances = off_centre(estimate.ledger.goal, belief.points, belief.beliefs.normals)
        return upper_bounds(belief, estimate.fitted, distances)

    def _weighted_bounds(self, beliefs: Beliefs, points: Points) -> Floats:
        belief = BeliefAt(beliefs, points)
        return weighted_by_feasibility(belief, self._score_as_reward(belief))

    @property
    def _needs(self) -> Needs:
        return Needs(weighs_limits=True)


@compilable
def upper_bounds(belief: Belief, fitted: FittedModel, off_centre: Floats | float) -> Floats:
    """μ + βσ with β = √(ln 2t) − 2 · off_centre / t, as a reward. σ is the `reducible_std`.

    A kernel fitted to few results is least certain in the corners, where real settings are most often bad. The second
    term of β favours the centre with a weight that decays as 1/t, like the user's prior in πBO (Hvarfner et al. 2022).

    The bound is written as a weighted mean of a higher bound and of μ − σ. Under a linear likelihood that changes
    nothing. Where rewards span decades the lower one is a very bad reward, so a pull that may be ruinous scores less.
    """
    std = reducible_std(belief, fitted)
    widths = width(belief.round) - BOUNDARY_PENALTY / belief.round * off_centre
    high = fitted.likelihood.standardised_reward(belief.mean + (widths + RISK) / (1 - RISK) * std)
    low = fitted.likelihood.standardised_reward(belief.mean - std)
    return (1 - RISK) * high + RISK * low


@compilable
def reducible_std(belief: Belief, fitted: FittedModel) -> Floats:
    """σ²/√(σ² + R²/n), the part of σ that n pulls would resolve. R² is the noise's variance, and n is ½ + t/40."""
    variance = belief.std * belief.std
    pulls = 0.5 + belief.round / CONTENDERS
    return variance / np.sqrt(variance + fitted.likelihood.usual_variance / pulls)


@compilable
def width(t: int) -> float:
    """It grows without bound, so that no point is ruled out for ever."""
    return math.sqrt(math.log(2 * t))


def off_centre(goal: Goal, points: Points, normals: Normals) -> Floats:
    """The squared distance from the centre of the feasible set, which is 1 in a corner. On a list it is jittered."""
    space = goal.space
    if goal.rules and (interior := interior_of(goal)):
        distances = interior.off_centre(space.unit(points.codes)[:, ~space.is_category])
    else:
        distances = space.off_centre(points.codes) if space.rows is None else space.rows_off_centre[points.arms]
    return distances if space.rows is None else distances + JITTER * normals.luck(len(space.rows))[points.arms]


def _variance_never_vanishes(beliefs: Beliefs) -> bool:
    """Whether σ stays large however many results come, so that an upper bound would explore for ever.

    That is so under drift. It is also so in a continuous context, where most of σ is common to all choices. That part
    raises all bounds alike, but under an objective such as price · rate it raises the highest price's bound most.
    """
    estimate = beliefs.estimate
    fitted = estimate.fitted
    return bool(fitted.model.drift) or (estimate.is_derived and fitted.encoding.has_continuous_context)


def _has_no_signal(beliefs: Beliefs) -> bool:
    """Whether a learned kernel has nothing to go by: all rewards are equal, or a first batch is under constraints.

    In the second case the prior variance would put nearly all of the batch on the widest face of the feasible set.
    """
    estimate = beliefs.estimate
    if estimate.fitted.model.kernel is not None or estimate.results.varied:
        return False
    return estimate.done > 1 or bool(estimate.ledger.goal.rules and estimate.ledger.pending)
