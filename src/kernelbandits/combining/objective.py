"""The posterior of an objective, linearised in its metrics at each point, so that a policy can treat it as one GP.

Each slope is the secant towards the better side, which is the side that a bandit cares for. Where the objective is
linear this is exact: the metrics then make one function, whose squared norm and whose gain are the sums of theirs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals
from kernelbandits.combining.gauges import Gauge, Marginal, side_of
from kernelbandits.expressions.expression import Expression
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.fitting.likelihood import Gaussian
from kernelbandits.goal import Goal
from kernelbandits.ledger.events import Event
from kernelbandits.ledger.results import Result
from kernelbandits.posterior.base import Posterior, View, deviation
from kernelbandits.spaces.points import Points
from kernelbandits.surrogate.estimate import Estimate
from kernelbandits.surrogate.surrogate import Surrogate

REACH = 1.5  # standard deviations, of a secant: about as far as a policy hopes
HUGE = 1e100  # stands for an objective that is infinite or has no value; its square is finite
NUDGE = 0.01  # of a metric's spread, for the objective's usual slope in it


class ObjectiveView:
    """`factor` times the objective, at points with these `codes`, where each metric has one of the `views`."""

    def __init__(self, source: "ObjectivePosterior", codes: Floats, views: Mapping[str, View]) -> None:
        stds = np.array([deviation(view.variance) for view in views.values()])
        marginals = {
            name: Marginal(source.gauges[name], view.mean, std)
            for (name, view), std in zip(views.items(), stds, strict=True)
        }
        mean, effects = _secants(source, codes, marginals, REACH)
        if source.objective.is_ratio and source.is_optimistic:
            # A cost per order levels off towards 0, where the first secant would go on below it. So the line is the
            # flatter one between `REACH` and twice that, which gives the same value at `REACH`.
            _, whole = _secants(source, codes, marginals, 2 * REACH)
            flatter = np.copysign(np.minimum(np.abs(2 * whole - effects), np.abs(effects)), effects)
            mean = mean + REACH * (np.linalg.norm(effects, axis=0) - np.linalg.norm(flatter, axis=0))
            effects = flatter
        self.mean: Floats = mean
        self.variance: Floats = (effects**2).sum(axis=0)
        self.slopes = effects / np.where(stds > 0, stds, 1.0)
        self._views = list(views.values())

    def covariance(self, index: int) -> Floats:
        covariances = [view.covariance(index) for view in self._views]
        return (self.slopes * self.slopes[:, index, None] * covariances).sum(axis=0)  # type: ignore[no-any-return]

    def draw(self, normals: Normals, trial: int) -> Floats:
        draws = [view.draw(normals.beside(place), trial) for place, view in enumerate(self._views)]
        return (self.slopes * draws).sum(axis=0)  # type: ignore[no-any-return]


def _secants(
    source: "ObjectivePosterior", codes: Floats, marginals: Mapping[str, Marginal], reach: float
) -> tuple[Floats, Floats]:
    """The objective at the metrics' centres, and its slope per deviation of each, over `reach` to the better side."""
    count = len(marginals)
    steps = np.zeros((2 * count + 1, count, 1))  # none, and then each metric up and down
    steps[1::2, :, 0] = reach * np.eye(count)
    steps[2::2, :, 0] = -reach * np.eye(count)
    values = source.goal.inputs(source.objective, codes)
    for place, (name, marginal) in enumerate(marginals.items()):
        values[name] = (_without_cliffs if source.is_optimistic else _unclipped)(marginal, steps[:, place])
    outcomes = np.fmin(np.fmax(source.factor * source.objective.value(values), -HUGE), HUGE)
    up, down = outcomes[1::2] - outcomes[0], outcomes[2::2] - outcomes[0]
    return outcomes[0], np.where(up >= down, up, -down) / reach


def _unclipped(marginal: Marginal, z: Floats) -> Floats:
    """A metric's values, whatever its bounds, as choices are made without those."""
    return marginal.value(z) if marginal.gauge.side else marginal.gauge.value(marginal.mean + z * marginal.std)


def _without_cliffs(marginal: Marginal, z: Floats) -> Floats:
    """The same, but with only so much of a penalty as a point would bear even if it turned out well.

    A secant from a penalty of −10⁹ up to the ordinary rewards would promise +10⁹ a little further on.
    """
    likelihood = marginal.gauge.fitted.likelihood
    if not likelihood.has_tail or marginal.gauge.side:
        return _unclipped(marginal, z)
    high = marginal.mean + REACH * marginal.std
    penalty = likelihood.mean_reward(high) - likelihood.compressed_reward(high)
    return marginal.gauge.sign * (likelihood.compressed_reward(marginal.mean + z * marginal.std) + penalty)


@dataclass(frozen=True)
class ObjectivePosterior(Posterior):
    """It is only read: results go to the metrics' own posteriors.

    It `is_optimistic` where a policy takes upper bounds from it, and not where it bounds what a choice may lose.
    """

    goal: Goal
    objective: Expression
    factor: float
    gauges: Mapping[str, Gauge]
    is_optimistic: bool = True

    @property
    def gain(self) -> float:  # type: ignore[override]
        return sum(gauge.posterior.gain for gauge in self.gauges.values())

    @property
    def lists_arms(self) -> bool:  # type: ignore[override]
        return all(gauge.posterior.lists_arms for gauge in self.gauges.values())

    def at(self, points: Points, context: tuple[float, ...] = ()) -> ObjectiveView:
        views = {name: gauge.posterior.at(points, context) for name, gauge in self.gauges.items()}
        return ObjectiveView(self, points.in_context(context).codes, views)

    def covers(self, points: Points) -> bool:
        return all(gauge.posterior.covers(points) for gauge in self.gauges.values())

    def watch(self, points: Points) -> None:
        for gauge in self.gauges.values():
            gauge.posterior.watch(points)

    def as_of(self, time: float) -> "ObjectivePosterior":
        return self.by([gauge.posterior.as_of(time) for gauge in self.gauges.values()])

    def by(self, posteriors: Sequence[Posterior]) -> "ObjectivePosterior":
        """With other posteriors for the metrics."""
        pairs = zip(self.gauges.items(), posteriors, strict=True)
        if all(gauge.posterior is posterior for gauge, posterior in zip(self.gauges.values(), posteriors, strict=True)):
            return self
        return replace(self, gauges={name: replace(gauge, posterior=posterior) for (name, gauge), posterior in pairs})

    def observe(self, *result: object, **details: object) -> NoReturn:
        raise TypeError("an objective takes no results of its own")

    def copy(self) -> "ObjectivePosterior":
        return self.by([gauge.posterior.copy() for gauge in self.gauges.values()])


class ObjectiveEstimate(Estimate):
    """Stands where the first metric's estimate would, and is scaled so that f ranges about as far as that does."""

    posterior: ObjectivePosterior
    is_derived = True

    def __init__(self, objective: Expression, parts: Mapping[str, Estimate]) -> None:
        self.parts = parts
        self._first = first = next(iter(parts.values()))
        vars(self).update(vars(first))
        self.form = max((part.form for part in parts.values()), key=lambda form: not form.is_small)
        goal = first.ledger.goal
        self.fitted = _fitted(goal, objective, parts)
        gauges = {
            name: Gauge(part.fitted, part.posterior, part.results.sign, side=side_of(part))
            for name, part in parts.items()
        }
        self.posterior = ObjectivePosterior(goal, objective, goal.sign / self.fitted.likelihood.scale, gauges)

    def catch_up(self, exactly: bool) -> None:
        """With the parts, which are up to date."""
        self.done = self._first.done
        self.posterior = self.posterior.by([part.posterior for part in self.parts.values()])

    def expecting(self, time: float) -> Posterior:
        return self.posterior.by([part.expecting(time) for part in self.parts.values()])

    def fresh(self) -> list[Result]:
        return []

    def notable(self) -> Points:
        return self._first.notable()


def _fitted(goal: Goal, objective: Expression, parts: Mapping[str, Estimate]) -> FittedModel:
    fits = [part.fitted for part in parts.values()]
    sizes = _usual_slopes(goal, objective, parts) * [fit.likelihood.scale for fit in fits]
    scale = math.hypot(*sizes * [fit.spread for fit in fits]) / (fits[0].spread or 1.0)
    if not 0 < scale < math.inf:  # it hardly depends on the metrics, so it is scaled by how it varies with the inputs
        known = objective.value(goal.inputs(objective, goal.probes) | dict.fromkeys(parts, 1.0))
        scale = float(np.std(np.nan_to_num(known, posinf=0.0, neginf=0.0))) / (fits[0].spread or 1.0) or 1.0
        sizes = np.full(len(fits), scale)
    variance = float((sizes / scale) ** 2 @ [fit.likelihood.usual_variance for fit in fits])
    noisiest = max(fit.likelihood.noise / math.sqrt(fit.likelihood.regularizer) for fit in fits)  # R/√λ
    norm_bound = math.hypot(*(fit.norm_bound for fit in fits))
    model = replace(fits[0].model, norm_bound=None if math.isnan(norm_bound) else norm_bound)
    return replace(fits[0], model=model, likelihood=Gaussian(noisiest * math.sqrt(variance), variance, scale=scale))


def _usual_slopes(goal: Goal, objective: Expression, parts: Mapping[str, Estimate]) -> Floats:
    """The objective's typical slope in each metric, where all are at their priors' means."""
    values = goal.inputs(objective, goal.probes)
    for name, part in parts.items():
        level = part.fitted.prior.mean(part.fitted.encoding.sample()).mean()
        values[name] = part.results.sign * part.fitted.likelihood.compressed_reward(level)
    slopes = []
    for name, part in parts.items():
        nudge = NUDGE * part.fitted.likelihood.scale * (part.fitted.spread or 1.0)
        with np.errstate(all="ignore"):
            rises = objective.value(values | {name: values[name] + nudge}) - objective.value(values)
        slopes.append(np.abs(np.nan_to_num(rises, posinf=0.0, neginf=0.0)).mean() / nudge)
    return np.array(slopes)


class Combiner:
    """Keeps an objective's estimate in step with the surrogates of its metrics."""

    def __init__(self, objective: Expression, surrogates: Mapping[str, Surrogate]) -> None:
        self._objective = objective
        self._surrogates = {name: surrogates[name] for name in objective.metrics}
        self._estimate: ObjectiveEstimate | None = None
        self._sides: list[float] = []

    def sync(self) -> Estimate:
        parts = {name: surrogate.sync() for name, surrogate in self._surrogates.items()}
        sides = list(map(side_of, parts.values()))
        if self._estimate is None or self._estimate.parts != parts or sides != self._sides:
            self._sides = sides
            self._estimate = ObjectiveEstimate(self._objective, parts)
        self._estimate.catch_up(exactly=True)
        return self._estimate

    def news(self) -> list[Event]:
        """Of the first metric, as from its own surrogate."""
        return self._surrogates[self._objective.metrics[0]].news()
