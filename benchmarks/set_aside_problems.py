"""Ten regret problems that were written after the default was settled, and had no part in its design.

Once a change has been judged by them, move them to `further_problems.py` and write ten more.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from further_problems import maximum
from problems import TABLE_NOISE, Box, Problem, Table, added, multiplied, placed, read_table

# Boxes. Those of z have their optimum anywhere, as in `problems.placed`.


def griewank(z: np.ndarray) -> float:
    w = 12 * z
    return np.cos(w / np.sqrt(np.arange(1, z.shape[-1] + 1))).prod(-1) - 1 - (w**2).sum(-1) / 40


def camel(x: np.ndarray) -> float:
    """The six-hump camel."""
    a, b = 4 * x[..., 0] - 2, 2 * x[..., 1] - 1
    return -((4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2)


def wells(seed: int) -> Box:
    """Like Shekel's function: five peaks of unlike heights and widths in four inputs."""
    rng = np.random.default_rng([seed, 4])
    centres, heights, widths = rng.uniform(0.05, 0.95, (5, 4)), rng.uniform(0.4, 1, 5), rng.uniform(0.2, 0.4, 5)

    def mean(x: np.ndarray) -> float:
        return (heights / (1 + ((x[..., None, :] - centres) ** 2).sum(-1) / widths**2)).sum(-1)

    return Box(mean, 4, added(0.05), maximum(mean, 4))


def reactor(seed: int) -> Box:
    """The yield of B in A → B → C, by temperature, time and catalyst."""
    first, second = np.random.default_rng([seed, 3]).uniform([-1, -3], [1, -1])

    def mean(x: np.ndarray) -> float:
        heat, hours, catalyst = x[..., 0] - 0.5, 10 ** (2 * x[..., 1] - 1), 0.2 + x[..., 2]
        forming, decaying = np.exp(first + 3 * heat) * catalyst, np.exp(second + 6 * heat) * catalyst**2
        return forming / (decaying - forming) * (np.exp(-forming * hours) - np.exp(-decaying * hours))

    return Box(mean, 3, added(0.03), maximum(mean, 3))


def validation_loss(z: np.ndarray) -> float:
    """Three of seven inputs matter. Too high a value of the first diverges, and the next two trade off."""
    rate = np.where(z[..., 0] > 0, 12, 2) * z[..., 0] ** 2
    return -np.minimum(0.2 + rate + (z[..., 1] + z[..., 2]) ** 2 + 0.3 * z[..., 2] ** 2, 2.3)


# Tables.


def _with_table_noise(columns: dict[str, list], means: np.ndarray) -> Table:
    return Table(columns, means[:, None].tolist(), added(TABLE_NOISE * means.std()))


def couplings(seed: int) -> Table:
    """Yields of every combination of 10 ligands, 5 bases and 4 solvents. Most are low."""
    rng = np.random.default_rng([seed, 200])
    ligand, base, solvent = np.indices((10, 5, 4)).reshape(3, -1)
    score = rng.normal(0, 1.2, 10)[ligand] + rng.normal(0, 0.6, (10, 5))[ligand, base]
    score += rng.normal(0, 0.7, (5, 4))[base, solvent] + rng.normal(0, 0.3, len(base))
    columns = {"ligand": ligand, "base": base, "solvent": solvent}
    return _with_table_noise({name: [f"{name} {i}" for i in codes] for name, codes in columns.items()}, _share(score))


def _share(score: np.ndarray) -> np.ndarray:
    return 100 / (1 + np.exp(1.5 - score))


def switches(seed: int) -> Table:
    """The run time under nine switches, whose effects multiply, and of which some pairs interact."""
    rng = np.random.default_rng([seed, 512])
    on = np.indices((2,) * 9).reshape(9, -1).T
    pairs = np.triu(rng.normal(0, 0.3, (9, 9)) * (rng.random((9, 9)) < 0.2), 1)
    times = np.exp(on @ rng.laplace(0, 0.25, 9) + ((on @ pairs) * on).sum(axis=1))
    return Table({f"switch {i}": on[:, i].tolist() for i in range(9)}, (-times[:, None]).tolist(), multiplied)


def blends(seed: int) -> Table:
    """Three ingredients in steps of 5%, under a cubic mixture model."""
    rng = np.random.default_rng([seed, 231])
    a, b = np.array([(i, j) for i in range(21) for j in range(21 - i)]).T / 20
    c = 1 - a - b
    terms = [a, b, c, 4 * a * b, 4 * a * c, 4 * b * c, 8 * a * b * (a - b), 8 * b * c * (b - c), 27 * a * b * c]
    return _with_table_noise({"a": a.tolist(), "b": b.tolist(), "c": c.tolist()}, rng.standard_normal(9) @ terms)


def doses(seed: int) -> Table:
    """Twelve doses of each of three drugs. The benefit levels off, and the harm does not."""
    rng = np.random.default_rng([seed, 36])
    drug, level = np.indices((3, 12)).reshape(2, -1)
    dose = 2.0 ** (level / 2)
    most, half, toxic = rng.uniform([0.6, 1, 20], [1, 10, 80], (3, 3))[drug].T
    means = most * dose / (dose + half) - (dose / toxic) ** 2
    return Table({"drug": [f"drug {i}" for i in drug], "dose": dose.tolist()}, means[:, None].tolist(), added(0.1))


MADE_UP: dict[str, Callable[[int], Problem]] = {
    "griewank3": partial(placed, griewank, 3, added(0.1)),
    "camel": lambda seed: Box(camel, 2, added(0.1), 1.031628),
    "wells": wells,
    "reactor": reactor,
    "validation_loss": partial(placed, validation_loss, 7, added(0.03)),
    "couplings": couplings,
    "switches": switches,
    "blends": blends,
    "doses": doses,
}


def set_aside_problems(tables: Path | None) -> dict[str, Callable[[int], Problem]]:
    """As `problems.problems`."""
    how = "particle_diameter", ("drug_loading", "encap_efficiency"), -1, "added"
    path = next(tables.rglob("lnp3.csv"), None) if tables else None
    return ({"lnp3_diameter": lambda seed: read_table(path, *how)} if path else {}) | MADE_UP
