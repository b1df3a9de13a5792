"""What has not been tried, judged from the trials alone. No model is asked, as here it may be wrong."""

import math

import numpy as np

from kernelbandits._numeric import Floats, Ints, compilable
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.policies.beliefs import BeliefAt
from kernelbandits.spaces.distances import distances
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.space import Space

WIDEST_PEAK = 0.3  # of each range; the model would have noticed a wider one from its slopes
MAX_TRIED = 4096  # distinct actions; among more, no gap is worth the time that it takes to find
ROWS_AT_ONCE = 1024  # bounds the memory of the distances
DIGITS = 9  # of a distance, so that rounding does not break ties


class Unexplored:
    """How far some points lie from those that a ledger's trials have used."""

    def __init__(self, ledger: Ledger, points: Points) -> None:
        self._ledger = ledger
        self._points = points
        self.is_listed = ledger.space.rows is not None

    @property
    def greatest_chance(self) -> float:
        return greatest_chance(self._ledger.space)

    def chance_of_surprise(self, indices: Ints) -> Floats:
        """That a pull at each of these points finds a peak which the model has missed."""
        ledger = self._ledger
        is_any_tried = any(action.trials for action in ledger.actions.values())
        if not len(indices) or not is_any_tried or len(ledger.actions) > MAX_TRIED:
            return np.zeros(len(indices))
        gaps, trials = _nearest_tried(ledger, self._points.take(indices))
        return after_trials(chance_in_gaps(ledger.space, gaps), trials)


def chance_in_gaps(space: Space, gaps: Floats) -> Floats:
    """A pull stands for a share of the space: its arm, or the gap around it.

    The chance is that share for a peak to lie there, times the share again for one so wide.
    """
    return _share(space, _credited(2 * gaps)) ** 2


@compilable
def after_trials(chance: Floats, trials: Floats | Ints) -> Floats:
    """The chance halves with each trial at the point."""
    return chance * np.exp2(-trials)


def gaps_between(space: Space, codes: Floats, others: Floats) -> Floats:
    return distances(space, codes, others).round(DIGITS)


def _credited(widths: Floats) -> Floats:
    """Past the widest peak, a gap counts for less and less. So it is entered from its rim, where ruin shows early."""
    return widths / np.maximum(widths / WIDEST_PEAK, 1.0) ** 2  # type: ignore[no-any-return]


def greatest_chance(space: Space) -> float:
    return float(_share(space, WIDEST_PEAK)) ** 2


def _share(space: Space, widths: Floats | float) -> Floats:
    """Of the space, for a gap of each width under one choice of the categories; at least one arm's.

    Gaps overlap the more, the more inputs there are, so each number after the first counts with half the width.
    """
    counts = [column.categories for column in space.columns.values()]
    numbers = counts.count(0)
    volumes = widths**numbers / 2 ** max(numbers - 1, 0)
    shares = volumes * math.prod(1 / count for count in counts if count)
    return np.maximum(shares, 0.0 if space.rows is None else 1 / len(space.rows))  # type: ignore[no-any-return]


def spread_out(belief: BeliefAt) -> Floats:
    """Random scores that favour points away from those tried."""
    points = belief.together()
    gaps, trials = _nearest_tried(belief.beliefs.estimate.ledger, points)
    is_far = gaps >= np.median(gaps)
    luck = belief.beliefs.rng.random(len(points))
    return luck + np.where(trials > 0, -trials, is_far)


def _nearest_tried(ledger: Ledger, points: Points) -> tuple[Floats, Floats]:
    """Each point's distance from the nearest one tried, and the count of its own trials."""
    actions = [action for action in list(ledger.actions.values())[-MAX_TRIED:] if action.trials]
    tried = ledger.tried()[[action.index for action in actions]]
    gaps = np.empty(len(points))
    trials = np.zeros(len(points))
    for start in range(0, len(points), ROWS_AT_ONCE):
        apart = gaps_between(ledger.space, points.codes[start : start + ROWS_AT_ONCE], tried)
        gaps[start : start + ROWS_AT_ONCE] = apart.min(axis=1, initial=np.inf)
        for row, column in np.argwhere(apart == 0).tolist():
            trials[start + row] += actions[column].trials
    return gaps, trials
