"""The default policy: GP-UCB, with some additions. `benchmarks/ablation.py` measures what each one gains.

Scores are standardised rewards, except in `bounds_in_context`. Where the likelihood is nonlinear they are not values of
f, so exploration is weighed against what a round really pays. t is the round.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.policies.base import Needs, Policy, per_cost
from kernelbandits.policies.belief import Belief
from kernelbandits.policies.feasibility import feasibility, weighted_by_feasibility
from kernelbandits.policies.retesting import NO_RESULTS, latest_results, with_retests
from kernelbandits.policies.round import Round
from kernelbandits.policies.space_filling import (
    MAX_GAP,
    chance_of_missed_peak,
    gain_from_peak,
    space_filling_scores,
    with_bonuses,
    with_exploration,
)
from kernelbandits.spaces.distances import MAX_TRIED
from kernelbandits.spaces.points import Points

DRAW_WIDTH = 0.6  # Thompson's own width of 1 explores for too long among many similar choices
CONTEXT_WIDTH = 0.65  # of the usual one
LEAST_SLOPE = 3e-4  # with less, σ alone would choose
BOUNDARY_PENALTY = 2.0  # taken off the width, in a corner and in the first round
IN_BRANCH = 2.0  # times that, in a conditional space, where a poor first result can condemn a whole branch
AFTER_EARLIER = 4.0  # times that, once the best point of an earlier study has taken the centre's place as the first
RISK = 0.12  # the weight of the lower bound; with more, every untried point looks too costly
UNEXPLORED = 2.0  # times the fitted standard deviation of f; a point with a greater σ is explored whatever it risks
CONTENDERS = 40  # a point may expect one in so many of the rounds ahead; with fewer, near ties get too many
FEW_ARMS = 256  # whose gaps are quicker to bring up to date than to rule out


NONE = np.empty(0)


class AutoInputs(NamedTuple):
    """What the default reads besides μ and σ. An array has an entry for each candidate, or is empty if it is not used.

    Attributes:
        spread: The prior standard deviation of f.
        fitted_std: See `Prior`.
        is_listed: Whether the space is a list of arms.
        off_centre: The squared distance from the `Centre`.
        imported: See `Round`.
        log_feasible: The logarithm of the probability of meeting the outcome constraints.
        worst: What a round that breaks one is taken to pay.
        space_filling: The scores to use in place of the model's, while that has nothing to go by.
        samples: Whether to use Thompson sampling in place of an upper bound.
        missed_peak_chances: For the exploration bonus; see `chance_of_missed_peak`.
        trials: How many have used each candidate.
        latest: The results since the last ask; see `latest_results`.
        is_contextual: Whether to score by `bounds_in_context`.
        relative_slope: For that; the likelihood's, at the highest mean.
    """

    likelihood: Any
    spread: float
    fitted_std: float
    is_listed: bool
    off_centre: Floats
    imported: int = 0
    log_feasible: Floats = NONE
    worst: float = 0.0
    space_filling: Floats = NONE
    samples: bool = False
    missed_peak_chances: Floats = NONE
    trials: Ints = np.empty(0, dtype=np.int64)
    latest: Floats = NO_RESULTS
    is_contextual: bool = False
    relative_slope: float = 1.0


@dataclass(frozen=True)
class AutoUCB(Policy):
    """The default: play argmax μ(x) + √(2 + ½ ln t) σ(x), start near the centre, and now and then test the model.

    Under drift, except with most contexts, it is Thompson sampling instead. It needs no `norm_bound` and has no regret
    guarantee.
    """

    _compiles = True
    _scores_are_values = True

    def score(self, belief: Belief) -> Floats:
        inputs = belief.inputs
        if len(inputs.space_filling):
            scores = inputs.space_filling
        elif inputs.samples:  # draw() is f − μ
            scores = inputs.likelihood.standardised_reward(belief.mean + DRAW_WIDTH * belief.draw())
        elif inputs.is_contextual:
            scores = bounds_in_context(belief)
        else:
            scores = upper_bounds(belief)
            if len(inputs.missed_peak_chances) and gain_from_peak(belief.round, inputs):
                scores = with_exploration(belief, scores)
            scores = with_retests(belief, scores)
        return weighted_by_feasibility(belief, scores) if len(inputs.log_feasible) else scores

    def _inputs(self, round: Round, belief: Belief, points: Points, is_nearby: bool) -> AutoInputs:
        """A local search refines only the plain upper bound, so nearby points get no exploration."""
        objective = round.objective
        fitted = objective.fitted
        is_learned = fitted.model.kernel is None
        distances = objective.centre.squared_distances(points) if is_learned else np.zeros(len(points))
        if objective.centre.has_branches or any(fitted.prior.slopes):
            distances = distances * _pull_to_centre(round, points)
        log_feasible, worst = feasibility(round, points) if round.constraints else (NONE, 0.0)
        is_listed = objective.estimate.every_arm is not None
        of_model = fitted.likelihood, fitted.spread, fitted.prior.fitted_std
        inputs = AutoInputs(*of_model, is_listed, distances, round.imported, log_feasible, worst)
        is_contextual = is_learned and fitted.encoding.has_continuous_context and not round.constraints
        if is_nearby:
            return inputs._replace(is_contextual=is_contextual)
        if _has_no_signal(round):
            round.is_joint = True
            return inputs._replace(space_filling=space_filling_scores(*objective.gaps.of(points), round.rng))
        if _suits_thompson(round):
            return inputs._replace(samples=True)
        if is_contextual:
            slope = fitted.likelihood.relative_slope(belief.mean.max()) if is_listed else 1.0
            return inputs._replace(is_contextual=True, relative_slope=max(slope, LEAST_SLOPE))
        if gain_from_peak(belief.round, inputs) and _may_explore(round, belief, inputs, points):
            gaps, trials = objective.gaps.of(points)
            inputs = inputs._replace(
                missed_peak_chances=chance_of_missed_peak(objective.goal.space, gaps), trials=trials
            )
        latest = latest_results(round, points)
        return inputs._replace(latest=latest) if len(latest) else inputs

    def _search_from(self, belief: Belief, scores: Floats) -> Floats | None:
        """A point that wins by exploration, and not by its upper bound, is played as it is."""
        if len(belief.inputs.space_filling):
            return None
        if belief.inputs.samples or belief.inputs.is_contextual:
            return scores
        plain = weighted_by_feasibility(belief, upper_bounds(belief))
        return None if scores.max() > plain.max() else plain

    def _per_cost(self, belief: Belief, scores: Floats, costs: Floats) -> Floats:
        inputs = belief.inputs
        if len(inputs.space_filling):
            return scores
        incumbent = np.array([belief.incumbent])
        if not inputs.is_contextual:
            incumbent = inputs.likelihood.standardised_reward(incumbent)
        if len(inputs.log_feasible):
            incumbent = weighted_by_feasibility(
                belief._replace(inputs=inputs._replace(log_feasible=np.zeros(1))), incumbent
            )
        return per_cost(scores, incumbent.item(), costs)

    def _score_as_reward(self, belief: Belief, likelihood: Likelihood) -> Floats:
        return upper_bounds(belief)

    @property
    def _needs(self) -> Needs:
        return Needs(weighs_constraints=True)


@compilable
def upper_bounds(belief: Belief) -> Floats:
    """μ + βσ with β = √(2 + ½ ln t) − 2 · off_centre / t, as a reward. σ is the `reducible_std`.

    A kernel fitted to few results is least certain in the corners, where real settings are most often bad. The second
    term of β favours the centre with a weight that decays as 1/t, like the user's prior in πBO (Hvarfner et al. 2022).

    The bound is written as a weighted mean of a higher bound and of μ − σ. Under a linear likelihood that changes
    nothing. Where rewards span decades the lower one is a very bad reward, so a pull that may be ruinous scores less.
    That is left out where σ is far beyond the fitted prior's, or one very poor result would rule out its category.
    """
    inputs = belief.inputs
    std = reducible_std(belief)
    widths = width(belief.round) - BOUNDARY_PENALTY / belief.round * inputs.off_centre
    if inputs.likelihood.is_linear:
        return belief.mean + widths * std  # type: ignore[no-any-return]
    if inputs.fitted_std == math.inf:  # no region is unexplored, so one weight serves all
        return _with_risk(belief, widths, std, RISK)
    return _with_risk(belief, widths, std, RISK * (std < UNEXPLORED * inputs.fitted_std))


@compilable
def bounds_in_context(belief: Belief) -> Floats:
    """μ + βσ with a smaller β, as a value of f. It is for a context that will not come again.

    Varied contexts make even a greedy policy try every arm (Bastani et al. 2021), so less need be spent on exploring.
    Where a reward is all but certain under a link, values of f still tell the arms apart, and rewards would not.

    Where every arm is expected to fail, the link is flat and exploring costs little, so β² grows by −2 ln of its
    relative slope. An arm that has failed elsewhere could otherwise go untried where it alone succeeds.
    """
    inputs = belief.inputs
    usual = CONTEXT_WIDTH * (width(belief.round) - BOUNDARY_PENALTY / belief.round * inputs.off_centre)
    widths = usual if inputs.relative_slope == 1 else np.sqrt(usual**2 - 2 * math.log(inputs.relative_slope))
    return belief.mean + widths * belief.std  # type: ignore[no-any-return]


@compilable
def _with_risk(belief: Belief, widths: Floats, std: Floats, risk: Any) -> Floats:
    """`risk` is the weight of the lower bound: one number, or one for each candidate."""
    likelihood = belief.inputs.likelihood
    high = likelihood.standardised_reward(belief.mean + (widths + risk) / (1 - risk) * std)
    low = likelihood.standardised_reward(belief.mean - std)
    return (1 - risk) * high + risk * low  # type: ignore[no-any-return]


@compilable
def reducible_std(belief: Belief) -> Floats:
    """σ²/√(σ² + R²/n), the part of σ that n pulls would resolve. R² is the noise's variance, and n is ½ + t/40."""
    variance = np.abs(belief.posterior.variance)
    pulls = 0.5 + belief.round / CONTENDERS
    return variance / np.sqrt(variance + belief.inputs.likelihood.usual_variance / pulls)  # type: ignore[no-any-return]


@compilable
def width(t: int) -> float:
    """It grows without bound, so that no point is ruled out for ever."""
    return math.sqrt(2 + math.log(t) / 2)


def _pull_to_centre(round: Round, points: Points) -> Floats | float:
    """The factor on the penalty for lying off the centre, in a conditional space or after an earlier study.

    The first trial goes where an earlier study did best. A branch is entered by its centre, as if its first trial were
    the study's first.
    """
    objective = round.objective
    if any(objective.fitted.prior.slopes) and not round.trial:
        return 0.0
    if not objective.centre.has_branches:
        return AFTER_EARLIER
    in_branch = objective.centre.trials_in_branch(points, objective.estimate.data.points)
    return IN_BRANCH * (round.trial + 1) / (in_branch + 1)


def _suits_thompson(round: Round) -> bool:
    """Whether an upper bound would explore for ever, because σ stays large however many results come.

    It would under drift. In a continuous context, with drift or without, most of σ is common to all choices. That
    raises all bounds alike and does no harm, except under an objective such as price · rate.
    """
    fitted = round.objective.fitted
    if fitted.encoding.has_continuous_context and not round.objective.is_metric:
        return True
    return bool(fitted.model.drift) and not fitted.encoding.seldom_repeats


def _has_no_signal(round: Round) -> bool:
    """Whether a learned kernel has nothing to go by: all rewards are equal, or a first batch is under constraints.

    In the second case the prior variance would put nearly all of the batch on the widest face of the feasible set.
    """
    estimate = round.objective.estimate
    if estimate.fitted.model.kernel is not None or estimate.data.varied:
        return False
    return estimate.done > 1 or bool(round.objective.goal.parameter_constraints and round.fantasise)


def _may_explore(round: Round, belief: Belief, inputs: AutoInputs, points: Points) -> bool:
    """Whether the gaps are at hand, or the greatest exploration bonus could win, so that they are worth measuring."""
    used = round.objective.estimate.data.points
    if not 0 < used.actions.size <= MAX_TRIED:
        return False
    if points is round.objective.estimate.every_arm and len(points) <= FEW_ARMS:
        return True
    belief = belief._replace(inputs=inputs)
    bounds = upper_bounds(belief)
    greatest = gain_from_peak(belief.round, inputs) * chance_of_missed_peak(used.space, np.array(MAX_GAP))
    explored = with_bonuses(belief, bounds, greatest)
    return bool(weighted_by_feasibility(belief, explored).max() > weighted_by_feasibility(belief, bounds).max())
