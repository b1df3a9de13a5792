"""Elimination among candidate kernels, against a lengthscale learned by likelihood and against the true kernel."""

import math

import numpy as np

from kernelbandits.gp.kernels import SquaredExponential
from kernelbandits.gp.model import Model
from kernelbandits.policies import AutoUCB, EliminationUCB, MixtureUCB, Policy
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted, summary
from kernelbandits.simulation.experiments.claims.problems import Problem
from kernelbandits.simulation.paper import DELTA
from kernelbandits.simulation.plan import Progress

NOISE, NORM_BOUND = 0.1, 2.0
LENGTHSCALES = PEAK, _, HILL, _ = 0.015, 0.05, 0.15, 0.5
PROBLEMS = ("hill and peak", "hill alone")


def landscape(name: str, seed: list[int]) -> Problem:
    """A hill of height 0.6 on 200 arms, with or without a peak of height 1 elsewhere."""
    rng, points = np.random.default_rng(seed), np.linspace(0, 1, 200)[:, None]
    hill, peak = rng.uniform(0.15, 0.3), rng.uniform(0.7, 0.95)
    means = 0.6 * SquaredExponential(HILL)(points, [[hill]])[:, 0]
    if name == "hill alone":
        return Problem(points, means, SquaredExponential(HILL), NOISE, NORM_BOUND)
    means += SquaredExponential(PEAK)(points, [[peak]])[:, 0]
    return Problem(points, means, SquaredExponential(PEAK), NOISE, NORM_BOUND)


def _methods() -> dict[str, tuple[Policy, Model | None]]:
    """The first three share one width, R and B. None stands for the true model."""
    candidates = [SquaredExponential(lengthscale) for lengthscale in LENGTHSCALES]
    return {
        "true kernel": (MixtureUCB(DELTA), None),
        "EliminationUCB": (EliminationUCB(candidates, DELTA), Model(noise=NOISE, norm_bound=NORM_BOUND)),
        "likelihood": (MixtureUCB(DELTA), Model(SquaredExponential(), noise=NOISE, norm_bound=NORM_BOUND)),
        "no settings": (AutoUCB(), Model()),
    }


def measure(progress: Progress, seed: int, rounds: int = 3_000, trials: int = 10) -> Findings:
    """A run has settled if its median regret over the last tenth of the rounds is under the noise."""
    found = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA, noise=NOISE, norm_bound=NORM_BOUND)
    found.settings["lengthscales"], methods, t = LENGTHSCALES, _methods(), checkpoints(rounds, 200)
    for name, method in counted([(name, method) for name in PROBLEMS for method in methods], progress):
        (policy, model), curves, settled = methods[method], [], 0
        for trial in range(trials):
            regret = landscape(name, [seed, trial]).play(policy, rounds, [seed, trial, 1], model=model).regret
            curves.append(regret.cumsum()[t - 1])
            settled += bool(np.median(regret[-math.ceil(rounds / 10) :]) < NOISE)
        found.curve(Panel(name, "round", "regret"), method, t, np.array(curves))
        row = {"problem": name, "method": method} | summary("regret", np.array(curves)[:, -1])
        found.row("Regret when the kernel is unknown", row | {"runs settled on the best": settled})
    return found
