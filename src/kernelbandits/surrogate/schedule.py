"""When a learned model is fitted again, and how thoroughly. It depends on the ledger alone."""

import bisect
from itertools import accumulate
from typing import NamedTuple

from kernelbandits.fitting.fit import Parameters, Refit
from kernelbandits.ledger.results import Results
from kernelbandits.model import Model

# Each time the results have grown by a tenth, so that all the fits together cost a fixed amount per result.
REFIT_COUNTS = list(accumulate(range(260), lambda count, _: count + 1 + count // 10, initial=0))
DRIFT_REFIT_STEP = 256  # results between fits, at most, where what was learned goes stale
DRIFT_MEMORY = 16_384  # results; older ones say nothing more about a drifting f


class Plan(NamedTuple):
    """The fit that should be in use: to the first `results`, from the parameters of the `last` one recorded."""

    results: int
    refit: Refit
    last: Parameters | None


NO_FIT = Plan(0, Refit.REUSE, None)  # for a stated model


def schedule(model: Model, results: Results) -> Plan:
    """A fit is due at fixed counts, after a surprise or a new kind of result.

    It starts afresh each time the results have doubled.
    """
    count = results.count
    due = max(REFIT_COUNTS[bisect.bisect_right(REFIT_COUNTS, count) - 1], results.surprise, results.new_kind)
    if model.drift:
        due = max(due, count - count % DRIFT_REFIT_STEP)
    fit = results.fit
    if fit is None:
        return Plan(due, Refit.RESTART, None)
    if fit.results == due:
        refit = Refit.REUSE
    elif fit.results.bit_length() == due.bit_length():
        refit = Refit.WARM
    else:
        refit = Refit.RESTART
    return Plan(due, refit, Parameters(fit.family, fit.parameters))


def memory_of(model: Model, window: int | None) -> int | None:
    """How many of the latest results a fit or a build takes in; None for all."""
    return window or (DRIFT_MEMORY if model.drift else None)
