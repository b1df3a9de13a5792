"""The study that a report is about, with what all parts of the report need of it."""

from typing import NamedTuple

import numpy as np

from kernelbandits import Diagnosis
from kernelbandits._caching import cached_property
from kernelbandits._numeric import Floats, Ints
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.plot._scene import Record
from kernelbandits.plot.report.notation import Band, Notation
from kernelbandits.spaces import Value
from kernelbandits.spaces.expressions.syntax import Name
from kernelbandits.study.bandit import Bandit
from kernelbandits.study.trial_arrays import TrialArrays

DELTA = 0.05


class Tally(NamedTuple):
    """Distinct rows of `codes` in the order first tried, each with the number of its `results` and of their `pulls`."""

    codes: Floats
    results: Ints
    pulls: Ints


class Subject:
    """Each part is worked out once, when it is first read. A `diagnosis` that is at hand may be given.

    `objective_metric` is the metric that the objective is, if it is nothing more.
    """

    def __init__(self, bandit: Bandit, reward: str, diagnosis: Diagnosis | None = None) -> None:
        self.bandit = bandit
        self.overview = bandit.overview()
        self.setup = self.overview.setup
        self.space = self.overview.space
        self.schema = Schema(bandit)
        self.notation = Notation(self.schema, reward)
        self.trials = TrialArrays.of(self.overview)
        self.goal = self.trials.goal
        self.drifts = self.setup.forgets or self.overview.drifts
        objective = self.goal.objectives[0]
        self.objective_metric = objective.metrics[0] if isinstance(objective.tree, Name) else None
        self._diagnosis = diagnosis

    @property
    def diagnosis(self) -> Diagnosis:
        self._diagnosis = self._diagnosis or self.bandit.diagnose(delta=DELTA)
        return self._diagnosis

    @cached_property
    def typical_context(self) -> dict[str, Value] | None:
        """The one that the figures are for, unless another is given."""
        return Record(self.bandit).typical_context() if self.setup.context else None

    def has_results(self, metric: str) -> bool:
        return not np.isnan(self.trials.told[metric].values).all()

    def band(self, metric: str | None, mean: float, lower: float, upper: float) -> Band:
        """Of a metric, or with None of the objective."""
        least, most = self._measured.get(metric or self.objective_metric or "", (np.inf, -np.inf))
        return Band(mean, lower, upper, least <= mean <= most)

    @cached_property
    def _measured(self) -> dict[str, tuple[float, float]]:
        """The range of each metric's results that are not bounds."""
        exact = {
            name: told.values[(told.sides == 0) & ~np.isnan(told.values)] for name, told in self.trials.told.items()
        }
        return {name: (float(each.min()), float(each.max())) for name, each in exact.items() if len(each)}

    @property
    def has_bounds(self) -> bool:
        return any(told.sides.any() for told in self.trials.told.values())

    @cached_property
    def with_results(self) -> Ints:
        """The ids of the trials that have a result for the first metric of the objective."""
        return np.flatnonzero(~np.isnan(self.trials.told[self.goal.primary_metric].values))

    @cached_property
    def pulls(self) -> Ints:
        """Behind each of those results."""
        return self.trials.told[self.goal.primary_metric].pulls[self.with_results]

    @cached_property
    def tried(self) -> Tally:
        """The choices that have results, in whatever context."""
        return self.tally(self.trials.codes[self.with_results, : len(self.space.columns)])

    def counts_at(self, codes: Floats) -> tuple[int, int]:
        """The results of one choice, and their pulls."""
        row = self._rows_tried.get(codes.tobytes())
        return (0, 0) if row is None else (int(self.tried.results[row]), int(self.tried.pulls[row]))

    @cached_property
    def _rows_tried(self) -> dict[bytes, int]:
        return {codes.tobytes(): row for row, codes in enumerate(self.tried.codes)}

    def tally(self, codes: Floats) -> Tally:
        """Of some codes that have a row for each result."""
        distinct, first, which = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        order = np.argsort(first)
        results, pulls = (np.bincount(which, weights, len(distinct))[order] for weights in (None, self.pulls))
        return Tally(distinct[order], results, pulls)
