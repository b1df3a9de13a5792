"""An ask under outcome constraints, with several objectives, or under `conservative`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._phrases import first_given, notice
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.constraints import OutcomeConstraints
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.policies.objective import Objective
from kernelbandits.policies.round import Round
from kernelbandits.spaces.domain import Domain, Listed, Score
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted, FeasibleSet
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.study import coverage
from kernelbandits.study.asking.budget import keeps_budget
from kernelbandits.study.asking.feasible_sets import FeasibleSets
from kernelbandits.study.asking.front import Front
from kernelbandits.study.asking.safety import Safety
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.setup import Setup

DELTA = 0.05  # of the bands, under a policy that has none of its own
DEMOTION = 1e6  # in a ranking, for each e-fold by which a point is less than likely to meet the constraints

NONE_FEASIBLE = "no available point seems to meet the constraints; this one comes nearest"
OVER_BUDGET = "the baseline, as the policy's choice might take the sum of rewards below what conservative allows"


class Choice(NamedTuple):
    """A point, and why it is not simply the policy's."""

    point: Point
    reason: str | None = None


class ConstrainedChooser:
    """Stands between the domain and the policy."""

    def __init__(
        self,
        setup: Setup,
        ledger: Ledger,
        surrogates: Mapping[str, Surrogate],
        objectives: Sequence[Objective],
        feasible_sets: FeasibleSets,
        is_hindsight: bool,
    ) -> None:
        self._is_hindsight = is_hindsight
        self._setup = setup
        self._ledger = ledger
        self._surrogates = surrogates
        self._objectives = objectives
        self._feasible_sets = feasible_sets
        self._delta: float = getattr(setup.policy, "delta", DELTA)
        self._said: set[str] = set()

    def choose(self, round: Round, feasible: FeasibleSet, domain_by: Callable[[Score], Domain]) -> Choice:
        """`domain_by` gives the domain, if it is told how to rank the points that a search may set out from."""
        round.constraints = constraints = self._constraints(round)
        choose: Callable[[Domain], Point] = round.choose
        rank: Score = partial(round.posterior.mean_at, context=round.context)
        if len(self._objectives) > 1:
            for objective in self._objectives:
                objective.sync()
            front = Front([round.of(each) for each in self._objectives], constraints, round.costs)
            choose, rank = front.choose, front.rank
        domain = domain_by(partial(_demoted, rank, constraints) if constraints else rank)
        if self._setup.safe:
            choice = self._safely(round, feasible, domain, choose)
        elif constraints and not (self._setup.policy._needs.weighs_constraints or len(self._objectives) > 1):
            candidates, reason = self._possibly_feasible(constraints, domain.shortlist)
            choice = Choice(choose(Listed(candidates)), reason)
        else:
            choice = Choice(choose(domain))
        return choice if self._setup.conservative is None else self._within_budget(round, feasible, choice)

    def allowed(self, round: Round, feasible: FeasibleSet, arms: Points) -> Points:
        """Those of some arms among which the traffic may be shared."""
        constraints = self._constraints(round)
        if constraints is None:
            return arms
        if not self._setup.safe:
            return self._possibly_feasible(constraints, arms)[0]
        return self._safety(round, constraints).among(arms, self._baseline(feasible))[0]

    def _constraints(self, round: Round) -> OutcomeConstraints | None:
        goal = self._ledger.goal
        metrics = {
            name: MetricPosterior.of(self._surrogates[name].sync(), round.context, round.time)
            for name in goal.constrained_metrics
        }
        return OutcomeConstraints(goal, metrics) if metrics else None

    def _possibly_feasible(self, constraints: OutcomeConstraints, points: Points) -> tuple[Points, str | None]:
        """Those whose confidence bands reach into the feasible region (Xu et al. 2023)."""
        may_be_within = constraints.least_margin(points, self._delta).upper >= 0
        if may_be_within.any():
            return points.kept(may_be_within), None
        return single(points.highest(constraints.log_probability(points))), NONE_FEASIBLE

    def _safety(self, round: Round, constraints: OutcomeConstraints) -> Safety:
        return Safety(self._ledger, constraints, self._surrogates, self._feasible_sets, round.time, self._delta)

    def _safely(self, round: Round, feasible: FeasibleSet, domain: Domain, choose: Callable[[Domain], Point]) -> Choice:
        assert round.constraints is not None
        safety = self._safety(round, round.constraints)
        candidates = safety.candidates(domain)
        safe, why_no_other = safety.among(candidates, self._baseline(feasible))
        if why_no_other:
            self._say(f"Safe play stays at the baseline: {why_no_other}.")
            return Choice(choose(Listed(safe)), f"the baseline, as {why_no_other}")
        caveat = ""
        if doubt := self._why_not_guaranteed(round.constraints):
            self._say(f"Safety is not guaranteed: {doubt}.")
            caveat = ", which are not guaranteed"
        may_widen = not self._setup.policy._needs.listed  # or the probability that it logs would be wrong
        if may_widen and (point := safety.widening(round, candidates, safe)):
            return Choice(point, f"to expand the safe set, according to the confidence bands{caveat}")
        return Choice(choose(Listed(safe)), f"safe according to the confidence bands{caveat}")

    def _why_not_guaranteed(self, constraints: OutcomeConstraints) -> str | None:
        for name, metric in constraints.metrics.items():
            ledger = self._ledger
            if reason := first_given(
                coverage.uncovered(self._setup, ledger, name, self._is_hindsight),
                coverage.unsuited(ledger.dataset(name)),
                metric.posterior.approximation,
                coverage.lapse(ledger),
            ):
                return f"for {name}, {reason}"
        return None

    def _within_budget(self, round: Round, feasible: FeasibleSet, choice: Choice) -> Choice:
        baseline, share = self._feasible_sets.baseline, self._setup.conservative
        assert baseline is not None and share is not None
        round.probability = None  # as the policy's choice may be overruled
        is_baseline = choice.point.codes == baseline.codes
        if is_baseline or keeps_budget(
            self._ledger, round, self._surrogates, choice.point, baseline, share, self._delta
        ):
            return choice
        if self._baseline(feasible) is None:
            raise ArmsExhausted("conservative calls for the baseline, which is not on offer")
        return Choice(baseline, OVER_BUDGET)

    def _baseline(self, feasible: FeasibleSet) -> Point | None:
        return self._feasible_sets.baseline if self._feasible_sets.offers_baseline(feasible) else None

    def _say(self, message: str) -> None:
        """Once; each trial has its reason besides."""
        if message not in self._said:
            self._said.add(message)
            notice(message)


def _demoted(rank: Score, constraints: OutcomeConstraints, points: Points) -> Floats:
    return rank(points) + DEMOTION * np.minimum(constraints.log_probability(points) - math.log(0.5), 0.0)
