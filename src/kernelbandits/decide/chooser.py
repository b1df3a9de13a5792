"""One ask: bring the posterior up to date, work out the domain, and let the policy choose."""

import math
from functools import partial

import numpy as np

from kernelbandits._numeric import Bools, Floats, one_thread
from kernelbandits._randomness import Normals
from kernelbandits.decide.explaining import BASELINE, Explainer
from kernelbandits.decide.guide import Guide
from kernelbandits.decide.objective import Combiner
from kernelbandits.decide.pool import Pools
from kernelbandits.decide.searching import search_for
from kernelbandits.domain.base import Domain, Listed, Score
from kernelbandits.domain.region import WHOLE, Region, Regions
from kernelbandits.domain.search import known_points
from kernelbandits.expressions.expression import Expression
from kernelbandits.goal import REWARD
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.snapshot import Snapshot
from kernelbandits.ledger.events import Ask, ByMetric, Event
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.policies.base import Policy, is_built_in
from kernelbandits.policies.beliefs import Adviser, Beliefs
from kernelbandits.policies.elimination import Field, Rivals
from kernelbandits.policies.outlook import Outlook
from kernelbandits.policies.own import choose_by_score
from kernelbandits.policies.proportional import Drawn, shares
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.study.locating import point_at
from kernelbandits.study.setup import Setup
from kernelbandits.surrogate.estimate import Estimate, Use
from kernelbandits.surrogate.surrogate import Surrogate

MAX_SCORED = 1024  # arms that are all scored in a round even where each has to be worked out
WATCH_AFTER = 20  # results before forecasts are good enough to show a jump


class Chooser:
    """A cache of one `edition` of the ledger. If an error or an interrupt cuts a call short, make a new one."""

    def __init__(self, setup: Setup, ledger: Ledger, is_hindsight: bool = False, defers_fits: bool = False) -> None:
        policy = setup.policy
        needs = policy._needs
        goal = ledger.goal
        self.setup = setup
        self.ledger = ledger
        self.edition = ledger.edition
        self.surrogates = _surrogates(setup, ledger, defers_fits)
        baseline = None if setup.baseline is None else point_at(ledger.space, setup.baseline)
        self.regions = Regions(ledger, setup.max_step, baseline)
        advisers = [self._adviser_of(objective) for objective in goal.objectives]
        self._adviser = advisers[0]
        self._choose = policy.choose if is_built_in(type(policy)) else partial(choose_by_score, policy)
        needs_guide = goal.limits or len(advisers) > 1 or setup.conservative is not None
        self._guide = None
        if needs_guide:
            self._guide = Guide(setup, self.surrogates, advisers, self.regions, self._choose, is_hindsight)
        self._others = [self.surrogates[name] for name in goal.used if name != goal.lead]
        self._watched = [name for name in goal.used if setup.models[name].drift == "auto"]
        self._lists = needs.listed
        self._pools = Pools(self.regions)
        self._normals = Normals(setup.seed)
        self._prepared: _Prepared | None = None

    def ask(self, context: list[Value] | None, available: Bools | None, time: float | None) -> list[Event]:
        """The event of the next trial, after those of any fits which it is the first to use."""
        if self._prepared and self._prepared.small_at == self.ledger.revision and not self._guide:
            return self._ask(context, available, time)  # limiting the threads would cost as much as the round
        with one_thread():
            return self._ask(context, available, time)

    def shares(self, floor: float, context: tuple[float, ...], time: float) -> Floats:
        """Of the traffic, for each arm of a listed space; 0 for those that an ask could not choose."""
        estimate = self._adviser.sync()
        assert estimate.every_arm is not None
        region = self.regions.now(context=context, stepping=True)
        arms = region.among(estimate.every_arm)
        beliefs = Beliefs(estimate, context, time, math.nan, self._normals)
        if self._guide:
            arms = self._guide.allowed(beliefs, region, arms)
        allocation = np.zeros(estimate.arm_count)
        allocation[arms.arms] = shares(beliefs, arms, floor)
        return allocation

    def snapshot(self, metrics: dict[str, MetricPosterior], context: tuple[float, ...]) -> Snapshot:
        """With these posteriors, which are up to date."""
        ledger = self.ledger
        estimate = self.surrogates[ledger.goal.lead if ledger.goal.lead in metrics else next(iter(metrics))].sync(False)
        return Snapshot(
            goal=ledger.goal,
            metrics=metrics,
            seed=estimate.use.seed,
            region=self.regions.now(context=context),
            proposals=self.regions.proposals,
            every_arm=estimate.every_arm,
            known=known_points(ledger, estimate.notable) if estimate.every_arm is None else None,
            baseline=self.regions.baseline if self.setup.safe else None,
        )

    def rivals(self, metric: str) -> Field | None:
        """The kernels of which the policy takes one to be right for a metric, if it does not take the model's."""
        return self._adviser.left() if isinstance(self._adviser, Rivals) and metric == self.ledger.goal.lead else None

    def _adviser_of(self, objective: Expression) -> Adviser:
        """A metric's own surrogate will do if its results have the objective's sign."""
        goal = self.ledger.goal
        name = objective.metrics[0]
        if objective.affine and goal.sign * objective.affine[1] * self.ledger.results(name).sign > 0:
            return self.setup.policy._consult(self.surrogates[name])
        return Combiner(objective, self.surrogates)

    def _ask(self, context: list[Value] | None, available: Bools | None, time: float | None) -> list[Event]:
        ledger = self.ledger
        estimate = self._adviser.sync()
        prepared = self._prepared
        if prepared is None or prepared.estimate is not estimate:
            prepared = self._prepared = _Prepared(self.setup.policy, estimate)
        planned = prepared.planned[len(ledger.trials) + 1]
        codes = ledger.context_codes(context) if context else ()
        beliefs = Beliefs(estimate, codes, ledger.now if time is None else time, planned, self._normals)

        region = self.regions.now(available, self.setup.repeats, codes, True)
        reason = None
        if self.regions.baseline and (baseline := self._unplayed_baseline(region)):
            chosen, reason = baseline, BASELINE
        elif self._guide:
            chosen, reason = self._guide.choose(beliefs, region, partial(self._domain, beliefs, prepared, region))
        else:
            chosen = self._choose(beliefs, self._domain(beliefs, prepared, region))

        where = chosen.arm if isinstance(ledger.space, Arms) else ledger.space.values(chosen.codes)
        forecast = self._forecasts(beliefs, chosen) if self._watched else None
        probability = chosen.probability if type(chosen) is Drawn else None
        expected, motive = prepared.explainer.explain(beliefs, chosen)
        events = self._adviser.news()
        for surrogate in self._others:
            events += surrogate.news()
        events.append(Ask(where, context, time, forecast, probability, reason or motive, expected))
        return events

    def _unplayed_baseline(self, region: Region) -> Point | None:
        """The baseline, if it is on offer and no trial has used it."""
        point = self.regions.baseline
        assert point is not None
        if self.ledger.has_used(point) or not self.regions.offers_baseline(region):
            return None
        return Drawn(point.codes, point.arm, 1.0) if self._lists else point

    def _domain(self, beliefs: Beliefs, prepared: "_Prepared", region: Region, rank: Score | None = None) -> Domain:
        estimate = beliefs.estimate
        scores_all = estimate.grid or estimate.arm_count <= MAX_SCORED or beliefs.posterior.lists_arms or self._lists
        listed = prepared.listed if scores_all else None
        if not (listed or self._guide) and (pool := self._pools.for_ask(beliefs)):
            listed = Listed(pool)
        if listed and region is WHOLE:
            return listed
        if listed and len(on_offer := _on_offer(listed.shortlist, region, estimate)):
            return Listed(on_offer)
        return search_for(beliefs, self.regions.proposals, region, self.setup.repeats, rank)

    def _forecasts(self, beliefs: Beliefs, chosen: Point) -> ByMetric[list[float]] | None:
        forecasts = {}
        for name in self._watched:
            estimate = self.surrogates[name].sync()
            if forecast := _forecast(beliefs if estimate is beliefs.estimate else beliefs.under(estimate), chosen):
                forecasts[name] = forecast
        return (forecasts or None) if self.ledger.goal.named else forecasts.get(REWARD)


def _on_offer(points: Points, region: Region, estimate: Estimate) -> Points:
    """Among every arm, or among the points of a box that stand for arms."""
    return points.only(np.flatnonzero(region.holds(points))) if estimate.every_arm is None else region.among(points)


def _surrogates(setup: Setup, ledger: Ledger, defers_fits: bool) -> dict[str, Surrogate]:
    """Each has a seed of its own, so that their draws are independent."""
    needs = setup.policy._needs
    aimed_at = {name for objective in ledger.goal.objectives for name in objective.metrics}
    surrogates = {}
    for place, (name, model) in enumerate(setup.models.items()):
        use = Use(setup.seed + place, window=needs.window, defers=defers_fits)
        if name in aimed_at:
            bounds = setup.policy._is_upper_bound and ledger.goal.follows_lead
            use = use._replace(draws=needs.draws, grid=setup.wants_grid, bounds=bounds)
        surrogates[name] = Surrogate(ledger, model, use, name)
    return surrogates


class _Prepared:
    """What all the asks under one estimate share.

    Attributes:
        small_at: The ledger's revision, if while that lasts no matrix is large enough for BLAS to start threads.
        listed: Every arm, or every point of the grid; None on a box that is searched.
    """

    def __init__(self, policy: Policy, estimate: Estimate) -> None:
        self.estimate = estimate
        self.planned = _Planned(policy, Outlook(estimate.fitted))
        self.explainer = Explainer(estimate)
        self.small_at = estimate.revision if estimate.form.is_small else None
        points = estimate.grid.points if estimate.grid else estimate.every_arm
        self.listed = None if points is None else Listed(points)


class _Planned(dict[int, float]):
    """A policy's `belief.planned` by round, worked out some rounds ahead."""

    def __init__(self, policy: Policy, outlook: Outlook) -> None:
        self._policy = policy
        self._outlook = outlook

    def __missing__(self, t: int) -> float:
        rounds = np.arange(t, t + self._policy._needs.foresight)
        self.clear()
        self.update(zip(rounds.tolist(), self._policy._plan(self._outlook, rounds).tolist(), strict=True))
        return self[t]


def _forecast(beliefs: Beliefs, chosen: Point) -> list[float] | None:
    """The reward's mean and standard deviation, against which the ledger watches for a jump."""
    if beliefs.estimate.done < WATCH_AFTER:
        return None
    view = beliefs.posterior.at(single(chosen), beliefs.context)
    mean, spread = beliefs.estimate.fitted.likelihood.forecast(view.mean.item(), abs(view.variance.item()))
    return [mean, spread] if math.isfinite(mean) and 0 < spread < math.inf else None
