"""IGP-UCB's regret under its bound, γ beside its rate, and linear regret against d and T."""

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.policies import IGPUCB
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted, slope
from kernelbandits.simulation.experiments.claims.problems import Problem, linear_problem, rkhs_problem
from kernelbandits.simulation.paper import DELTA, KERNELS
from kernelbandits.simulation.plan import Progress
from kernelbandits.theory import gain_rate, greedy_gain, information_gain, regret_bound, regret_rate

DIMENSIONS = (2, 4, 8, 16, 32)
SHOWN_DIMENSION = 4


def _paths(problem: Problem, t: Ints, seed: list[int]) -> Floats:
    """Regret, its bound and the realised gain after the rounds `t`."""
    run = problem.play(IGPUCB(DELTA), int(t[-1]), seed)
    gain = np.array([information_gain(problem.kernel, problem.points[run.arms[:n]], problem.noise**2) for n in t])
    bound = regret_bound(t, gain, norm_bound=problem.norm_bound, noise=problem.noise, delta=DELTA)
    return np.array([run.regret.cumsum()[t - 1], bound, gain])


def _against_bounds(found: Findings, name: str, first: Problem, t: Ints, paths: Floats) -> None:
    """γ depends on the arms and on λ, so it is that of the first function."""
    regret, bound, gain = paths.transpose(1, 0, 2)
    panel = Panel(f"Regret, {name}", "round", "regret", log="xy")
    found.curve(panel, "measured", t, regret)
    found.curve(panel, "bound", t, bound.mean(axis=0), kind="reference")
    row = {"kernel": name, "regret": regret[:, -1].mean(), "bound": bound[:, -1].mean()}
    found.row("IGP-UCB's regret and its bound", row | {"largest regret / bound": (regret / bound).max()})

    lower, upper = (part[t - 1] for part in greedy_gain(first.kernel, first.points, int(t[-1]), first.noise**2))
    rate = gain_rate(first.kernel, t, first.points.shape[1])
    panel, gains = Panel(f"Gain, {name}", "round", "gain"), {"γ at least": lower, "γ at most": upper}
    gains |= {"realised": gain[0], "rate": rate}
    for label, values in gains.items():
        found.curve(panel._replace(log="x"), label, t, values, kind="reference" if label == "rate" else "line")
    found.row("Information gain", {"kernel": name} | {label: values[-1] for label, values in gains.items()})


def _linear(found: Findings, t: Ints, regret: Floats) -> None:
    """`regret` is dimensions × trials × rounds."""
    d, title = np.array(DIMENSIONS), "Linear regret against d and T"
    by_d = Panel("Linear, against d", "d", "regret", log="xy")
    by_round = Panel("Linear, against T", "round", "regret", log="xy")
    rates = [regret_rate("linear-lower", t[-1], dimension=each) for each in DIMENSIONS]
    found.curve(by_d, "measured", d, regret[:, :, -1].T)
    found.curve(by_d, "d√T", d, np.array(rates), kind="reference")
    late = t >= t[-1] / 30
    for each, own, rate in zip(DIMENSIONS, regret, rates, strict=True):
        found.curve(by_round, f"d = {each}", t, own)
        row = {"d": each, "regret": own[:, -1].mean(), "d√T": rate}
        found.row(title, row | {"late exponent of T": slope(t[late], own.mean(axis=0)[late])})
    found.row("Linear regret as a power of d", {"exponent of d": slope(d, regret[:, :, -1].mean(axis=1))})


def measure(progress: Progress, seed: int, rounds: int = 30_000, trials: int = 25) -> Findings:
    found, t = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA), checkpoints(rounds, 16)
    problems = {name: [rkhs_problem(kernel, [seed, i]) for i in range(trials)] for name, kernel in KERNELS.items()}
    problems |= {f"linear, d = {d}": [linear_problem(d, [seed, i]) for i in range(trials)] for d in DIMENSIONS}
    jobs = [(problem, [seed, i, 1]) for own in problems.values() for i, problem in enumerate(own)]
    played = np.array([_paths(problem, t, own_seed) for problem, own_seed in counted(jobs, progress)])
    paths = dict(zip(problems, played.reshape(len(problems), trials, 3, len(t)), strict=True))
    for name in (*KERNELS, f"linear, d = {SHOWN_DIMENSION}"):
        _against_bounds(found, name, problems[name][0], t, paths[name])
    _linear(found, t, np.array([paths[f"linear, d = {d}"][:, 0] for d in DIMENSIONS]))
    return found
