"""What an ask records of its choice: the result that it expects, and why it chose so."""

import math

from kernelbandits.inference.sampling import OPTIMISM
from kernelbandits.model import limits_of
from kernelbandits.policies.beliefs import Beliefs
from kernelbandits.spaces.points import Point
from kernelbandits.surrogate.estimate import Estimate

Expected = tuple[float, float] | None
"""The mean and the standard deviation of a result, in the user's units."""

BASELINE = "the baseline"
FIRST_LOOK = "a first look"
LIKELY_BEST = "the likely best"
NEAR_BEST = "close to the likely best"
PROMISING = "uncertain and promising"
LONG_SHOT = "a long shot"
BEST_AGAIN = "a replicate of the likely best"
REPLICATE = "a replicate, to be surer"
TRADE_OFF = "may improve the trade-offs"

TIED = 0.1  # of σ; a mean that falls short of the best by less is as good
SLIGHT = 0.1  # of the spread of f; a smaller shortfall or σ is not worth a mention, however little noise there is


class Explainer:
    """For the asks under one estimate."""

    def __init__(self, estimate: Estimate) -> None:
        fitted = estimate.fitted
        goal = estimate.ledger.goal
        self._estimate = estimate
        self._offset, slope = (None if estimate.is_derived else goal.objectives[0].affine) or (0.0, 1.0)
        self._factor = goal.sign * abs(slope)  # from a signed reward to the objective
        self._is_trade_off = len(goal.objectives) > 1
        self._learns = bool(fitted.model.learned)
        self._slight = SLIGHT * fitted.spread
        self._known_std = max(math.sqrt(fitted.likelihood.usual_variance), self._slight)
        limits = (-math.inf, math.inf) if estimate.is_derived else limits_of(fitted.model)
        self._least, self._most = sorted(estimate.results.sign * limit for limit in limits)

    def explain(self, beliefs: Beliefs, chosen: Point) -> tuple[Expected, str]:
        """Both go by the results received, and not by the trials under way."""
        estimate = self._estimate
        is_repeat = not beliefs.context and estimate.ledger.has_used(chosen)
        if self._learns and not estimate.done:
            return None, REPLICATE if is_repeat else FIRST_LOOK
        posterior = estimate.posterior.as_of(beliefs.time)
        point = Point(chosen.codes + beliefs.context, chosen.arm) if beliefs.context else chosen
        mean, variance = posterior.moments(point)
        variance = abs(variance)
        forecast = self._forecast(
            mean, variance + estimate.fitted.likelihood.block_variance(posterior.level_variance, mean)
        )
        if not estimate.done or (self._learns and not estimate.results.varied):
            return forecast, REPLICATE if is_repeat else FIRST_LOOK
        if self._is_trade_off:
            return forecast, REPLICATE if is_repeat else TRADE_OFF
        return forecast, self._reason(beliefs.highest_mean() - mean, math.sqrt(variance), is_repeat)

    def _forecast(self, mean: float, variance: float) -> Expected:
        fitted = self._estimate.fitted
        reward, std = fitted.likelihood.forecast(
            mean, variance + fitted.likelihood.block_variance(fitted.prior.block_variance, mean)
        )
        if not math.isfinite(reward + std):
            return None
        return self._offset + self._factor * min(max(reward, self._least), self._most) + 0.0, abs(self._factor) * std

    def _reason(self, shortfall: float, std: float, is_repeat: bool) -> str:
        is_best = shortfall <= TIED * std
        if is_repeat:
            return BEST_AGAIN if is_best else REPLICATE
        if std <= self._known_std and (is_best or shortfall <= self._slight):
            return LIKELY_BEST if is_best else NEAR_BEST
        return PROMISING if shortfall <= OPTIMISM * std else LONG_SHOT
