"""Predictions, the best point, the certificate and lifts, from the results received up to one moment."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Stream, generator
from kernelbandits.answers.branching import BoxGap
from kernelbandits.answers.difference import Difference, chance_above, credible_range
from kernelbandits.answers.gap import Contest
from kernelbandits.answers.guarantee import Verdict
from kernelbandits.answers.merit import Merit, merit, unbeaten
from kernelbandits.answers.proof import Proof, excess
from kernelbandits.answers.records import Best, Certificate, Lift, NoBest, Prediction
from kernelbandits.combining.gauges import Gauge, side_of
from kernelbandits.domain.base import Score
from kernelbandits.domain.region import Region, Regions
from kernelbandits.domain.search import Search, SearchBudget, known_points
from kernelbandits.fitting.caution import freedom_of, quantile
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.kernels.smoothness import Smoothness
from kernelbandits.model import has_link, limits_of
from kernelbandits.posterior.base import Posterior, View, deviation, deviation_from
from kernelbandits.posterior.draws import PROMISE
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.proposals import Proposals
from kernelbandits.surrogate.estimate import NOMINAL_ARMS, Estimate

# A reading is rare beside an ask, and is acted on, so it searches harder. A gap must find the worst case.
BEST_BUDGET = SearchBudget(samples=512, local_steps=256)
GAP_BUDGET = SearchBudget(samples=1024, local_steps=256)
READING_INDEX = 2**40  # in the stream of searches, beyond any trial's
GAP_INDEX = 2**42  # in the stream of draws, beyond any that a posterior uses

FAR_FROM_PRIOR = 10.0  # of its standard deviations; results so far out show that it says nothing of untried points
HAIR = 0.1  # of σ at a point; f at another that differs by less is as good as the same

NO_RESULT = "there is no best point before the first result; tell or observe one"
CONFINED = "under constraints, the gap on a box covers the points searched, not those between them"
BETWEEN = "under this kernel the gap covers the points searched, not those between them"


class Gap(NamedTuple):
    """How much better than the leader another point may be, and why that is not guaranteed, or None."""

    size: float
    reason: str | None


@dataclass(frozen=True)
class Snapshot:
    """A study at one time and in one context. Later events do not change it, so it is read without the lock.

    Attributes:
        side: As that of a `Gauge`.
        told: The count of results.
        every_arm: Those of a listed space; otherwise None.
        known: Where a search of a box sets out from; None on a listed space.
        played: Gives the points that have results.
        everywhere: Builds a posterior for the points that this one does not cover.
        wary: The same by the wary fit, under a model that learns its kernel or its noise.
        freedom: Of the errors, in that second snapshot; otherwise None.
    """

    space: Arms | Box
    sign: float
    side: float
    seed: int
    context: tuple[float, ...]
    told: int
    fitted: FittedModel
    posterior: Posterior
    verdict: Verdict
    region: Region
    proposals: Proposals
    every_arm: Points | None
    known: Points | None
    played: Callable[[], Points]
    everywhere: Callable[[], Posterior]
    wary: "Snapshot | None" = None
    freedom: float | None = None

    @classmethod
    def of(
        cls, estimate: Estimate, regions: Regions, verdict: Verdict, context: tuple[float, ...], time: float
    ) -> "Snapshot":
        """Hold the study's lock for this."""
        posterior = estimate.posterior.as_of(time).frozen()
        return cls(
            space=estimate.space,
            sign=estimate.results.sign,
            side=side_of(estimate),
            seed=estimate.use.seed,
            context=context,
            told=estimate.done,
            fitted=estimate.fitted,
            posterior=posterior,
            verdict=verdict,
            region=regions.now(context=context),
            proposals=regions.proposals,
            every_arm=estimate.every_arm,
            known=known_points(estimate.ledger, estimate.notable) if estimate.every_arm is None else None,
            played=partial(estimate.played, posterior, len(estimate.results.seen)),
            everywhere=partial(estimate.everywhere, estimate.done),
        )

    def doubted_by(self, wary: Estimate, time: float) -> "Snapshot":
        """Hold the study's lock for this too."""
        freedom = freedom_of(self.fitted.model, self.told, wary.results.weight)
        return replace(self, wary=replace(self.under(wary, time), freedom=freedom))

    def under(self, estimate: Estimate, time: float) -> "Snapshot":
        """The same moment by another estimate. Hold the study's lock for this too."""
        posterior = estimate.posterior.as_of(time).frozen()
        everywhere = partial(estimate.everywhere, estimate.done)
        return replace(self, fitted=estimate.fitted, posterior=posterior, everywhere=everywhere)

    def predict(self, points: Points | None, delta: float) -> Prediction:
        """At some points, or at every arm. The band takes in that of the wary fit."""
        points = self.every_arm if points is None else points
        assert points is not None
        own = self._predict(points, delta)
        if self.wary is None:
            return own
        wary = self.wary._predict(points, delta)
        return replace(
            own,
            std=np.maximum(own.std, wary.std),
            lower=np.minimum(own.lower, wary.lower),
            upper=np.maximum(own.upper, wary.upper),
        )

    def _predict(self, points: Points, delta: float) -> Prediction:
        if not self.posterior.covers(points):
            return self._everywhere()._predict(points, delta)
        view = self._view(points)
        std = deviation(view.variance + self._level_variance)
        reason = self.verdict.reason
        if reason:
            radius = self._quantile(delta, comparisons=2) * std
            lower, upper = view.mean - radius, view.mean + radius
        else:
            low, high = self._proof(delta).bounds(points, view)
            lower, upper = np.minimum(low, view.mean), np.maximum(high, view.mean)
        if self.sign < 0:
            lower, upper = upper, lower
        mean, lower, upper = map(self._as_reward, (view.mean, lower, upper))
        least, most = limits_of(self.fitted.model)
        std = self.fitted.likelihood.slope(view.mean) * std
        if level := self.fitted.likelihood.scale * math.sqrt(self.posterior.level_variance - self._level_variance):
            reach = self._quantile(delta, comparisons=2) * level
            lower = np.maximum(mean - np.hypot(mean - lower, reach), least)
            upper = np.minimum(mean + np.hypot(upper - mean, reach), most)
            std = np.hypot(std, level)
        std = np.minimum(std, (most - least) / 2)
        reason = reason or self.verdict.lapse
        return Prediction(mean, std, lower, upper, not reason, reason, (self.space.columns, points.codes))

    @property
    def _level_variance(self) -> float:
        """That of the blocks' average effect, if it adds to f. Under a tail it adds to the reward instead."""
        return 0.0 if self.fitted.likelihood.has_tail else self.posterior.level_variance

    def mean_at(self, points: Points) -> Floats:
        """The `mean` of a prediction at points that the posterior covers."""
        return self._as_reward(self._view(points).mean)

    def best(self, delta: float) -> Best:
        leader = self._best_point(delta)
        at = self.predict(single(leader), delta)
        return Best(*self.named(leader), at.mean.item(), at.lower.item(), at.upper.item(), at.guaranteed, at.reason)

    def certificate(self, delta: float, of_interest: float = math.inf) -> Certificate:
        """On a box, a gap that is sure to lie above `of_interest` is left loose."""
        leader = self.leader(delta)
        size, reason = self.gap(leader, delta, of_interest)
        size = max(min(size, self._headroom(leader, delta)), 0.0)
        reason = reason or self.verdict.lapse
        return Certificate(*self.named(leader), size, not reason, reason)

    def _headroom(self, leader: Point, delta: float) -> float:
        """How much better than the leader the model's limits allow any point to be."""
        least, most = limits_of(self.fitted.model)
        if math.isinf(most if self.sign > 0 else least):
            return math.inf
        at = self.predict(single(leader), delta)
        return most - at.lower.item() if self.sign > 0 else at.upper.item() - least

    def lift(self, point: Point | None, over: Point, delta: float) -> Lift:
        """By default, of the best point."""
        return lift_from(self.space, self, point or self._best_point(delta), over, delta)

    def difference(self, pair: Points, delta: float) -> Difference:
        """Of the mean rewards, the first less the second. It takes in that of the wary fit."""
        own = self._difference(pair, delta)
        return own.or_else(self.wary._difference(pair, delta)) if self.wary else own

    def _difference(self, pair: Points, delta: float) -> Difference:
        if not self.posterior.covers(pair):
            return self._everywhere()._difference(pair, delta)
        view = self._view(pair)
        chance = chance_above(view, self.sign, self.freedom)
        if reason := self.verdict.reason:
            width = self._quantile(delta, comparisons=2)
            lower, upper = credible_range(view, self._level_variance, self._as_reward, width)
            return Difference(lower, upper, reason, chance)
        proof = self._proof(delta)
        ahead, behind = (proof.excess_at(single(pair.point(i)), pair.point(1 - i)).item() for i in (0, 1))
        lower, upper = (-behind, ahead) if self.sign > 0 else (-ahead, behind)
        at = self._predict(pair, delta)  # which holds on the same event, and keeps to the model's limits
        lower = max(lower, float(at.lower[0] - at.upper[1]))
        upper = min(upper, float(at.upper[0] - at.lower[1]))
        return Difference(lower, upper, self.verdict.lapse, chance)

    def gauge(self, points: Points) -> Gauge:
        """One that covers these points."""
        posterior = self.posterior if self.posterior.covers(points) else self.everywhere()
        return Gauge(self.fitted, posterior, self.sign, self.freedom, side=self.side)

    def _best_point(self, delta: float) -> Point:
        if not self.told:
            raise NoBest(NO_RESULT)
        return self.leader(delta)

    def gap(self, leader: Point, delta: float, of_interest: float) -> Gap:
        reason = self.verdict.reason
        if self.wary or has_link(self.fitted.model):
            return Gap((self.wary or self)._gap_by_draws(leader, delta), reason)
        if reason:
            return Gap(self._credible_gap(leader, delta), reason)
        if self.every_arm is not None:
            return Gap(self._highest_open(self._proof(delta).excess_of_arms(self.every_arm, leader)), None)
        if self.region.confines:
            return Gap(self._credible_gap(leader, delta), CONFINED)
        if smoothness := Smoothness.of(self.fitted.prior.kernel, self.fitted.encoding.width):
            return Gap(BoxGap(self._proof(delta), smoothness, leader).bound(of_interest), None)
        return Gap(self._credible_gap(leader, delta), BETWEEN)

    def _credible_gap(self, leader: Point, delta: float) -> float:
        if self.every_arm is None:
            over_leader = partial(self._excess_over, leader, self._quantile(delta, comparisons=NOMINAL_ARMS))
            return over_leader(single(self._search(GAP_BUDGET).maximise(over_leader))).item()
        width = self._quantile(delta, comparisons=max(len(self.every_arm) - 1, 2))
        gaps = excess(self._view(self.every_arm), leader.arm, width)
        gaps[leader.arm] = 0.0
        return self._highest_open(gaps)

    def _highest_open(self, gaps: Floats) -> float:
        return float(gaps.max() if self.region.open_arms is None else gaps[self.region.open_arms].max())

    def _gap_by_draws(self, leader: Point, delta: float) -> float:
        if self.every_arm is None:
            points = self._threats_to(leader)
        else:
            points = self.region.despite_failures().among(self.every_arm)
        position = 0 if self.every_arm is None else int(np.searchsorted(points.arms, leader.arm))
        contest = Contest.among(self._view(points), position, delta)
        rng = generator(self.seed, Stream.DRAWS, GAP_INDEX)
        draws = contest.draws(self._view(points.take(contest.positions)), self.freedom, rng)
        return contest.gap(*map(self.fitted.likelihood.mean_reward, (draws.max(axis=1), draws[:, 0])))

    def _threats_to(self, leader: Point) -> Points:
        """The leader, and all that a search for its most promising rival comes across."""
        seen = [single(leader)]

        def promise(points: Points) -> Floats:
            seen.append(points)
            return self._excess_over(leader, PROMISE, points)

        self._search(GAP_BUDGET).maximise(promise)
        return Points.join(*seen)

    def _excess_over(self, leader: Point, width: float, points: Points) -> Floats:
        return excess(self._view(Points.join(single(leader), points)), 0, width)[1:]

    def leader(self, delta: float) -> Point:
        """The point of highest `Merit`, unless another's lower bound beats it."""
        leader = self.of_highest_merit()
        if not self.told or self.contradicts_prior():
            return leader
        return unbeaten(leader, self.sign, self.mean_at, partial(self.predict, delta=delta), self.highest)

    def of_highest_merit(self) -> Point:
        played_std = self.played_std()
        rule = Merit.under(self.fitted.model)
        leader, its_merit = self.highest(partial(self._merit, rule, played_std))
        if its_merit == -np.inf:
            leader, _ = self.highest(partial(self._merit, rule.without_limit(), played_std))
        return self._or_one_played(leader) if self.wary and self.space.rows is None else leader

    def played_std(self) -> float:
        """The largest σ among the points that have results."""
        return float(deviation(self.posterior.at(self.played()).variance).max()) if self.told else math.inf

    def contradicts_prior(self) -> bool:
        """Whether the results lie so far below a stated prior mean that its bounds at untried points are worthless."""
        fitted = self.fitted
        if "mean" in fitted.model.learned:
            return False
        played = self.played()
        shortfalls = fitted.prior.mean(fitted.encoding(played)) - self.posterior.at(played).mean
        return bool(shortfalls.min() > FAR_FROM_PRIOR * fitted.spread)

    def _or_one_played(self, found: Point) -> Point:
        """A learned mean often peaks at a point played, and a search then ends a hair's breadth beside that."""
        assert self.known is not None
        points = Points.join(single(found), self.known.take(self.region.holds(self.known)))
        view = self._view(points)
        losses = (deviation_from(view, 0) + np.abs(view.mean - view.mean[0]))[1:]
        if len(losses) and losses.min() <= HAIR * deviation(view.variance[0]):
            return points.take(slice(1, None)).highest(-losses)
        return found

    def _merit(self, rule: Merit, played_std: float, points: Points) -> Floats:
        view = self._view(points)
        return merit(view.mean, deviation(view.variance), played_std, rule)

    def highest(
        self, score: Score, budget: SearchBudget = BEST_BUDGET, rank: Score | None = None
    ) -> tuple[Point, float]:
        """The point on offer that has the highest score, and that score. A search sets out by `rank`, or the mean."""
        if self.every_arm is None:
            found = self._search(budget, rank).maximise(score)
            return found, score(single(found)).item()
        arms = self.region.among(self.every_arm)
        scores = score(arms)
        return arms.highest(scores), scores.max()

    def _search(self, budget: SearchBudget, rank: Score | None = None) -> Search:
        assert self.known is not None
        rank = rank or partial(self.posterior.mean_at, context=self.context)
        rng = generator(self.seed, Stream.SEARCH, READING_INDEX)
        return Search(self.proposals, self.region, self.known, rank, budget, rng)

    def _proof(self, delta: float) -> Proof:
        return Proof(self.fitted, self.posterior, self.verdict.bands, self.context, delta)

    def _quantile(self, delta: float, comparisons: int) -> float:
        """The width with no guarantee, for so many one-sided comparisons."""
        return quantile(delta / comparisons, self.freedom)

    def _everywhere(self) -> "Snapshot":
        posterior = self.everywhere()
        reason = self.verdict.reason or posterior.approximation
        return replace(self, posterior=posterior, verdict=Verdict(reason) if reason else self.verdict)

    def _view(self, points: Points) -> View:
        return self.posterior.at(points, self.context)

    def _as_reward(self, f: Floats) -> Floats:
        rewards = self.sign * self.fitted.likelihood.mean_reward(f)
        return np.clip(rewards, *limits_of(self.fitted.model)) + 0.0  # which turns −0 into 0

    def named(self, point: Point) -> tuple[dict[str, Any], int | None]:
        return self.space.params(point.codes), point.arm if isinstance(self.space, Arms) else None


class Comparable(Protocol):
    """A metric or an objective."""

    def predict(self, points: Points, delta: float) -> Prediction: ...

    def difference(self, pair: Points, delta: float) -> Difference: ...


def lift_from(space: Arms | Box, source: Comparable, point: Point, over: Point, delta: float) -> Lift:
    pair = Points.join(single(point), single(over))
    at = source.predict(pair, delta)
    mean = float(at.mean[0] - at.mean[1])
    lower, upper, reason, chance = source.difference(pair, delta)
    if point == over:
        lower = upper = mean = chance = 0.0
    names = space.params(point.codes), space.params(over.codes)
    return Lift(*names, mean, min(lower, mean), max(upper, mean), chance, not reason, reason)
