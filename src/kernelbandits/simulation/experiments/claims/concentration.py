"""Paths of the self-normalized statistic, along points chosen adaptively."""

import numpy as np

from kernelbandits.policies import IGPUCB
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted
from kernelbandits.simulation.experiments.claims.problems import NOISES, rkhs_problem
from kernelbandits.simulation.paper import DELTA, KERNELS
from kernelbandits.simulation.plan import Progress
from kernelbandits.theory import self_normalized

PATHS_SHOWN = 30


def measure(progress: Progress, seed: int, rounds: int = 2_000, trials: int = 200) -> Findings:
    found, t = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA), checkpoints(rounds, 200)
    peaks: dict[tuple[str, str], list[float]] = {(name, noise): [] for name in KERNELS for noise in NOISES}
    for name, noise, trial in counted([(*case, trial) for case in peaks for trial in range(trials)], progress):
        problem = rkhs_problem(KERNELS[name], [seed, trial])
        run = problem.play(IGPUCB(DELTA), rounds, [seed, trial, 1], noise)
        points, errors = problem.points[run.arms], run.rewards - problem.means[run.arms]
        statistic, bound = self_normalized(problem.kernel, points, errors, noise=problem.noise, delta=DELTA)
        peaks[name, noise].append(float((statistic / bound).max()))
        if trial < PATHS_SHOWN:
            panel = Panel(f"{name}, {noise} noise", "round", "statistic / bound", log="x")
            found.curve(panel, f"run {trial + 1}", t, (statistic / bound)[t - 1], kind="path")
            if not trial:
                found.curve(panel, "bound", t, np.ones(len(t)), kind="reference")
    for (name, noise), peak in peaks.items():
        row = {"kernel": name, "noise": noise, "share that ever crossed": float(np.mean(np.array(peak) > 1))}
        found.row(f"The statistic over its bound (δ = {DELTA})", row | {"median peak": float(np.median(peak))})
    return found
