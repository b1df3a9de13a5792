"""An objective as a policy sees it: linearised in its metrics, and so like one more metric."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.expressions.expression import Expression
from kernelbandits.fitting.fitted import FittedModel
from kernelbandits.fitting.gaussian import Gaussian
from kernelbandits.goal import Goal
from kernelbandits.inference.linearised import Linearised
from kernelbandits.inference.metric import MetricPosterior, MetricPredictive, side_of
from kernelbandits.ledger.events import Event
from kernelbandits.ledger.results import Result
from kernelbandits.posterior.base import Posterior
from kernelbandits.spaces.points import Points
from kernelbandits.surrogate.estimate import Estimate
from kernelbandits.surrogate.surrogate import Surrogate

NUDGE = 0.01  # of a metric's spread, for the objective's usual slope in it


@dataclass(frozen=True)
class ObjectivePosterior(Posterior):
    """It is only read: results go to the metrics' own posteriors.

    It `is_optimistic` where a policy takes upper bounds from it, and not where it bounds what a choice may lose.
    """

    goal: Goal
    objective: Expression
    factor: float
    metrics: Mapping[str, MetricPosterior]
    is_optimistic: bool = True

    @property
    def gain(self) -> float:  # type: ignore[override]
        return sum(metric.posterior.gain for metric in self.metrics.values())

    @property
    def lists_arms(self) -> bool:  # type: ignore[override]
        return all(metric.posterior.lists_arms for metric in self.metrics.values())

    def at(self, points: Points, context: tuple[float, ...] = ()) -> Linearised:
        metrics = {
            name: MetricPredictive(each, points, each.posterior.at(points, context))
            for name, each in self.metrics.items()
        }
        inputs = self.goal.inputs(self.objective, points.in_context(context).codes)
        return Linearised(self.objective, inputs, metrics, self.factor, self.is_optimistic)

    def covers(self, points: Points) -> bool:
        return all(metric.posterior.covers(points) for metric in self.metrics.values())

    def watch(self, points: Points) -> None:
        for metric in self.metrics.values():
            metric.posterior.watch(points)

    def as_of(self, time: float) -> "ObjectivePosterior":
        return self.by([metric.posterior.as_of(time) for metric in self.metrics.values()])

    def by(self, posteriors: Sequence[Posterior]) -> "ObjectivePosterior":
        """With other posteriors for the metrics."""
        pairs = zip(self.metrics.items(), posteriors, strict=True)
        if all(
            metric.posterior is posterior for metric, posterior in zip(self.metrics.values(), posteriors, strict=True)
        ):
            return self
        return replace(
            self, metrics={name: replace(metric, posterior=posterior) for (name, metric), posterior in pairs}
        )

    def observe(self, *result: object, **details: object) -> NoReturn:
        raise TypeError("an objective takes no results of its own")

    def copy(self) -> "ObjectivePosterior":
        return self.by([metric.posterior.copy() for metric in self.metrics.values()])


class ObjectiveEstimate(Estimate):
    """Stands where the first metric's estimate would, and is scaled so that f ranges about as far as that does."""

    posterior: ObjectivePosterior
    is_derived = True

    def __init__(self, objective: Expression, parts: Mapping[str, Estimate]) -> None:
        self._parts = parts
        self._first = first = next(iter(parts.values()))
        vars(self).update(vars(first))
        self.form = max((part.form for part in parts.values()), key=lambda form: not form.is_small)
        goal = first.ledger.goal
        self.fitted = _fitted(goal, objective, parts)
        metrics = {name: MetricPosterior.of(part, (), first.ledger.now) for name, part in parts.items()}
        self.posterior = ObjectivePosterior(goal, objective, goal.sign / self.fitted.likelihood.scale, metrics)

    @property
    def parts(self) -> Mapping[str, Estimate]:
        return self._parts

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
