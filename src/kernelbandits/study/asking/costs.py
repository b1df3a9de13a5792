"""What a trial is expected to cost."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.metric import MetricPosterior
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.proposals import Proposer

LEAST_COST = 1e-150  # for a cost of 0 or less, so that it can be divided by


class Costs:
    """A goal's cost at points, in one context and at one time.

    A metric counts with its posterior median, kept within the range of its results. A Gaussian model of a cost can
    fall to 0 between them, and a trial that seemed free would be chosen whatever it teaches.

    Attributes:
        are_known: Whether every metric in the cost has a result. Until then all trials seem to cost the same.
    """

    def __init__(
        self, goal: Goal, surrogates: Mapping[str, Surrogate], context: tuple[float, ...], time: float
    ) -> None:
        assert goal.cost
        self._goal, self._cost, self._context = goal, goal.cost, context
        estimates = {name: surrogates[name].sync() for name in goal.cost.metrics}
        self._metrics = {name: MetricPosterior.of(each, context, time) for name, each in estimates.items()}
        self._ranges = {name: each.data.extent for name, each in estimates.items()}
        self.are_known = all(each.done for each in estimates.values())

    def __call__(self, points: Points) -> Floats:
        if not self.are_known:
            return np.ones(len(points))
        values = self._goal.inputs(self._cost, points.in_context(self._context).codes)
        for name, metric in self._metrics.items():
            values[name] = metric.value(metric.posterior.mean_at(points, self._context)).clip(*self._ranges[name])
        costs = np.nan_to_num(self._cost.value(values), nan=1 / LEAST_COST).clip(LEAST_COST, 1 / LEAST_COST)
        return np.broadcast_to(costs, len(points))


@dataclass(frozen=True)
class Affordable:
    """A `Restriction` to the points that are expected to cost no more than what is `left` of a budget."""

    costs: Costs
    left: float

    def holds(self, points: Points) -> Bools:
        return self.costs(points) <= self.left * (1 + 1e-9)  # for the rounding of a sum of costs

    def steer(self, proposals: Proposer) -> Proposer:
        return proposals
