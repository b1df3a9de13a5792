"""From trials to one metric's `Results`. The order of arrival is kept, so that a correction can count them again."""

import math
from array import array

from kernelbandits.ledger.points import Action, PointTable
from kernelbandits.ledger.results import Results
from kernelbandits.ledger.trial import Trial, measure_of
from kernelbandits.posterior.pooling import NO_BLOCK

_NO_RANGE = math.inf, -math.inf


class Receipts:
    """`sign` turns the user's rewards into ones of which more is better.

    Attributes:
        results: Those that count. A `recount` replaces them, and leaves the old ones to whoever is reading them.
        records: The indices of the results that lay outside all earlier ones of their action.
        trial_ids: That of each result.
        asked_before: For each result, the count of trials just after the last ask before it.
    """

    def __init__(self, metric: str, sign: float) -> None:
        self.metric = metric
        self._alone = (metric,)  # which all the trials of a study with one metric then share
        self._arrived = array("q")  # the trials' ids
        self._asks = array("q")  # before each arrival
        self._forecasts: dict[int, tuple[float, float, int]] = {}  # by trial: mean, deviation and `asks`
        self._start_afresh(sign)

    def _start_afresh(self, sign: float) -> None:
        self.results = Results(sign)
        self._ranges: dict[Action, tuple[float, float]] = {}
        self.records = array("q")
        self.trial_ids = array("q")
        self.asked_before = array("q")
        self._blocks: dict[str, int] = {}  # as text, since a sheet cannot tell plate 7 from plate "7"
        self._asks_at_jump = 0

    def expect(self, trial: Trial, mean: float, deviation: float, asks: int) -> None:
        self._forecasts[trial.id] = mean, deviation, asks

    def drop_forecast(self, trial: Trial) -> None:
        self._forecasts.pop(trial.id, None)

    def receive(self, trial: Trial, action: Action, asks: int) -> None:
        """Count a trial's result, which came when the last ask had made the count of trials `asks`."""
        trial._counted += self._alone
        self._arrived.append(trial.id)
        self._asks.append(asks)
        self._count(trial, action, asks)

    def recount(self, trials: list[Trial], points: PointTable, sign: float) -> None:
        """Count the results as they now stand, in the order of their arrival."""
        earlier = self.results
        self._start_afresh(sign)
        if sign == earlier.sign:
            self.results.fit = earlier.fit
        else:
            self._forecasts.clear()
        for id, asks in zip(self._arrived, self._asks, strict=True):
            trial = trials[id]
            self._count(trial, points.actions[trial._point_id], asks)

    def _count(self, trial: Trial, action: Action, asks: int) -> None:
        value, n, sem = measure_of(trial, self.metric)
        if value is None:
            return
        reward = self.results.sign * value
        lowest, highest = self._ranges.get(action, _NO_RANGE)
        if not lowest <= reward <= highest:
            self._ranges[action] = min(lowest, reward), max(highest, reward)
            self.records.append(self.results.count)
        self.trial_ids.append(trial.id)
        self.asked_before.append(asks)
        error = math.nan if sem is None or (sem == 0 and n > 1) else sem  # equal by chance
        block = NO_BLOCK if trial.block is None else self._blocks.setdefault(str(trial.block), len(self._blocks))
        self.results.append(trial._point_id, reward, n, trial.time, error, block, asks)
        if trial.id in self._forecasts and block == NO_BLOCK:  # a block's effect would pass for a jump
            self._watch(trial, reward, asks)

    def _watch(self, trial: Trial, reward: float, asks: int) -> None:
        mean, deviation, asked_at = self._forecasts[trial.id]
        if asked_at <= self._asks_at_jump:  # it was made before the jump was known
            return
        _, n, sem = measure_of(trial, self.metric)
        lightness = max(self.results.weight / self.results.count / n, 1.0)  # a forecast is for a usual result
        deviation = max(deviation * math.sqrt(lightness), sem or 0.0)
        if self.results.watch((reward - mean) / deviation, trial.time):
            self._asks_at_jump = asks
