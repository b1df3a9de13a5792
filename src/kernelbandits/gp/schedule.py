"""When a learned model is fitted again, and from where. It depends on the dataset alone."""

import bisect
import math
from typing import NamedTuple

from kernelbandits.gp.changes import OutlierRuns
from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.fitting.fit import Hyperparameters, Refit
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.encoding import seldom_repeats

# A fit is due each time that the results have grown by a share, so that all together cost a fixed amount per result.
EARLY_GROWTH = 10  # a tenth
SETTLED = 1000  # results, after which the parameters move so slowly that …
LATE_GROWTH = 3  # … a third will do; with more, a reopened study would replay too many results
MOST_RESULTS = 10**15  # more than any study will have


def _refit_counts(early: int, settled: float, late: int) -> list[int]:
    counts = [0]
    while (count := counts[-1]) < MOST_RESULTS:
        counts.append(count + 1 + count // (early if count < settled else late))
    return counts


REFIT_COUNTS = _refit_counts(EARLY_GROWTH, SETTLED, LATE_GROWTH)
DRIFT_REFIT_COUNTS = _refit_counts(EARLY_GROWTH, math.inf, LATE_GROWTH)  # as its parameters never settle
DRIFT_REFIT_STEP = 256  # results between fits, at most, where what was learned goes stale
DRIFT_MEMORY = 16_384  # results; older ones say nothing more about a drifting f, unless contexts make it slow to learn

# Under a `Contextual` kernel the results must grow by half, and then double. A large fit comes into use after a delay,
# in which each round does a step of its work: one for each evaluation, and one for each chunk of its build.
CONTEXT_REFIT_COUNTS = _refit_counts(2, 128, 1)
CONTEXT_USE_COUNTS = [count + (count > 128) * (40 + count // 512) for count in CONTEXT_REFIT_COUNTS]


class Plan(NamedTuple):
    """The fit that should be in use: to the first `results`, from the parameters of the `last` one recorded."""

    results: int
    refit: Refit
    last: Hyperparameters | None


NO_FIT = Plan(0, Refit.REUSE, None)  # for a fixed model


class Schedule:
    """A fit is due at fixed counts of results, and after a surprise. It starts from the last one that was recorded.

    Attributes:
        seldom_repeats: See `encoding.seldom_repeats`. A large fit then comes into use after a delay.
    """

    def __init__(self, model: Model, data: Dataset) -> None:
        self._data = data
        self.seldom_repeats = seldom_repeats(model, data.points.space, data.points.context)
        self._goes_stale = bool(model.drift) and not self.seldom_repeats
        self._counts = self._use_counts = DRIFT_REFIT_COUNTS if model.drift else REFIT_COUNTS
        if self.seldom_repeats:
            self._counts, self._use_counts = CONTEXT_REFIT_COUNTS, CONTEXT_USE_COUNTS
        self._outliers = OutlierRuns()

    def plan(self) -> Plan:
        count, last = self._data.size, self._data.fit
        due = max(self._counts[bisect.bisect_right(self._use_counts, count) - 1], self.last_surprise())
        if self._goes_stale:
            due = max(due, count - count % DRIFT_REFIT_STEP)
        if self.seldom_repeats and self._data.bulk_end > due:  # or the fit might see only half of an imported log
            due = max(due, REFIT_COUNTS[bisect.bisect_right(REFIT_COUNTS, self._data.bulk_end) - 1])
        return Plan(due, Refit.REUSE if last and last.results == due else Refit.SEARCH, last)

    def coming(self, present: Plan) -> Plan | None:
        """The plan that will follow the `present` one, once that is recorded and while the delay runs."""
        count = self._counts[bisect.bisect_right(self._counts, self._data.size) - 1]
        return (
            Plan(count, Refit.SEARCH, present.last)
            if count > present.results and present.refit is Refit.REUSE
            else None
        )

    def last_surprise(self) -> int:
        """The count of results when they last stopped looking like those before, or began to be of a new kind."""
        data = self._data
        if not self.seldom_repeats:  # with a context, a few odd results in a row are nothing new
            self._outliers.read(data.rewards, data.size)
        return max(data.surprise_at, data.new_kind_at, self._outliers.last)

    def next_count(self) -> int:
        """The next of the fixed counts."""
        return self._counts[bisect.bisect_right(self._counts, self._data.size)]


def memory_of(model: Model, window: int | None) -> int | None:
    """How many of the latest results a fit or a build takes in; None for all."""
    return window or (DRIFT_MEMORY if model.drift else None)
