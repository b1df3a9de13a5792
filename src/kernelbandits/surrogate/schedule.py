"""When a learned model is fitted again, and how thoroughly. It depends on the ledger alone."""

import bisect
import math
from typing import NamedTuple

from kernelbandits.fitting.fit import Parameters, Refit
from kernelbandits.ledger.results import Results
from kernelbandits.model import Model

# A fit is due each time that the results have grown by a share, so that all together cost a fixed amount per result.
EARLY_GROWTH = 10  # a tenth
SETTLED = 1000  # results, after which the parameters move so slowly that …
LATE_GROWTH = 3  # … a third will do; with more, a reopened study would replay too many results
MOST_RESULTS = 10**15  # more than any study will have


def _refit_counts(settled: float) -> list[int]:
    counts = [0]
    while (count := counts[-1]) < MOST_RESULTS:
        counts.append(count + 1 + count // (EARLY_GROWTH if count < settled else LATE_GROWTH))
    return counts


REFIT_COUNTS = _refit_counts(SETTLED)
DRIFT_REFIT_COUNTS = _refit_counts(math.inf)  # as its parameters never settle
DRIFT_REFIT_STEP = 256  # results between fits, at most, where what was learned goes stale
DRIFT_MEMORY = 16_384  # results; older ones say nothing more about a drifting f


class Plan(NamedTuple):
    """The fit that should be in use: to the first `results`, from the parameters of the `last` one recorded."""

    results: int
    refit: Refit
    last: Parameters | None


NO_FIT = Plan(0, Refit.REUSE, None)  # for a stated model


def schedule(model: Model, results: Results) -> Plan:
    """A fit is due at fixed counts, and after a surprise or a new kind of result. It starts from the last one."""
    count = results.count
    counts = DRIFT_REFIT_COUNTS if model.drift else REFIT_COUNTS
    due = max(counts[bisect.bisect_right(counts, count) - 1], results.surprise, results.new_kind)
    if model.drift:
        due = max(due, count - count % DRIFT_REFIT_STEP)
    fit = results.fit
    if fit is None:
        return Plan(due, Refit.SEARCH, None)
    return Plan(due, Refit.REUSE if fit.results == due else Refit.SEARCH, Parameters(fit.family, fit.parameters))


def next_refit(count: int) -> int:
    """The first of the fixed counts after this one."""
    return REFIT_COUNTS[bisect.bisect_right(REFIT_COUNTS, count)]


def memory_of(model: Model, window: int | None) -> int | None:
    """How many of the latest results a fit or a build takes in; None for all."""
    return window or (DRIFT_MEMORY if model.drift else None)
