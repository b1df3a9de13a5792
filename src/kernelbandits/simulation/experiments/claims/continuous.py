"""The theorems on a box: regret under its bound, and certificates held against the true maximum."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels import Matern
from kernelbandits.gp.model import Model
from kernelbandits.policies import MixtureUCB
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted
from kernelbandits.simulation.experiments.claims.problems import KernelSum
from kernelbandits.simulation.paper import DELTA
from kernelbandits.simulation.plan import Progress
from kernelbandits.spaces import Real
from kernelbandits.spaces.box import product
from kernelbandits.study.bandit import Bandit
from kernelbandits.theory import grid_slack, information_gain, regret_bound

KERNEL = Matern(2.5, 0.5)
NOISE = 0.05
NORM = 2.0
MODEL = Model(KERNEL, noise=NOISE, norm_bound=NORM)
SHARE_OF_TRIALS = {1: 1.0, 2: 1.0, 3: 0.1, 4: 0.0, 5: 0.0, 6: 0.0}  # by dimension, as runs grow expensive; each has one
FINE_GRID = 2**16  # points
READINGS = 12  # of the certificate in a run; at every round, they would take a hundred times as long as the rounds


class _Paths(NamedTuple):
    """A column for each reading, and once runs are stacked, a row for each."""

    regret: Floats
    bound: Floats
    gap: Floats
    shortfall: Floats
    guaranteed: Floats


def unit_box(dimension: int) -> dict[str, Real]:
    return {f"x{i}": Real(0, 1) for i in range(dimension)}


def maximum(f: KernelSum) -> float:
    """The best point of a fine grid, climbed to its peak."""
    dimension = f.centres.shape[1]
    grid = product([np.linspace(0, 1, round(FINE_GRID ** (1 / dimension)))] * dimension)
    start = grid[f(grid).argmax()]
    return -float(optimize.minimize(lambda x: -f(x[None]).item(), start, bounds=[(0, 1)] * dimension).fun)


def _trial(dimension: int, t: Ints, seed: list[int]) -> _Paths:
    rng = np.random.default_rng(seed)
    f = KernelSum.drawn(KERNEL, dimension, NORM, rng)
    top = maximum(f)
    bandit = Bandit(unit_box(dimension), model=MODEL, policy=MixtureUCB(DELTA), rng=rng)
    played: list[list[float]] = []

    def pull(**params: float) -> float:
        played.append(list(params.values()))
        return f(np.array(played[-1:])).item() + NOISE * rng.standard_normal()

    certificates = []
    for rounds in t.tolist():
        bandit.run(pull, rounds - len(played))
        certificates.append(bandit.certificate(DELTA))
    points = np.array(played)
    named = np.array([list(certificate.params.values()) for certificate in certificates])
    return _Paths(
        regret=(top - f(points)).cumsum()[t - 1],
        bound=_bound(points, t),
        gap=np.array([certificate.gap for certificate in certificates]),
        shortfall=top - f(named),
        guaranteed=np.array([certificate.guaranteed for certificate in certificates]),
    )


def _bound(points: Floats, t: Ints) -> Floats:
    """IGP-UCB's, which covers the narrower width of `MixtureUCB` too. It is infinite where no grid is played."""
    slack = grid_slack(unit_box(points.shape[1]), MODEL, t)
    if np.isinf(slack).any():
        return np.full(len(t), math.inf)
    gain = np.array([information_gain(KERNEL, points[:n], NOISE**2) for n in t])
    return np.asarray(regret_bound(t, gain, norm_bound=NORM, noise=NOISE, delta=DELTA, slack=slack))


def _regret(found: Findings, dimension: int, t: Ints, paths: _Paths) -> None:
    found.curve(Panel("Regret", "round", "regret", log="xy"), f"d = {dimension}", t, paths.regret)
    row = {"d": dimension, "runs": len(paths.regret), "regret": paths.regret[:, -1].mean()}
    bounds = dict.fromkeys(["bound", "of which slack", "largest regret / bound"])
    if np.isfinite(paths.bound).all():
        shares = paths.regret / paths.bound
        found.curve(Panel("Regret over its bound", "round", "share", log="xy"), f"d = {dimension}", t, shares)
        figures = paths.bound[:, -1].mean(), grid_slack(unit_box(dimension), MODEL, t[-1]), shares.max()
        bounds = dict(zip(bounds, figures, strict=True))
    found.row("Regret on a box", row | bounds)


def _certificates(found: Findings, dimension: int, t: Ints, paths: _Paths) -> None:
    found.curve(Panel("Certified gap", "round", "gap", log="xy"), f"d = {dimension}", t, paths.gap)
    row = {
        "d": dimension,
        "median gap": np.median(paths.gap[:, -1]),
        "largest gap": paths.gap[:, -1].max(),
        "median shortfall": np.median(paths.shortfall[:, -1]),
        "share of readings guaranteed": paths.guaranteed.mean(),
        "share of runs with a failure": (paths.shortfall > paths.gap).any(axis=1).mean(),
    }
    found.row("Certificates on a box", row)


def measure(progress: Progress, seed: int, rounds: int = 5_000, trials: int = 30) -> Findings:
    found = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA, model=repr(MODEL))
    t = checkpoints(rounds, READINGS)
    jobs = [(d, trial) for d, share in SHARE_OF_TRIALS.items() for trial in range(max(round(share * trials), 1))]
    runs: dict[int, list[_Paths]] = {dimension: [] for dimension in SHARE_OF_TRIALS}
    for dimension, trial in counted(jobs, progress):
        runs[dimension].append(_trial(dimension, t, [seed, dimension, trial]))
    for dimension, own in runs.items():
        paths = _Paths(*np.array(own).transpose(1, 0, 2))
        _regret(found, dimension, t, paths)
        _certificates(found, dimension, t, paths)
    return found
