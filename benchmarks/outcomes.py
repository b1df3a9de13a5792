"""Problems with two outcomes, of which more is better, and how a run on them is judged."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from problems import read_table

ROUNDS = 100
NOISE = 0.05  # of each outcome's interquartile range
ALLOWED = 0.25  # the share of the points that are within the limit
SAMPLE = 200_000  # points that stand for a box
TASKS = ("limit", "front")
RECORDED = Path(__file__).parent / "results" / "two-outcomes"

Point = int | np.ndarray


@dataclass(frozen=True)
class Problem:
    """A table has `columns`; a box is the unit cube, on which `function` gives both outcomes."""

    means: np.ndarray
    columns: dict[str, list] | None = None
    function: Callable[[np.ndarray], np.ndarray] | None = None
    dimension: int = 0

    def mean(self, point: Point) -> np.ndarray:
        return self.function(point) if self.function else self.means[point]

    def pull(self, point: Point, rng: np.random.Generator) -> np.ndarray:
        return self.mean(point) + self._noise * rng.standard_normal(2)

    @cached_property
    def _noise(self) -> np.ndarray:
        return NOISE * np.subtract(*np.quantile(self.means, [0.75, 0.25], axis=0))

    @cached_property
    def least(self) -> float:
        """That the second outcome is allowed to be."""
        return float(np.quantile(self.means[:, 1], 1 - ALLOWED))

    def judged(self, task: str, points: Sequence[Point]) -> float:
        """The regret under the limit, in rounds of uniform play; or the share of the hypervolume that is missed."""
        played = np.array([self.mean(point) for point in points])
        if task == "front":
            return 1 - self._volume(played) / self._volume(self.means)
        everywhere = self._earned(self.means)
        return float((everywhere.max() - self._earned(played)).sum() / (everywhere.max() - everywhere.mean()))

    def _earned(self, means: np.ndarray) -> np.ndarray:
        return np.where(means[:, 1] >= self.least, means[:, 0], self.means[:, 0].min())

    def _volume(self, means: np.ndarray) -> float:
        above = np.maximum(means - np.median(self.means, axis=0), 0.0)
        widths, heights = above[np.argsort(-above[:, 0])].T
        return float(widths @ np.diff(np.maximum.accumulate(heights), prepend=0.0))


def service(x: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """Throughput, and less a latency that spans decades as the load nears a capacity that the other inputs set."""
    capacity = 0.3 + np.exp(-3 * ((x[..., 1:] - knee) ** 2).sum(axis=-1))
    load = x[..., 0] / capacity
    return np.stack([capacity * np.tanh(load), -np.exp(3 * load) / capacity], axis=-1)


def two_hills(x: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """Each outcome has its own."""
    return np.exp(-((x[..., None, :] - tops) ** 2).sum(axis=-1) / 0.3)


def _box(shape: Callable, dimension: int, places: tuple[int, ...], seed: int) -> Problem:
    rng = np.random.default_rng([seed, 1])
    where = rng.uniform(0.1, 0.9, places)
    sample = rng.random((SAMPLE, dimension))
    return Problem(shape(sample, where), function=lambda x: shape(x, where), dimension=dimension)


def _table(path: Path, more: str, less: str, ignore: tuple[str, ...], seed: int) -> Problem:
    first, second = read_table(path, more, (less, *ignore)), read_table(path, less, (more, *ignore), -1)
    return Problem(np.column_stack([first.means, second.means]), first.columns)


# For each public table: the outcome to raise, the one to lower, and the columns that are no inputs.
TABLES = {
    "lnp3": ("encap_efficiency", "particle_diameter", ("drug_loading",)),
    "storm_6d": ("Throughput+", "Latency-", ()),
    "arylation_yield_cost": ("yield", "cost", ("new_index",)),
    "storm_3d": ("Throughput+", "Latency-", ()),
}
SET_ASIDE = ("storm_3d", "two_hills")
"""The problems on which nothing was tuned."""


def problems(tables: Path | None) -> dict[str, Callable[[int], Problem]]:
    files = {path.stem: path for path in tables.rglob("*.csv")} if tables else {}
    found = {name: partial(_table, files[name], *how) for name, how in TABLES.items() if name in files}
    return found | {"service": partial(_box, service, 3, (2,)), "two_hills": partial(_box, two_hills, 4, (2, 4))}


def recorded(player: str) -> dict[tuple[str, str, int], float]:
    """A peer's figure for each task, problem and seed."""
    path = RECORDED / f"{player}.csv"
    rows = csv.reader(path.read_text(encoding="utf-8").splitlines()) if path.exists() else ()
    return {(task, name, int(seed)): float(figure) for task, name, seed, figure in rows}
