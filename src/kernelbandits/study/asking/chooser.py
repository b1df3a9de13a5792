"""One ask: bring the posteriors up to date, work out the domain, and let the policy choose."""

import math
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits._randomness import Normals
from kernelbandits.gp.estimate import Estimate, Use
from kernelbandits.gp.posterior.base import Posterior
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.policies.base import Policy
from kernelbandits.policies.elimination import Candidates
from kernelbandits.policies.gain_schedule import GainSchedule
from kernelbandits.policies.objective import Objective
from kernelbandits.policies.proportional import shares
from kernelbandits.policies.round import Round
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.domain import Domain, Listed, Score
from kernelbandits.spaces.feasible.feasible_set import WHOLE, FeasibleSet
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.search import known_points
from kernelbandits.study.asking.constrained import ConstrainedChooser
from kernelbandits.study.asking.costs import Affordable, Costs
from kernelbandits.study.asking.explaining import BASELINE, Explainer
from kernelbandits.study.asking.feasible_sets import FeasibleSets
from kernelbandits.study.asking.pending import Fantasies
from kernelbandits.study.asking.plates import Batch, Same
from kernelbandits.study.asking.pool import Pools
from kernelbandits.study.asking.searching import search_for, shortlist_for
from kernelbandits.study.ledger.events import Ask, Event, Fit
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.locating import point_at
from kernelbandits.study.metrics import MAX_METRICS
from kernelbandits.study.setup import Setup

MAX_SCORED = 1024  # arms that are all scored in a round even where each has to be worked out
WATCH_AFTER = 20  # results before forecasts are good enough to show a jump


class Chooser:
    """A cache of one `revision` of the ledger. If an error or an interrupt cuts a call short, make a new one.

    Attributes:
        surrogates: Each metric's, by its name.
        is_small: Whether no matrix of the last ask was large enough for BLAS to start threads.
    """

    def __init__(self, setup: Setup, ledger: Ledger, is_hindsight: bool = False, defers_fits: bool = False) -> None:
        goal = ledger.goal
        self.setup = setup
        self.ledger = ledger
        self.revision = ledger.revision
        self.surrogates = _surrogates(setup, ledger, defers_fits)
        self.is_small = False
        baseline = None if setup.baseline is None else point_at(goal.space, setup.baseline)
        self.feasible_sets = FeasibleSets(ledger, setup.max_step, baseline)
        objectives = [
            Objective(goal, each, self.surrogates, setup.policy._tracker, Normals(setup.seed + place * MAX_METRICS))
            for place, each in enumerate(goal.objectives)
        ]
        self._objective = objectives[0]
        is_constrained = goal.outcome_constraints or len(objectives) > 1 or setup.conservative is not None
        self._constrained = (
            ConstrainedChooser(setup, ledger, self.surrogates, objectives, self.feasible_sets, is_hindsight)
            if is_constrained
            else None
        )
        trackers = self.surrogates | self._objective.trackers
        self._recorded = [(name, each) for name in goal.modelled if (each := self.surrogates[name]) is trackers[name]]
        self._watched = [name for name in goal.used if self.surrogates[name].watches_for_jumps]
        self._is_by_arm = isinstance(goal.space, Arms)
        self._logs_probability = setup.policy._needs.listed and setup.policy._is_built_in
        self._pools = Pools(ledger, self.feasible_sets)
        self._fantasies: WeakKeyDictionary[Estimate, Fantasies] = WeakKeyDictionary()
        self._prepared_for: object = None

    def ask(
        self,
        context: list[Value] | None,
        available: Bools | None,
        time: float | None,
        batch: Batch | None = None,
        budget: float | None = None,
    ) -> list[Event]:
        """The event of the next trial, after those of any fits which it is the first to use.

        The trial is one of a `batch` that shares some parameters, if given, and is expected to cost at most `budget`.
        Unless the chooser `is_small`, hold `one_thread` around this.
        """
        ledger = self.ledger
        codes = ledger.context_codes(context) if context else ()
        round = self._round(codes, ledger.now if time is None else time)
        affordable = None
        if ledger.goal.cost:
            round.costs = costs = Costs(ledger.goal, self.surrogates, codes, round.time)
            affordable = Affordable(costs, budget) if budget is not None and costs.are_known else None
        feasible_with = partial(
            self.feasible_sets.now,
            available=available,
            repeats=self.setup.repeats,
            context=codes,
            within_max_step=True,
            affordable=affordable,
        )
        feasible = feasible_with(same=batch.same if batch else None)
        domain = partial(self._domain, round, feasible)
        if batch and batch.same is None:
            domain = partial(self._plates, round, batch, feasible_with)
        reason = None
        if self.feasible_sets.baseline and (baseline := self._unplayed_baseline(feasible)):
            chosen, reason = baseline, BASELINE
            round.probability = 1.0
        elif self._constrained:
            chosen, reason = self._constrained.choose(round, feasible, domain)
        else:
            chosen = round.choose(domain())
        if batch:
            batch.add(chosen)

        where = chosen.arm if self._is_by_arm else ledger.goal.space.values(chosen.codes)
        forecasts = self._forecasts(round, chosen) if self._watched else None
        probability = round.probability if self._logs_probability else None
        expected, motive = self._explainer.explain(round, chosen)
        events: list[Event] = []
        for name, surrogate in self._recorded:
            if (fit := surrogate.fit) and fit != surrogate.data.fit:
                events.append(Fit(fit.results, fit.family, fit.values, name))
        events.append(Ask(where, context, time, forecasts, probability, reason or motive, expected))
        return events

    def shares(self, floor: float, context: tuple[float, ...], time: float) -> Floats:
        """Of the traffic, for each arm of a listed space; 0 for those that an ask could not choose."""
        round = self._round(context, time)
        arms = self._on_offer(round)
        allocation = np.zeros(self._objective.estimate.arm_count)
        allocation[arms.arms] = shares(round, arms, floor)
        return allocation

    def cost_at(self, point: Point, context: tuple[float, ...]) -> float:
        """That which is expected of a trial; 0 while nothing is known of it."""
        costs = Costs(self.ledger.goal, self.surrogates, context, self.ledger.now)
        return costs(single(point)).item() if costs.are_known else 0.0

    def on_offer(self, context: tuple[float, ...], time: float) -> Points:
        """The arms of a listed space that an ask could choose."""
        return self._on_offer(self._round(context, time))

    def snapshot(self, metrics: dict[str, MetricPosterior], context: tuple[float, ...]) -> Snapshot:
        """With these posteriors, which are up to date."""
        goal = self.ledger.goal
        estimate = self.surrogates[goal.primary_metric if goal.primary_metric in metrics else next(iter(metrics))].sync(
            as_for_ask=False
        )
        return Snapshot(
            goal=goal,
            metrics=metrics,
            seed=estimate.use.seed,
            feasible=self.feasible_sets.now(context=context),
            proposals=self.feasible_sets.proposals,
            every_arm=estimate.every_arm,
            known=known_points(self.ledger.points, estimate.notable) if estimate.every_arm is None else None,
            baseline=self.feasible_sets.baseline if self.setup.safe else None,
        )

    def candidate_kernels(self, metric: str) -> Candidates | None:
        """The kernels of which the policy takes one to be right for a metric, if it does not take the model's."""
        tracker = self._objective.trackers.get(metric)
        return tracker if isinstance(tracker, Candidates) else None

    def _round(self, context: tuple[float, ...], time: float) -> Round:
        ledger, objective = self.ledger, self._objective
        objective.sync()
        if objective.fitted is not self._prepared_for:
            self._prepare()
        trial = ledger.trials.size
        fantasise = self._fantasise if ledger.pending or ledger.failures.streaks or ledger.stopped else None
        planned = self._planned[trial + 1]
        return Round(self.setup.policy, objective, trial, ledger.observed, context, time, planned, fantasise)

    def _on_offer(self, round: Round) -> Points:
        every_arm = self._objective.estimate.every_arm
        assert every_arm is not None
        feasible = self.feasible_sets.now(context=round.context, within_max_step=True)
        arms = feasible.among(every_arm)
        return self._constrained.allowed(round, feasible, arms) if self._constrained else arms

    def _prepare(self) -> None:
        """What all the asks under one fit share."""
        objective = self._objective
        estimate = objective.estimate
        self._planned = _Planned(self.setup.policy, GainSchedule(objective.fitted))
        self._explainer = Explainer(objective)
        points = estimate.grid.points if estimate.grid else estimate.every_arm
        self._listed = None if points is None else Listed(points)
        self._scores_all = bool(estimate.grid or estimate.arm_count <= MAX_SCORED or self.setup.policy._needs.listed)
        is_plain = not (self._constrained or self.ledger.goal.cost or self.ledger.earlier)
        self.is_small = is_plain and all(part.form.is_small for part in objective.parts.values())
        self._prepared_for = objective.fitted

    def _fantasise(self, estimate: Estimate, time: float) -> Posterior:
        if estimate not in self._fantasies:
            self._fantasies[estimate] = Fantasies(self.ledger)
        return self._fantasies[estimate].condition(estimate, time)

    def _unplayed_baseline(self, feasible: FeasibleSet) -> Point | None:
        """The baseline, if it is on offer and no trial has used it."""
        point = self.feasible_sets.baseline
        assert point is not None
        return (
            point if not self.ledger.points.has_used(point) and self.feasible_sets.offers_baseline(feasible) else None
        )

    def _domain(self, round: Round, feasible: FeasibleSet, rank: Score | None = None) -> Domain:
        listed = self._listed if self._scores_all or round.posterior.lists_arms else None
        if not (listed or self._constrained) and (pool := self._pools.for_ask(round)):
            listed = Listed(pool)
        if listed and feasible is WHOLE:
            return listed
        if listed and len(on_offer := _on_offer(listed.shortlist, feasible, round.objective.estimate)):
            return Listed(on_offer)
        return search_for(round, self.feasible_sets.proposals, feasible, self.setup.repeats, rank)

    def _plates(
        self, round: Round, batch: Batch, feasible_with: Callable[..., FeasibleSet], rank: Score | None = None
    ) -> Domain:
        if every_arm := round.objective.estimate.every_arm:
            return batch.among_arms(feasible_with().among(every_arm))

        def shortlist_within(same: Same | None) -> Points:
            return shortlist_for(round, self.feasible_sets.proposals, feasible_with(same=same), rank)

        return batch.in_box(shortlist_within(None), shortlist_within)

    def _forecasts(self, round: Round, chosen: Point) -> list[tuple[float, float] | None] | None:
        forecasts = [
            _forecast(round, surrogate.sync(), chosen) if name in self._watched else None
            for name, surrogate in self.surrogates.items()
        ]
        return forecasts if any(forecasts) else None


def _on_offer(points: Points, feasible: FeasibleSet, estimate: Estimate) -> Points:
    """Among every arm, or among the points of a box that stand for arms."""
    return points.only(np.flatnonzero(feasible.holds(points))) if estimate.every_arm is None else feasible.among(points)


def _surrogates(setup: Setup, ledger: Ledger, defers_fits: bool) -> dict[str, Surrogate]:
    """Each has a seed of its own, so that their draws are independent."""
    goal, needs = ledger.goal, setup.policy._needs
    surrogates = {}
    for place, (name, model) in enumerate(setup.models.items()):
        use = Use(setup.seed + place, window=needs.window, defers=defers_fits, is_in_ratio=name in goal.in_ratios)
        if name in goal.aimed_at:
            is_bound = setup.policy._is_upper_bound and goal.is_single_metric and not goal.cost
            use = use._replace(draws=needs.draws, grid=setup.wants_grid, only_highest_bound=is_bound)
        surrogates[name] = Surrogate(ledger.datasets[place], model, use, ledger.earlier_results(name))
    return surrogates


class _Planned(dict[int, float]):
    """A policy's `belief.planned` by round, worked out some rounds ahead."""

    def __init__(self, policy: Policy, gains: GainSchedule) -> None:
        self._policy = policy
        self._gains = gains

    def __missing__(self, t: int) -> float:
        rounds = np.arange(t, t + self._policy._needs.lookahead)
        self.clear()
        self.update(zip(rounds.tolist(), self._policy._plan(self._gains, rounds).tolist(), strict=True))
        return self[t]


def _forecast(round: Round, estimate: Estimate, chosen: Point) -> tuple[float, float] | None:
    """The reward's mean and standard deviation, against which its dataset watches for a jump."""
    if estimate.done < WATCH_AFTER:
        return None
    view = round.expecting(estimate).at(single(chosen), round.context)
    mean, std = estimate.fitted.likelihood.forecast(view.mean.item(), abs(view.variance.item()))
    return (mean, std) if math.isfinite(mean) and 0 < std < math.inf else None
