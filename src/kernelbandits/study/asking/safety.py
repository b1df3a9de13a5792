"""`safe=True`: the points whose confidence bands meet the constraints, and pulls that may add to them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.gp.fitting.conservative import ENOUGH_POINTS
from kernelbandits.gp.posterior.base import deviation
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.bounds import Coverage
from kernelbandits.inference.constraints import OutcomeConstraints
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.inference.mixture import outward_bands
from kernelbandits.policies.round import Round
from kernelbandits.spaces.domain import Domain
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.spaces.feasible.step_limit import ROUNDING
from kernelbandits.spaces.points import Point, Points, single
from kernelbandits.spaces.search import Search
from kernelbandits.study.asking.feasible_sets import FeasibleSets
from kernelbandits.study.ledger.ledger import Ledger

LOOKS = 10  # that share δ where a promise rests on a credible interval, which is for one point and one round

# A fit to few points knows nothing of how f varies.
LEAST_RESULTS = 3  # before the noise is taken to be known at all
STRIDE = 0.1  # of each range: how far from a result a learned band is trusted; on a list, at least to the next arm
FULL_STRIDE_POINTS = 6  # with results, for each number; until then the slopes are unknown, and the stride is shorter

# On a box, the safe part may be too small for the usual search to find.
CENTRES = 64  # the latest points played
STEPS = 192  # around them
RADIUS = 0.04  # of each range

WIDENING = 4.0  # over √t, the share of the rounds that go to widening the safe set, so that their cost grows as √t
MOST_WIDENING = 0.5
PROMISE = 2.0  # standard deviations by which a point may be better than it looks
LIKELY_FEASIBLE = math.log(0.8)  # the chance to meet the constraints, of a point that more pulls may show to be


class Safety:
    """For one ask."""

    def __init__(
        self,
        ledger: Ledger,
        constraints: OutcomeConstraints,
        surrogates: Mapping[str, Surrogate],
        feasible_sets: FeasibleSets,
        time: float,
        delta: float,
    ) -> None:
        metrics = {
            name: metric
            if metric.coverage.reason
            else replace(metric, coverage=Coverage(None, outward_bands(surrogates[name].sync())))
            for name, metric in constraints.metrics.items()
        }
        self._constraints = replace(constraints, metrics=metrics)
        self._feasible_sets = feasible_sets
        self._time = time
        self._context = next(iter(metrics.values())).context
        self._surrogates = {name: surrogates[name] for name in constraints.metrics}
        self._ledger = ledger
        self._learned = [name for name, metric in metrics.items() if metric.coverage.reason]
        self._delta = delta

    def candidates(self, domain: Domain) -> Points:
        played = self._ledger.points.played(CENTRES)
        if not isinstance(domain, Search) or not len(played):
            return domain.shortlist
        return Points.join(domain.shortlist, domain.surroundings(played, STEPS, RADIUS))

    def among(self, points: Points, baseline: Point | None) -> tuple[Points, str | None]:
        """The safe ones, with the `baseline` if it is on offer. If that is all, also why."""
        is_safe = np.zeros(len(points), dtype=bool) if self._ledger.refuted else self._is_shown_safe(points)
        if baseline is not None:
            is_baseline = (points.codes == baseline.codes).all(axis=1)
            if not (is_safe & ~is_baseline).any():
                return single(baseline), self._why_no_other(baseline)
            if not is_baseline.any():
                return Points.join(points.take(is_safe), single(baseline)), None
            is_safe |= is_baseline
        if not is_safe.any():
            raise ArmsExhausted(
                "no available point is shown to meet the constraints, and the baseline is not available"
            )
        return points.kept(is_safe), None

    def widening(self, round: Round, candidates: Points, safe: Points) -> Point | None:
        """In some rounds, while a better point may yet be shown to be safe, the pull that says most about the next."""
        if round.rng.random() > min(WIDENING / math.sqrt(round.trial + 1), MOST_WIDENING):
            return None
        lower, upper = self._constraints.least_margin(candidates, self._delta)
        view = round.posterior.at(candidates, round.context)
        is_open = (lower < 0) & (upper >= 0)
        is_promising = is_open & (
            view.mean + PROMISE * deviation(view.variance) > round.posterior.at(safe, round.context).mean.max()
        )
        log_chance = self._constraints.log_probability(candidates)
        within_grasp = is_open & (log_chance > LIKELY_FEASIBLE)
        wanted = within_grasp & is_promising

        # The way to a better arm may lead through worse ones. On a box there would be no end of such points.
        if not wanted.any() and is_promising.any() and self._ledger.goal.space.rows is not None:
            wanted = within_grasp
        if not wanted.any():
            return None
        return self._most_telling(round, safe, candidates.highest(np.where(wanted, log_chance, -np.inf)))

    def _most_telling(self, round: Round, safe: Points, target: Point) -> Point:
        """About the first metric of the constraint that is least certain there."""
        constraints = self._constraints
        tightest = constraints.goal.outcome_constraints[int(np.argmin(constraints.z_scores(single(target))))]
        estimate = self._surrogates[tightest.metrics[0]].sync()
        view = round.expecting(estimate).at(Points.join(single(target), safe), self._context)
        told = view.covariance(0) ** 2 / (np.abs(view.variance) + estimate.fitted.likelihood.usual_variance)
        return safe.highest(told[1:])

    def _is_shown_safe(self, points: Points) -> Bools:
        if not self._learned:
            return self._constraints.least_margin(points, self._delta).lower >= 0  # type: ignore[no-any-return]
        if min(self._ledger.dataset(name).total_weight for name in self._learned) < LEAST_RESULTS:
            return np.zeros(len(points), dtype=bool)
        learned = {name: self._learned_posterior(self._surrogates[name]) for name in self._learned}
        constraints = replace(self._constraints, metrics={**self._constraints.metrics, **learned})
        return self._is_a_stride_away(points) & (constraints.least_margin(points, self._delta / LOOKS).lower >= 0)  # type: ignore[no-any-return]

    def _learned_posterior(self, surrogate: Surrogate) -> MetricPosterior:
        """As `cautious`, with a further allowance while that has only the main fit, unless the noise is known.

        With few repeats, a fit may take a steep slope for noise around a safe level. So its errors follow Student's t,
        with a degree of freedom for each repeat.
        """
        metric, data = cautious(surrogate, self._context, self._time), surrogate.data
        is_noise_known = (
            metric.fitted.likelihood.has_known_noise or surrogate.model.noise is not None or data.has_errors
        )
        if is_noise_known or not is_early(surrogate):
            return metric
        return replace(metric, freedom=max(data.size - data.distinct, 1))

    def _is_a_stride_away(self, points: Points) -> Bools:
        tried = min(self._ledger.dataset(name).distinct for name in self._learned)
        numbers = max(int((~self._ledger.goal.space.is_category).sum()), 1)
        reach = self._feasible_sets.reach(STRIDE * min(tried / numbers / FULL_STRIDE_POINTS, 1.0), by_levels=True)
        assert reach is not None
        apart = reach.distances(points)
        to_next_arm = apart[apart > 0].min(initial=math.inf) if self._ledger.goal.space.rows is not None else 0.0
        return reach.covers(apart) | (apart <= to_next_arm * (1 + ROUNDING))

    def _why_no_other(self, baseline: Point) -> str:
        if self._ledger.refuted:
            return self._ledger.refuted
        has_results = all(self._ledger.dataset(name).size >= LEAST_RESULTS for name in self._surrogates)
        if has_results and self._constraints.least_margin(single(baseline), self._delta).upper < 0:
            return "nothing is shown to meet the constraints, and the baseline itself seems to break them"
        return "no other point is yet shown to meet the constraints"


def cautious(surrogate: Surrogate, context: tuple[float, ...], time: float) -> MetricPosterior:
    """Allowing for the conservative fit; but not while the surrogate `is_early`, as it would rule out every point."""
    estimate = surrogate.sync()
    conservative = None if is_early(surrogate) else estimate.under_conservative_fit(as_for_ask=True)
    return MetricPosterior.of(estimate, context, time).allowing_for([conservative] if conservative else [], time)


def is_early(surrogate: Surrogate) -> bool:
    """Whether too few points have results for a fit to know how far f ranges."""
    return surrogate.data.distinct < ENOUGH_POINTS
