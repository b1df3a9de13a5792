"""The result of a comparison."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from kernelbandits._checks import flag, hint, probability, shown
from kernelbandits._numeric import Floats, Ints
from kernelbandits.simulation.averages import half_width, mean_and_error
from kernelbandits.simulation.folders import check_free, staged, write_settings
from kernelbandits.simulation.rows import Rows, as_text
from kernelbandits.spaces.frames import to_frame

if TYPE_CHECKING:  # Matplotlib is slow to import, and the workers never draw
    from matplotlib.figure import Figure

COLUMNS = {
    "summary": ("environment", "policy", "regret", "standard_error", "simple_regret", "named_best"),
    "differences": ("environment", "policy", "baseline", "difference", "lower", "upper"),
    "runs": ("environment", "policy", "trial", "regret", "simple_regret", "named_best"),
    "curves": ("environment", "policy", "round", "regret", "standard_error"),
    "simple_curves": ("environment", "policy", "round", "simple_regret", "standard_error"),
}
UNDER_CONSTRAINTS = {  # more columns
    "summary": ("violations", "named_feasible"),
    "runs": ("violations", "named_feasible"),
    "curves": ("violations", "violations_standard_error"),
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """The regret of several policies in several environments.

    Attributes:
        rounds: The rounds at which the curves were kept: at most 200, the last one among them.
        curves: For each `(environment, policy)`, an array of trials × `rounds`. Its last column is the final regret.
        settings: The sizes, the seed, and each environment and policy in words.
        simple_regret: Under the same keys, each trial's `Run.simple_regret`.
        named_best: Likewise 1 where a best point was named and 0 where not; NaN on a box too large to list.
        checkpoints: The rounds after which simple regret was measured.
        simple_curves: Under the same keys, an array of trials × `checkpoints`: each trial's `Run.simple_curve`.
        violations: As `curves`, the count of rounds so far that broke a constraint. It is empty without constraints.
        named_feasible: 1 for each trial whose last recommendation met them, and otherwise 0. It is empty likewise.
    """

    rounds: Ints
    curves: dict[tuple[str, str], Floats]
    settings: dict[str, Any]
    simple_regret: dict[tuple[str, str], Floats] = field(default_factory=dict)
    named_best: dict[tuple[str, str], Floats] = field(default_factory=dict)
    checkpoints: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    simple_curves: dict[tuple[str, str], Floats] = field(default_factory=dict)
    violations: dict[tuple[str, str], Floats] = field(default_factory=dict)
    named_feasible: dict[tuple[str, str], Floats] = field(default_factory=dict)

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
        Under constraints there are also the count of `violations`, and the share that `named_feasible`.
        """
        rows = []
        for key, curves in self.curves.items():
            figures = *mean_and_error(curves[:, -1]), *self._endings(key).mean(axis=0)
            rows.append((*key, *map(float, figures)))
        return self._named("summary", rows)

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
                half = half_width(error, len(curves), level)
                rows.append((environment, policy, baseline, float(mean), float(mean - half), float(mean + half)))
        return self._named("differences", rows)

    def to_frame(
        self,
        library: Literal["pandas", "polars"] = "pandas",
        *,
        table: Literal["summary", "differences", "runs", "curves", "simple_curves"] = "summary",
        baseline: str | None = None,
    ) -> Any:
        """A data frame of the `summary`, the `differences` from `baseline`, every run's regret or the mean curves."""
        rows = rows_of(self, table, baseline)
        return to_frame({name: [row[name] for row in rows] for name in self._columns(table)}, library)

    def plot(self, show: str | Sequence[str] | None = None) -> "Figure":
        """A new pyplot figure of each policy's mean curves, with bands of one standard error.

        Args:
            show: One or more of `"regret"`, `"simple_regret"` and, under constraints, `"violations"`; by default all.
        """
        import matplotlib.pyplot as plt

        return self._draw(show, new_figure=plt.figure)

    def save(self, folder: str | os.PathLike[str], *, baseline: str | None = None, overwrite: bool = False) -> None:
        """Write the tables as CSV, the plot as PNG and SVG, and the settings as JSON, as `kernelbandits compare` does.

        Args:
            folder: It is created if need be.
            baseline: The policy that the `differences` are taken from.
            overwrite: Whether to replace files that have the names of results.

        Raises:
            FileExistsError: If there is such a file, and not `overwrite`. Nothing is written.
        """
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"folder must be a path, got {shown.repr(folder)}")
        check_free(Path(folder), flag("overwrite", overwrite))
        with staged(Path(folder)) as staging:
            self._write(staging, baseline, {})

    def _write(self, out: Path, baseline: str | None, settings: Mapping[str, Any]) -> None:
        from kernelbandits.io.tables import write_table
        from kernelbandits.simulation.figure import save_figure

        for table in COLUMNS:
            rows = [list(row.values()) for row in rows_of(self, table, baseline)]
            write_table(out / f"{table}.csv", self._columns(table), rows)
        write_settings(out, {**self.settings, **settings})
        save_figure(self._draw(None), out / "regret")

    def _draw(self, show: str | Sequence[str] | None, **options: Any) -> "Figure":
        from kernelbandits.simulation.figure import Measure, draw_curves

        measures = {
            "regret": Measure("Cumulative regret", self.rounds, self.curves),
            "simple_regret": Measure("Simple regret", self.checkpoints, self.simple_curves, is_sum=False),
            "violations": Measure("Cumulative violations", self.rounds, self.violations),
        }
        known = [name for name, measure in measures.items() if measure.curves]
        names = known if show is None else list(show) if isinstance(show, list | tuple) and show else [show]
        for name in names:
            if name not in known:
                raise ValueError(f"this comparison has no curves of {shown.repr(name)}; {hint(name, known)}")
        return draw_curves(self.environments, self.policies, [measures[str(name)] for name in names], **options)

    def _columns(self, table: str) -> tuple[str, ...]:
        return COLUMNS[table] + (UNDER_CONSTRAINTS.get(table, ()) if self.violations else ())

    def _named(self, table: str, rows: list[Any]) -> Rows:
        return [dict(zip(self._columns(table), row, strict=True)) for row in rows]

    def _endings(self, key: tuple[str, str]) -> Floats:
        """A row for each trial: its simple regret, whether it named a best point, and its figures for constraints."""
        unknown = np.full(len(self.curves[key]), np.nan)
        broken = [self.violations[key][:, -1], self.named_feasible[key]] if self.violations else []
        return np.column_stack([self.simple_regret.get(key, unknown), self.named_best.get(key, unknown), *broken])

    def __repr__(self) -> str:
        trials = len(next(iter(self.curves.values())))
        return f"Comparison: regret after {self.rounds[-1]:,} rounds, mean of {trials:,}\n{as_text(self.summary())}"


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
        elif table == "curves":
            broken = mean_and_error(comparison.violations[key]) if comparison.violations else ()
            rows += _by_round(key, comparison.rounds, *mean_and_error(curves), *broken)
        elif comparison.simple_curves:
            rows += _by_round(key, comparison.checkpoints, *mean_and_error(comparison.simple_curves[key]))
    return comparison._named(table, rows)


def _by_round(key: tuple[str, str], *columns: Any) -> list[tuple[Any, ...]]:
    return [(*key, *cells) for cells in zip(*(column.tolist() for column in columns), strict=True)]
