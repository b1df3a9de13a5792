"""The result of a comparison."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from kernelbandits._checks import hint, probability
from kernelbandits._numeric import Floats, Ints
from kernelbandits.simulation.rows import Rows, as_text
from kernelbandits.spaces.frames import to_frame

COLUMNS = {
    "summary": ("environment", "policy", "regret", "standard_error", "simple_regret", "named_best"),
    "differences": ("environment", "policy", "baseline", "difference", "lower", "upper"),
    "runs": ("environment", "policy", "trial", "regret", "simple_regret", "named_best"),
    "curves": ("environment", "policy", "round", "regret", "standard_error"),
}


def mean_and_error(values: Floats) -> tuple[Any, Any]:
    """The mean over trials, the first axis, and its standard error, which is NaN for one trial."""
    mean = values.mean(axis=0)
    return mean, values.std(axis=0, ddof=1) / math.sqrt(len(values)) if len(values) > 1 else mean * math.nan


def _half_width(error: Any, trials: int, level: float) -> Any:
    """Half of Student's interval for a mean."""
    from scipy.special import stdtrit

    return error * stdtrit(trials - 1, (1 + level) / 2) if trials > 1 else error


@dataclass(frozen=True, eq=False)
class Comparison:
    """The regret of several policies in several environments.

    Attributes:
        rounds: The rounds at which the curves were kept: at most 200, the last one among them.
        curves: For each `(environment, policy)`, an array of trials × `rounds`. Its last column is the final regret.
        settings: The sizes, the seed, and each environment and policy in words.
        simple_regret: Under the same keys, each trial's `Run.simple_regret`.
        named_best: Likewise 1 where a best point was named and 0 where not; NaN on a box too large to list.
    """

    rounds: Ints
    curves: dict[tuple[str, str], Floats]
    settings: dict[str, Any]
    simple_regret: dict[tuple[str, str], Floats] = field(default_factory=dict)
    named_best: dict[tuple[str, str], Floats] = field(default_factory=dict)

    @property
    def environments(self) -> list[str]:
        """The environments' names."""
        return list(dict.fromkeys(environment for environment, _ in self.curves))

    @property
    def policies(self) -> list[str]:
        """The policies' names."""
        return list(dict.fromkeys(policy for _, policy in self.curves))

    def summary(self) -> Rows:
        """A row per environment and policy, of means over the trials.

        They are the final `regret` with its `standard_error`, the `simple_regret`, and the share that `named_best`.
        """
        rows = []
        for key, curves in self.curves.items():
            figures = *mean_and_error(curves[:, -1]), *self._endings(key).mean(axis=0)
            rows.append((*key, *map(float, figures)))
        return _named("summary", rows)

    def differences(self, baseline: str | None = None, *, level: float = 0.95) -> Rows:
        """Each policy's final regret less the baseline's, paired by trial. A negative `difference` favours the policy.

        Args:
            baseline: A policy's name; by default the first.
            level: The coverage of each Student interval, `lower` to `upper`, taken singly.
        """
        baseline, level = self.policies[0] if baseline is None else baseline, probability("level", level)
        if baseline not in self.policies:
            raise ValueError(f"baseline {baseline!r} is not among the policies; {hint(baseline, self.policies)}")
        rows = []
        for (environment, policy), curves in self.curves.items():
            if policy != baseline:
                mean, error = mean_and_error(curves[:, -1] - self.curves[environment, baseline][:, -1])
                half = _half_width(error, len(curves), level)
                rows.append((environment, policy, baseline, float(mean), float(mean - half), float(mean + half)))
        return _named("differences", rows)

    def to_frame(
        self,
        library: Literal["pandas", "polars"] = "pandas",
        *,
        table: Literal["summary", "differences", "runs", "curves"] = "summary",
        baseline: str | None = None,
    ) -> Any:
        """A data frame of the `summary`, the `differences` from `baseline`, every run's regret or the mean curves."""
        rows = rows_of(self, table, baseline)
        return to_frame({name: [row[name] for row in rows] for name in COLUMNS[table]}, library)

    def _endings(self, key: tuple[str, str]) -> Floats:
        """A row for each trial: its simple regret, and whether it named a best point."""
        unknown = np.full(len(self.curves[key]), np.nan)
        return np.column_stack([self.simple_regret.get(key, unknown), self.named_best.get(key, unknown)])

    def __repr__(self) -> str:
        trials = len(next(iter(self.curves.values())))
        return f"Comparison: regret after {self.rounds[-1]:,} rounds, mean of {trials:,}\n{as_text(self.summary())}"


def _named(table: str, rows: list[Any]) -> Rows:
    return [dict(zip(COLUMNS[table], row, strict=True)) for row in rows]


def rows_of(comparison: Comparison, table: str, baseline: str | None = None) -> Rows:
    """One of the tables that `COLUMNS` names."""
    if table not in COLUMNS:
        raise ValueError(f"there is no table {table!r}; {hint(table, COLUMNS)}")
    if table in ("summary", "differences"):
        return comparison.summary() if table == "summary" else comparison.differences(baseline)
    rows: list[tuple[Any, ...]] = []
    for key, curves in comparison.curves.items():
        if table == "runs":
            figures = np.column_stack([curves[:, -1], comparison._endings(key)])
            rows += [(*key, trial, *cells) for trial, cells in enumerate(figures.tolist())]
        else:
            columns = [column.tolist() for column in (comparison.rounds, *mean_and_error(curves))]
            rows += [(*key, *cells) for cells in zip(*columns, strict=True)]
    return _named(table, rows)
