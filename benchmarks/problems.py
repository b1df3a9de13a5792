"""The problems of the regret benchmark. NumPy only, so that the peers' environment can import them too."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Box:
    """A function to maximise on the unit cube, with Gaussian noise."""

    mean: Callable[[np.ndarray], float]
    dimension: int
    noise: float
    best: float

    def pull(self, x: np.ndarray, rng: np.random.Generator) -> float:
        return self.mean(x) + self.noise * rng.standard_normal()


@dataclass(frozen=True)
class Table:
    """Arms from a table. A pull returns one of the arm's measurements."""

    columns: dict[str, list]
    measurements: list[list[float]]

    @property
    def best(self) -> float:
        return max(map(self.mean, range(len(self.measurements))))

    def mean(self, arm: int) -> float:
        return sum(self.measurements[arm]) / len(self.measurements[arm])

    def pull(self, arm: int, rng: np.random.Generator) -> float:
        return self.measurements[arm][rng.integers(len(self.measurements[arm]))]


def branin(x: np.ndarray) -> float:
    a, b = 15 * x[0] - 5, 15 * x[1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


HARTMANN_RATES = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann6(x: np.ndarray) -> float:
    return float(np.array([1, 1.2, 3, 3.2]) @ np.exp(-(HARTMANN_RATES * (x - HARTMANN_CENTRES) ** 2).sum(1)))


def ackley(x: np.ndarray) -> float:
    z = 15 * x - 5
    return float(20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) + np.exp(np.mean(np.cos(2 * np.pi * z))) - 20 - np.e)


def levy(x: np.ndarray) -> float:
    w = 1 + (20 * x - 11) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return -float(np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2))


def styblinski(x: np.ndarray) -> float:
    z = 10 * x - 5
    return -float((z**4 - 16 * z**2 + 5 * z).sum() / 2)


def screen() -> Table:
    """A made-up screen of three text factors and a dose, with interactions and three replicates."""
    rng = np.random.default_rng(7)
    grid = np.indices((8, 6, 4, 5)).reshape(4, -1).T
    effects = [rng.normal(0, s, n) for s, n in [(1.0, 8), (0.7, 6), (0.3, 4)]]
    pairs, doses = rng.normal(0, 0.5, (8, 6)), rng.uniform(0, 4, 8)
    score = sum(e[grid[:, i]] for i, e in enumerate(effects)) + pairs[grid[:, 0], grid[:, 1]]
    means = 100 / (1 + np.exp(1.5 - score + 0.2 * (grid[:, 3] - doses[grid[:, 0]]) ** 2))
    columns = {name: [f"{name}{v}" for v in grid[:, i]] for i, name in enumerate("abc")}
    return Table({**columns, "dose": grid[:, 3].tolist()}, (means[:, None] + rng.normal(0, 3, (len(grid), 3))).tolist())


def read_table(path: Path, reward: str, ignore: tuple[str, ...] = ()) -> Table:
    def value(cell: str) -> float | str:
        try:
            return float(cell)
        except ValueError:
            return cell

    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    names = [name for name in rows[0] if name != reward and name not in ignore]
    arms: dict[tuple, list[float]] = {}
    for row in rows:
        arms.setdefault(tuple(value(row[name]) for name in names), []).append(float(row[reward]))
    return Table({name: [arm[i] for arm in arms] for i, name in enumerate(names)}, list(arms.values()))


def problems(tables: Path | None) -> dict[str, Box | Table]:
    """Every problem by name. The three public tables are included when their folder is given."""
    found: dict[str, Box | Table] = {
        "branin": Box(branin, 2, 1.0, -0.397887),
        "hartmann6": Box(hartmann6, 6, 0.1, 3.32237),
    }
    if tables is not None:
        found["crossed_barrel"] = read_table(tables / "crossed_barrel.csv", "toughness")
        found["direct_arylation"] = read_table(tables / "direct_arylation.csv", "yield", ("entry",))
        found["storm"] = read_table(tables / "storm_wordcount.csv", "throughput", ("latency",))
    return found | {
        "ackley4": Box(ackley, 4, 0.3, 0.0),
        "levy3": Box(levy, 3, 0.5, 0.0),
        "styblinski3": Box(styblinski, 3, 3.0, 117.4985),
        "screen": screen(),
    }
