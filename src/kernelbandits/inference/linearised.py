"""An expression linearised in its metrics at each point, so that it can be treated as one Gaussian process.

Each slope is the secant towards the better side, which is the side that a bandit cares for. Where the expression is
linear this is exact: the metrics then make one function, whose squared norm and whose gain are the sums of theirs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals
from kernelbandits.gp.posterior.base import deviation
from kernelbandits.inference.metric import MetricPredictive
from kernelbandits.spaces.expressions.expression import Expression

REACH = 1.5  # standard deviations, of a secant: about the width of a policy's upper bound
HUGE = 1e100  # stands for an expression that is infinite or has no value; its square is finite


class Linearised:
    """A `View` of `factor` times an expression, of which more is better.

    It `is_optimistic` where upper bounds are taken from it, and not where it bounds what a choice may lose.
    """

    def __init__(
        self,
        expression: Expression,
        inputs: Mapping[str, Any],
        metrics: Mapping[str, MetricPredictive],
        factor: float,
        is_optimistic: bool = True,
    ) -> None:
        self._expression = expression
        self._inputs = inputs
        self._metrics = metrics
        self._factor = factor
        self._is_optimistic = is_optimistic
        self._views = [each.view for each in metrics.values()]
        self._stds = np.array([deviation(view.variance) for view in self._views])
        mean, effects = self._secants(REACH)
        if expression.is_ratio and is_optimistic:
            # A cost per order levels off towards 0, where the first secant would go on below it. So the line is the
            # flatter one between `REACH` and twice that, which gives the same value at `REACH`.
            _, whole = self._secants(2 * REACH)
            flatter = np.copysign(np.minimum(np.abs(2 * whole - effects), np.abs(effects)), effects)
            mean = mean + REACH * (np.linalg.norm(effects, axis=0) - np.linalg.norm(flatter, axis=0))
            effects = flatter
        self.mean: Floats = mean
        self.variance: Floats = (effects**2).sum(axis=0)
        self._slopes = effects / np.where(self._stds > 0, self._stds, 1.0)

    def covariance(self, index: int) -> Floats:
        covariances = [view.covariance(index) for view in self._views]
        return (self._slopes * self._slopes[:, index, None] * covariances).sum(axis=0)  # type: ignore[no-any-return]

    @property
    def noise(self) -> Floats:
        """The variance of a usual result about the mean, at each point."""
        variances = [each.usual_variance for each in self._metrics.values()]
        return variances @ self._slopes**2

    def draw(self, normals: Normals, trial: int) -> Floats:
        draws = [view.draw(normals.beside(place), trial) for place, view in enumerate(self._views)]
        return (self._slopes * draws).sum(axis=0)  # type: ignore[no-any-return]

    def _secants(self, reach: float) -> tuple[Floats, Floats]:
        """The value at the metrics' medians, and its slope per standard deviation of each, over `reach` of them."""
        count = len(self._metrics)
        steps = np.zeros((2 * count + 1, count, 1))  # none, and then each metric up and down
        steps[1::2, :, 0] = reach * np.eye(count)
        steps[2::2, :, 0] = -reach * np.eye(count)
        values = dict(self._inputs)
        for place, (name, metric) in enumerate(self._metrics.items()):
            values[name] = self._values(metric, self._stds[place], steps[:, place])
        outcomes = np.fmin(np.fmax(self._factor * self._expression.value(values), -HUGE), HUGE)
        up, down = outcomes[1::2] - outcomes[0], outcomes[2::2] - outcomes[0]
        return outcomes[0], np.where(up >= down, up, -down) / reach

    def _values(self, at: MetricPredictive, std: Floats, z: Floats) -> Floats:
        """A metric at z standard deviations from its mean. Choices are made without its given bounds.

        A secant from a penalty of −10⁹ up to the ordinary rewards would promise +10⁹ a little further on. So an
        optimistic one counts only so much of a penalty as a point would bear even if it turned out well.
        """
        likelihood = at.metric.fitted.likelihood
        if at.metric.side or not (self._is_optimistic and likelihood.has_tail):
            return at.shifted(z * std, clip=False)
        high = at.view.mean + REACH * std
        penalty = likelihood.mean_reward(high) - likelihood.compressed_reward(high)
        return at.metric.sign * (likelihood.compressed_reward(at.view.mean + z * std) + penalty)
