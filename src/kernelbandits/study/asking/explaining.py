"""What an ask records of its choice: the result that it expects, and why it chose so."""

import math

from kernelbandits.gp.model import bounds_of
from kernelbandits.inference.sampling import OPTIMISM
from kernelbandits.policies.objective import Objective
from kernelbandits.policies.round import Round
from kernelbandits.spaces.points import Point

Expected = tuple[float, float] | None
"""The mean and the standard deviation of a result, in the user's units."""

BASELINE = "the baseline"
INITIAL = "initial exploration"
LIKELY_BEST = "the likely best"
NEAR_BEST = "close to the likely best"
PROMISING = "uncertain and promising"
EXPLORATION = "exploration, in case the model is wrong"
BEST_AGAIN = "a replicate of the likely best"
REPLICATE = "a replicate, to reduce the uncertainty"
TRADE_OFF = "may improve the trade-offs"

TIED = 0.1  # of σ; a mean that falls short of the best by less is as good
SLIGHT = 0.1  # of the spread of f; a smaller shortfall or σ is not worth a mention, however little noise there is


class Explainer:
    """For the asks under one fit of an objective."""

    def __init__(self, objective: Objective) -> None:
        fitted = objective.fitted
        self._estimate = objective.estimate
        self._likelihood = fitted.likelihood
        self._block_variance = fitted.prior.block_variance
        self._offset, slope = (objective.expression.affine if objective.is_metric else None) or (0.0, 1.0)
        self._factor = objective.goal.sign * abs(slope)  # from a signed reward to the objective
        self._is_trade_off = len(objective.goal.objectives) > 1
        self._learns = bool(fitted.model.learned)
        self._slight = SLIGHT * fitted.spread
        self._known_std = max(math.sqrt(fitted.likelihood.usual_variance), self._slight)
        bounds = bounds_of(fitted.model) if objective.is_metric else (-math.inf, math.inf)
        self._least, self._most = sorted(objective.estimate.data.sign * bound for bound in bounds)

    def explain(self, round: Round, chosen: Point) -> tuple[Expected, str]:
        """Both go by the results received, and not by the pending trials."""
        data = self._estimate.data
        is_repeat = not round.context and data.points.has_used(chosen)
        if self._learns and not data.size:
            return None, REPLICATE if is_repeat else INITIAL
        mean, variance = round.observed.moments(
            Point(chosen.codes + round.context, chosen.arm) if round.context else chosen
        )
        total = variance = abs(variance)
        if self._block_variance:
            total += self._likelihood.block_variance(round.observed.level_variance + self._block_variance, mean)
        reward, std = self._likelihood.forecast(mean, total)
        expected = None
        if math.isfinite(reward + std):
            if not self._least <= reward <= self._most:
                reward = min(max(reward, self._least), self._most)
            expected = self._offset + self._factor * reward + 0.0, abs(self._factor) * std
        if not data.size or (self._learns and not data.varied):
            return expected, REPLICATE if is_repeat else INITIAL
        if self._is_trade_off:
            return expected, REPLICATE if is_repeat else TRADE_OFF
        shortfall, std = round.highest_mean() - mean, math.sqrt(variance)
        is_best = shortfall <= TIED * std
        if is_repeat:
            return expected, BEST_AGAIN if is_best else REPLICATE
        if std <= self._known_std and (is_best or shortfall <= self._slight):
            return expected, LIKELY_BEST if is_best else NEAR_BEST
        return expected, PROMISING if shortfall <= OPTIMISM * std else EXPLORATION
