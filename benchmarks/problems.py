"""The problems of the regret benchmarks. NumPy only, so that the peers' environment can import them too.

More is better in all of them. A problem is made from a seed, which places the optimum of those that have no fixed one.
"""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

Noise = Callable[[float, np.random.Generator], float]
"""Turns a mean into a reward."""

UNIFORM_SAMPLES = 20_000  # for the mean over a box, to about 1%
TABLE_NOISE = 0.15  # of the deviation of a table's means
TIMING_NOISE = 0.05  # of the logarithm of a time


def added(deviation: float) -> Noise:
    return lambda mean, rng: mean + deviation * rng.standard_normal()


def multiplied(mean: float, rng: np.random.Generator) -> float:
    return mean * np.exp(TIMING_NOISE * rng.standard_normal())


def tossed(mean: float, rng: np.random.Generator) -> float:
    return float(rng.random() < mean)


@dataclass(frozen=True)
class Box:
    """A function on the unit cube. `mean` takes one point, or an array with a point in each row.

    With `levels`, the first input is a category, whose values stand for equal parts of its range.
    """

    mean: Callable[[np.ndarray], float]
    dimension: int
    noise: Noise
    best: float
    levels: int = 0

    def pull(self, x: np.ndarray, rng: np.random.Generator) -> float:
        return float(self.noise(self.mean(x), rng))

    @cached_property
    def uniform_regret(self) -> float:
        """What a round of uniform play loses."""
        return self.best - np.mean(self.mean(np.random.default_rng(0).random((UNIFORM_SAMPLES, self.dimension))))


@dataclass(frozen=True)
class Table:
    """Arms from a table. A pull adds `noise` to the arm's mean or, with none, returns one of its measurements."""

    columns: dict[str, list]
    measurements: list[list[float]]
    noise: Noise | None = None

    @cached_property
    def means(self) -> np.ndarray:
        return np.array([np.mean(own) for own in self.measurements])

    @property
    def best(self) -> float:
        return self.means.max()

    @property
    def uniform_regret(self) -> float:
        return self.best - self.means.mean()

    def mean(self, arm: int) -> float:
        return self.means[arm]

    def pull(self, arm: int, rng: np.random.Generator) -> float:
        if self.noise:
            return float(self.noise(self.means[arm], rng))
        return self.measurements[arm][rng.integers(len(self.measurements[arm]))]


Problem = Box | Table

# Classical functions, whose optima are fixed.


def branin(x: np.ndarray) -> float:
    a = 15 * x[..., 0] - 5
    valley = 15 * x[..., 1] - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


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
    return np.exp(-(HARTMANN_RATES * (x[..., None, :] - HARTMANN_CENTRES) ** 2).sum(-1)) @ np.array([1, 1.2, 3, 3.2])


def ackley(x: np.ndarray) -> float:
    z = 15 * x - 5
    return 20 * np.exp(-0.2 * np.sqrt((z**2).mean(-1))) + np.exp(np.cos(2 * np.pi * z).mean(-1)) - 20 - np.e


def levy(x: np.ndarray) -> float:
    w = 1 + (20 * x - 11) / 4
    first, inner, last = w[..., 0], w[..., :-1], w[..., -1]
    middle = ((inner - 1) ** 2 * (1 + 10 * np.sin(np.pi * inner + 1) ** 2)).sum(-1)
    return -(np.sin(np.pi * first) ** 2 + middle + (last - 1) ** 2 * (1 + np.sin(2 * np.pi * last) ** 2))


def styblinski(x: np.ndarray) -> float:
    z = 10 * x - 5
    return -(z**4 - 16 * z**2 + 5 * z).sum(-1) / 2


# Functions of z, the offset from an optimum that may lie anywhere.


def bump(z: np.ndarray) -> float:
    return np.exp(-(z**2).sum(-1) / 0.08)


def ripples(z: np.ndarray) -> float:
    z = z[..., :4]
    return -(8 * z**2 + 0.3 * (1 - np.cos(6 * np.pi * z))).sum(-1)


def cliff(z: np.ndarray) -> float:
    return -np.where(z > 0, 1 - np.exp(-25 * np.abs(z)), -z).sum(-1)


def latency(z: np.ndarray) -> float:
    """It spans three decades."""
    return -np.exp(6 * np.sqrt(0.01 + (z**2).sum(-1)))


def ridge(z: np.ndarray) -> float:
    """Narrow, and along the diagonal, so that no input has an effect by itself."""
    along = z.mean(-1, keepdims=True)
    return 1 / (1 + 12 * ((z - along) ** 2).sum(-1) + 4 * along[..., 0] ** 2)


def placed(shape: Callable[[np.ndarray], float], dimension: int, noise: Noise, seed: int) -> Box:
    optimum = np.random.default_rng([seed, dimension]).uniform(0.03, 0.97, dimension)
    return Box(lambda x: shape(x - optimum), dimension, noise, shape(np.zeros(dimension)))


# Tables.


@cache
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


def prices(seed: int) -> Table:
    """The revenue from 50 visitors at each of 40 prices, which is mostly noise."""
    price = np.linspace(5, 50, 40)
    revenue = price / (1 + np.exp((price - np.random.default_rng(seed).uniform(10, 45)) / 6)) * 0.3
    return Table({"price": price.tolist()}, revenue[:, None].tolist(), added(0.4 * revenue.max()))


def coins(seed: int) -> Table:
    """Ten arms that have nothing in common, and pay 0 or 1."""
    chances = np.random.default_rng([seed, 10]).uniform(0.1, 0.4, 10)
    return Table({"coin": list("abcdefghij")}, chances[:, None].tolist(), tossed)


def _cell(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@cache
def read_table(path: Path, reward: str, ignore: tuple[str, ...] = (), sign: int = 1, noise: str = "measured") -> Table:
    """Each distinct row of inputs is an arm. `noise` is "measured", "added" or "multiplied"."""
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    names = [name for name in rows[0] if name != reward and name not in ignore]
    arms: dict[tuple, list[float]] = {}
    for row in rows:
        arms.setdefault(tuple(_cell(row[name]) for name in names), []).append(sign * float(row[reward]))
    columns = {name: [arm[i] for arm in arms] for i, name in enumerate(names)}
    deviation = TABLE_NOISE * np.std([np.mean(own) for own in arms.values()])
    noises = {"measured": None, "added": added(deviation), "multiplied": multiplied}
    return Table(columns, list(arms.values()), noises[noise])


# For each public table: its file's stem, its reward, the other outcomes, the reward's sign, and the noise.
TABLES = {
    "crossed_barrel": ("crossed_barrel", "toughness", (), 1, "measured"),
    "direct_arylation": ("direct_arylation", "yield", ("entry",), 1, "measured"),
    "storm": ("storm_wordcount", "throughput", ("latency",), 1, "measured"),
    "buchwald_a": ("buchwald_a", "yield", (), 1, "added"),
    "buchwald_b": ("buchwald_b", "yield", (), 1, "added"),
    "fullerenes": ("fullerenes", "product", (), 1, "added"),
    "hplc": ("hplc", "peak_area", (), 1, "added"),
    "oer_plate_3496": ("oer_plate_3496", "overpotential", (), -1, "added"),
    "perovskites": ("perovskites", "hse_gap", (), -1, "added"),
    "colors_bob": ("colors_bob", "difference_to_green", (), -1, "added"),
    "lnp3": ("lnp3", "encap_efficiency", ("drug_loading", "particle_diameter"), 1, "added"),
    "storm_6d": ("storm_6d", "Latency-", ("Throughput+",), -1, "multiplied"),
    "storm_3d": ("storm_3d", "Latency-", ("Throughput+",), -1, "multiplied"),
    "x264": ("x264", "Performance-", (), -1, "multiplied"),
    "berkeley_db": ("berkeley_db", "PERF-", (), -1, "multiplied"),
    "hsqldb": ("hsqldb", "Performance-", (), -1, "multiplied"),
    "redis": ("redis", "PERF-", (), -1, "multiplied"),
}

MADE_UP: dict[str, Callable[[int], Problem]] = {
    "branin": lambda seed: Box(branin, 2, added(1.0), -0.397887),
    "hartmann6": lambda seed: Box(hartmann6, 6, added(0.1), 3.32237),
    "ackley4": lambda seed: Box(ackley, 4, added(0.3), 0.0),
    "levy3": lambda seed: Box(levy, 3, added(0.5), 0.0),
    "styblinski3": lambda seed: Box(styblinski, 3, added(3.0), 117.4985),
    "screen": lambda seed: screen(),
    "bump": partial(placed, bump, 3, added(0.1)),
    "ripples": partial(placed, ripples, 10, added(0.2)),
    "cliff": partial(placed, cliff, 2, added(0.1)),
    "faint": partial(placed, bump, 2, added(0.7)),
    "coins": coins,
    "latency": partial(placed, latency, 4, multiplied),
    "ridge": partial(placed, ridge, 5, added(0.05)),
    "prices": prices,
}


def problems(tables: Path | None) -> dict[str, Callable[[int], Problem]]:
    """What makes each problem from a seed. A public table is included if its file is in the folder, or below it."""
    files = {path.stem: path for path in tables.rglob("*.csv")} if tables else {}
    found = {
        name: lambda seed, path=files[stem], how=how: read_table(path, *how)
        for name, (stem, *how) in TABLES.items()
        if stem in files
    }
    return found | MADE_UP
