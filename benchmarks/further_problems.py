"""More regret problems, of the kinds in `problems.py`. The ablation plays both sets.

Seven tables come from the `olymp` package on PyPI (Häse et al. 2021, Olympus). Unzip its wheel in the tables' folder.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from problems import TABLE_NOISE, Box, Problem, Table, added, placed, read_table, tossed
from scipy.optimize import minimize

FEATURES = 128  # of a random function
SAMPLES = 4000  # from the best of which a maximum is sought
STARTS = 8


def maximum(mean: Callable[[np.ndarray], float], dimension: int) -> float:
    points = np.random.default_rng(0).random((SAMPLES, dimension))
    starts = points[np.argsort(-mean(points))[:STARTS]]
    return max(-minimize(lambda x: -mean(x), start, bounds=[(0, 1)] * dimension).fun for start in starts)


def _random_function(
    dimension: int, lengthscale: float, nu: float, rng: np.random.Generator
) -> Callable[[np.ndarray], float]:
    """A draw from a Matérn process of variance 1, by random Fourier features."""
    frequencies = rng.standard_normal((dimension, FEATURES)) * np.sqrt(nu / rng.gamma(nu, size=FEATURES)) / lengthscale
    phases = rng.uniform(0, 2 * np.pi, FEATURES)
    weights = rng.standard_normal(FEATURES) * np.sqrt(2 / FEATURES)
    return lambda x: np.cos(x @ frequencies + phases) @ weights


def drawn_box(dimension: int, lengthscale: float, nu: float, noise: float, seed: int) -> Box:
    mean = _random_function(dimension, lengthscale, nu, np.random.default_rng([seed, dimension]))
    return Box(mean, dimension, added(noise), maximum(mean, dimension))


def drawn_grid(levels: int, dimension: int, noise: float, seed: int) -> Table:
    points = np.indices((levels,) * dimension).reshape(dimension, -1).T / (levels - 1)
    means = _random_function(dimension, 0.3, 1.5, np.random.default_rng([seed, levels]))(points)
    return Table({f"x{i}": points[:, i].tolist() for i in range(dimension)}, means[:, None].tolist(), added(noise))


def bowls(levels: int, numbers: int, seed: int) -> Box:
    """Each value of a category has a bowl of its own in the numbers, and the bowls' centres lie near each other."""
    rng = np.random.default_rng([seed, levels])
    heights = rng.normal(0, 0.5, levels)
    centres = (rng.uniform(0.1, 0.9, numbers) + rng.normal(0, 0.2, (levels, numbers))).clip(0, 1)

    def mean(x: np.ndarray) -> float:
        level = (x[..., 0] * levels).astype(int)
        return heights[level] - 3 * ((x[..., 1:] - centres[level]) ** 2).sum(-1)

    return Box(mean, numbers + 1, added(0.1), heights.max(), levels)


def slopes(seed: int) -> Box:
    """Gains that level off, so the optimum is a corner."""
    rng = np.random.default_rng([seed, 5])
    weights, is_falling = rng.exponential(size=5), rng.random(5) < 0.5

    def mean(x: np.ndarray) -> float:
        return (1 - np.exp(-2 * np.where(is_falling, 1 - x, x))) @ weights / weights.sum()

    return Box(mean, 5, added(0.03), 1 - np.exp(-2))


def two_hills(seed: int) -> Box:
    """The higher hill is the narrower."""
    broad, narrow = np.random.default_rng([seed, 2]).uniform(0.05, 0.95, (2, 2))

    def mean(x: np.ndarray) -> float:
        lower = 0.7 * np.exp(-((x - broad) ** 2).sum(-1) / 0.12)
        return np.maximum(lower, np.exp(-((x - narrow) ** 2).sum(-1) / 0.02))

    return Box(mean, 2, added(0.05), 1.0)


def rosenbrock(z: np.ndarray) -> float:
    w = 3 * z + 1
    return -(100 * (w[..., 1:] - w[..., :-1] ** 2) ** 2 + (1 - w[..., :-1]) ** 2).sum(-1)


def rastrigin(z: np.ndarray) -> float:
    w = 5 * z
    return -(w**2 + 2 * (1 - np.cos(2 * np.pi * w))).sum(-1)


def cone(z: np.ndarray) -> float:
    return -np.sqrt((z**2 / np.arange(1, z.shape[-1] + 1)).sum(-1))


def conversions(seed: int) -> Table:
    """Twenty offers that pay 0 or 1, at rates from 0.1 to 0.5 that rise and fall along one input."""
    x = np.linspace(0, 1, 20)
    rates = 0.1 + 0.4 * np.exp(-((x - np.random.default_rng([seed, 20]).random()) ** 2) / 0.05)
    return Table({"offer": x.tolist()}, rates[:, None].tolist(), tossed)


def unrelated(seed: int) -> Table:
    means = np.random.default_rng([seed, 25]).standard_normal(25)
    return Table({"name": [f"arm {i}" for i in range(25)]}, means[:, None].tolist(), added(0.7))


@cache
def read_olympus(path: Path, sign: int) -> Table:
    """The file has no header, and its last column is the outcome. Rows with equal inputs are averaged."""
    rows = np.loadtxt(path, delimiter=",")
    inputs, arms = np.unique(rows[:, :-1], axis=0, return_inverse=True)
    means = sign * np.bincount(arms, rows[:, -1]) / np.bincount(arms)
    columns = {f"x{i}": column.tolist() for i, column in enumerate(inputs.T)}
    return Table(columns, means[:, None].tolist(), added(TABLE_NOISE * means.std()))


OLYMPUS = {"suzuki": 1, "snar": -1, "photo_pce10": -1, "alkox": 1, "benzylation": -1, "colors_n9": -1, "photo_wf3": -1}

# Tables of `problems.py`, with another of their outcomes as the reward.
OTHER_OUTCOMES = {
    "storm_latency": ("storm_wordcount", "latency", ("throughput",), -1, "multiplied"),
    "storm_6d_throughput": ("storm_6d", "Throughput+", ("Latency-",), 1, "multiplied"),
    "storm_3d_throughput": ("storm_3d", "Throughput+", ("Latency-",), 1, "multiplied"),
    "lnp3_loading": ("lnp3", "drug_loading", ("encap_efficiency", "particle_diameter"), 1, "added"),
}

MADE_UP: dict[str, Callable[[int], Problem]] = {
    "rough_2d": partial(drawn_box, 2, 0.2, 1.5, 0.15),
    "smooth_6d": partial(drawn_box, 6, 0.8, 2.5, 0.1),
    "grid_2d": partial(drawn_grid, 15, 2, 0.3),
    "five_bowls": partial(bowls, 5, 2),
    "slopes": slopes,
    "two_hills": two_hills,
    "rosenbrock": partial(placed, rosenbrock, 3, added(1.0)),
    "conversions": conversions,
    "rough_4d": partial(drawn_box, 4, 0.5, 1.5, 0.2),
    "grid_3d": partial(drawn_grid, 8, 3, 0.1),
    "three_bowls": partial(bowls, 3, 3),
    "rastrigin": partial(placed, rastrigin, 2, added(0.5)),
    "cone": partial(placed, cone, 8, added(0.03)),
    "unrelated": unrelated,
}


def further_problems(tables: Path | None) -> dict[str, Callable[[int], Problem]]:
    """As `problems.problems`."""
    files = {path.stem: path for path in tables.rglob("*.csv")} if tables else {}
    olympus = {path.parent.name.removeprefix("dataset_"): path for path in tables.rglob("data.csv")} if tables else {}
    found = {
        name: lambda seed, path=olympus[name], sign=sign: read_olympus(path, sign)
        for name, sign in OLYMPUS.items()
        if name in olympus
    }
    found |= {
        name: lambda seed, path=files[stem], how=how: read_table(path, *how)
        for name, (stem, *how) in OTHER_OUTCOMES.items()
        if stem in files
    }
    return found | MADE_UP
