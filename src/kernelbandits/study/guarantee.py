"""The verdict on a study's bounds: by the theorem's coverage, by the posterior, and by tests of the fixed model."""

import math
from collections.abc import Sequence

import numpy as np

from kernelbandits._checks import warn
from kernelbandits._numeric import Floats
from kernelbandits._phrases import first_given, joined
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.posterior.pooling import Groups, pool
from kernelbandits.gp.posterior.ridge import Ridge
from kernelbandits.inference.bounds import Coverage
from kernelbandits.inference.mixture import ridge_of
from kernelbandits.study import coverage
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.setup import Setup
from kernelbandits.theory.widths import noise_energy_bound

FALSE_ALARM = 1e-3  # the chance that a true model is ever called refuted, split between the two kinds of test
TESTED_FACTORS = 10 ** np.arange(-3, 13, 0.5)  # of λ: regularisers from all but interpolating to all but ignoring
NORM_SLACK = 1.001  # for rounding, as B is often the norm itself
SCATTER_ROUNDING = 1e-24  # for each result, as a share of the largest mean
FIRST_TEST = 16  # results; after that the model is tested each time they have doubled


class AssumptionWarning(UserWarning):
    """The results refute the given kernel, norm bound or noise, so guarantees are withdrawn."""


class Guarantee:
    """Gives verdicts on a metric in one revision of a study. `refuted` is the reason, once a test has failed."""

    def __init__(self, setup: Setup, ledger: Ledger, metric: str, is_hindsight: bool) -> None:
        self.refuted: str | None = None
        self._about = f"for {metric}, " if len(setup.models) > 1 else ""
        self._uncovered = coverage.uncovered(setup, ledger, metric, is_hindsight)
        self._tested: tuple[Estimate, int, Coverage] | None = None
        self._ledger = ledger
        self.postpone(ledger.dataset(metric).size)

    def postpone(self, told: int) -> None:
        """Set `due`, the count of results at which to test even if nobody reads the bandit."""
        self.due = math.inf if self._uncovered else max(FIRST_TEST, 1 << told.bit_length())

    def verdict(self, estimates: Sequence[Estimate]) -> Coverage:
        """On the model's own estimate, or on several of which one is right. They are refuted only if all are."""
        estimate = estimates[0]
        self.refuted = self.refuted or self._ledger.refuted
        approximation = first_given(*(each.posterior.approximation for each in estimates))
        uncovered = self._uncovered or coverage.unsuited(estimate.data)
        if reason := joined(uncovered, self.refuted, estimate.fitted.caveat, approximation):
            return Coverage(reason)
        if self._tested is None or self._tested[:2] != (estimate, estimate.done):
            verdict = _test(estimate)
            if verdict.reason and not all(_test(other).reason for other in estimates[1:]):
                verdict = Coverage(None)
            self._tested = estimate, estimate.done, verdict
            self.refuted = verdict.reason and self._about + verdict.reason
            if self.refuted:
                warn(f"{self.refuted}; bounds are no longer guaranteed", AssumptionWarning)
        return self._tested[2]._replace(lapse=coverage.lapse(self._ledger))


def _test(estimate: Estimate) -> Coverage:
    """Hold the fixed model against the results."""
    count = estimate.done
    if not count:
        return Coverage(None)
    fitted = estimate.fitted
    B, R = fitted.norm_bound, fitted.likelihood.noise
    regularizer = fitted.likelihood.regularizer
    groups = pool(estimate.data.series(count))
    energy = noise_energy_bound(R, count, FALSE_ALARM / 2)
    if not groups.scatter.sum() <= energy + SCATTER_ROUNDING * count * np.abs(groups.mean).max():
        return Coverage(
            f"the results refute the given noise={R:g}: repeats of a point scatter by about {_sd(groups):.3g}"
        )

    ridge, bands = ridge_of(estimate, groups)
    tested = ridge.resolved(regularizer * TESTED_FACTORS)
    if not _fits_within_noise(ridge, tested, NORM_SLACK * B, energy) or (
        bands and (bands.squared_widths(tested, FALSE_ALARM / 2, NORM_SLACK) < 0).any()
    ):
        return Coverage(
            f"the results refute the given model: no function of norm_bound={B:g} under this kernel, "
            f"with noise={R:g}, explains them"
        )
    return Coverage(None, bands)


def _sd(groups: Groups) -> float:
    """The standard deviation among the repeats of a point."""
    return float(np.sqrt(groups.scatter.sum() / (groups.size - 1).sum()))


def _fits_within_noise(ridge: Ridge, regularizers: Floats, B: float, energy: float) -> bool:
    """No function of norm B or less leaves squared residuals under q(a) − aB², whatever a is."""
    return bool((ridge.misfit(regularizers) - regularizers * B * B <= energy).all())
