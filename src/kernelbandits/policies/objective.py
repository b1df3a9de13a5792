"""An objective as a policy sees it: one metric's Gaussian process, or several metrics linearised into one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NoReturn, Protocol

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.posterior.base import Posterior
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.linearised import Linearised
from kernelbandits.inference.metric import MetricPosterior, MetricPredictive
from kernelbandits.policies.centre import Centre
from kernelbandits.spaces.distances import Gaps
from kernelbandits.spaces.expressions.expression import Expression
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Points

NUDGE = 0.01  # of a metric's spread, for the objective's usual slope in it


class Tracker(Protocol):
    """Keeps the estimate that a policy plays by. A `Surrogate` is one."""

    def sync(self) -> Estimate:
        """The estimate from every result so far."""


class Objective:
    """One of a goal's objectives. `tracker_for` gives a policy's own tracker in place of a metric's surrogate.

    Attributes:
        is_metric: Whether it rises with one metric's f, and does not depend on the inputs besides.
        trackers: Of each metric in it.
        normals: For its joint draws.
        centre: The distances from the centre of the feasible set.
        gaps: The distances from the points tried.

    These are as of the last `sync`:
        parts: The estimate of each metric.
        estimate: That of the first.
        fitted: That metric's model if it `is_metric`; otherwise one that gives the objective's scale and noise.
        gain: The information gain of all the results.
        constants: R, B, λ and the number of arms, as a `Belief` has them.
    """

    estimate: Estimate
    fitted: FittedModel

    def __init__(
        self,
        goal: Goal,
        expression: Expression,
        surrogates: Mapping[str, Surrogate],
        tracker_for: Callable[[Surrogate], Tracker],
        normals: Normals,
    ) -> None:
        first = surrogates[expression.metrics[0]].data
        self.goal = goal
        self.expression = expression
        self.is_metric = bool(expression.affine and goal.sign * expression.affine[1] * first.sign > 0)
        self.trackers = {name: tracker_for(surrogates[name]) for name in expression.metrics}
        self.normals = normals
        self.centre = Centre(goal, normals.seed)
        self.gaps = Gaps(first.points)
        self.parts: dict[str, Estimate] = {}

    def sync(self) -> None:
        """Bring the estimates up to date."""
        is_refitted = False
        self.gain = 0.0
        for name, tracker in self.trackers.items():
            estimate = tracker.sync()
            self.gain += estimate.posterior.gain
            if estimate is not self.parts.get(name):
                self.parts[name] = estimate
                is_refitted = True
        if is_refitted:
            self.estimate = estimate = self.parts[self.expression.metrics[0]]
            self.fitted = fitted = (
                estimate.fitted if self.is_metric else _fitted(self.goal, self.expression, self.parts)
            )
            likelihood = fitted.likelihood
            self.constants = likelihood.noise, fitted.norm_bound, likelihood.regularizer, estimate.arm_count

    def linearised(self, posterior_of: Callable[[Estimate], Posterior], time: float) -> "LinearisedPosterior":
        """It is scaled so that it ranges about as far as the first metric's f does."""
        metrics = {
            name: replace(MetricPosterior.of(part, (), time), posterior=posterior_of(part))
            for name, part in self.parts.items()
        }
        return LinearisedPosterior(self.goal, self.expression, self.goal.sign / self.fitted.likelihood.scale, metrics)


@dataclass(frozen=True)
class LinearisedPosterior(Posterior):
    """Its views are `Linearised`. It is only read: results go to the metrics' own posteriors."""

    goal: Goal
    expression: Expression
    factor: float
    metrics: Mapping[str, MetricPosterior]
    is_optimistic: bool = True

    @property
    def lists_arms(self) -> bool:  # type: ignore[override]
        return all(metric.posterior.lists_arms for metric in self.metrics.values())

    def at(self, points: Points, context: tuple[float, ...] = ()) -> Linearised:
        metrics = {
            name: MetricPredictive(each, points, each.posterior.at(points, context))
            for name, each in self.metrics.items()
        }
        inputs = self.goal.inputs(self.expression, points.in_context(context).codes)
        return Linearised(self.expression, inputs, metrics, self.factor, self.is_optimistic)

    def watch(self, points: Points) -> None:
        for metric in self.metrics.values():
            metric.posterior.watch(points)

    def observe(self, *result: object, **details: object) -> NoReturn:
        raise TypeError("an objective takes no results of its own")

    copy = observe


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
        values[name] = part.data.sign * part.fitted.likelihood.compressed_reward(level)
    slopes = []
    for name, part in parts.items():
        nudge = NUDGE * part.fitted.likelihood.scale * (part.fitted.spread or 1.0)
        with np.errstate(all="ignore"):
            rises = objective.value(values | {name: values[name] + nudge}) - objective.value(values)
        slopes.append(np.abs(np.nan_to_num(rises, posinf=0.0, neginf=0.0)).mean() / nudge)
    return np.array(slopes)
