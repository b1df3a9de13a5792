"""Does GP-TS need the √ln N of its bound? Its regret on one function, as the grid of N arms is refined."""

import itertools

import numpy as np

from kernelbandits.gp.kernels import Kernel, Matern, SquaredExponential
from kernelbandits.policies import GPTS, IGPUCB
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, counted, summary
from kernelbandits.simulation.experiments.claims.problems import KernelSum, Problem
from kernelbandits.simulation.paper import DELTA
from kernelbandits.simulation.plan import Progress

NOISE, NORM = 0.1, 2.0
CASES = {  # the kernel, the dimension, and the points along each side: every grid holds the one before
    "squared exponential, d = 1": (SquaredExponential(0.2), 1, (9, 17, 33, 65, 257, 1025)),
    "Matérn 5/2, d = 1": (Matern(2.5, 0.2), 1, (9, 17, 33, 65, 129, 257)),
    "squared exponential, d = 2": (SquaredExponential(0.4), 2, (5, 9, 17, 33)),
}


def on_grid(kernel: Kernel, dimension: int, side: int, seed: int) -> Problem:
    """A sum of kernels of norm `NORM` that depends on the seed and not on the grid."""
    f = KernelSum.drawn(kernel, dimension, NORM, np.random.default_rng(seed))
    points = np.array(list(itertools.product(np.linspace(0, 1, side), repeat=dimension)))
    return Problem(points, f(points), kernel, NOISE, NORM)


def measure(progress: Progress, seed: int, rounds: int = 5_000, trials: int = 20) -> Findings:
    """Regret is against the grid's best arm. IGP-UCB, whose bound has no such factor, is the control."""
    found = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA, noise=NOISE, norm_bound=NORM)
    policies = {"GP-TS": GPTS(DELTA), "IGP-UCB": IGPUCB(DELTA)}
    regret = {name: np.zeros((len(policies), trials, len(sides))) for name, (_, _, sides) in CASES.items()}
    for name, grid in counted([(name, grid) for name, case in CASES.items() for grid in range(len(case[2]))], progress):
        kernel, dimension, sides = CASES[name]
        problem = on_grid(kernel, dimension, sides[grid], seed)
        for own, policy in zip(regret[name], policies.values(), strict=True):
            own[:, grid] = [problem.play(policy, rounds, [seed, trial]).regret.sum() for trial in range(trials)]
    for name, (_, dimension, sides) in CASES.items():
        (sampled, control), arms = regret[name], np.array(sides) ** dimension
        panel, feared = Panel(name, "arms", "regret", log="x"), np.sqrt(np.log(arms) / np.log(arms[-1]))
        found.curve(panel, "GP-TS", arms, sampled)
        found.curve(panel, "IGP-UCB", arms, control)
        found.curve(panel, "√ln N, scaled to the finest grid", arms, sampled[:, -1].mean() * feared, kind="reference")
        for grid, count in enumerate(arms.tolist()):
            row = summary("GP-TS", sampled[:, grid]) | summary("IGP-UCB", control[:, grid])
            found.row("Regret as the grid is refined", {"kernel": name, "arms": count} | row)
    return found
