"""How often f ever leaves each band, and how often a certificate is ever wrong."""

from collections.abc import Callable

import numpy as np

from kernelbandits._compiler import compiled
from kernelbandits._numeric import Floats
from kernelbandits.policies import IGPUCB
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted
from kernelbandits.simulation.experiments.claims.problems import NOISES, Problem, rkhs_problem
from kernelbandits.simulation.experiments.claims.replay import replay
from kernelbandits.simulation.paper import DELTA, KERNELS
from kernelbandits.simulation.plan import Progress
from kernelbandits.simulation.simulate import COMPILE_FROM, Run
from kernelbandits.theory import gain_rate
from kernelbandits.theory.widths import igp_width, mixture_width

KERNEL = KERNELS["squared exponential"]
PLAYER = IGPUCB(DELTA, gain="rate", as_published=True)
BOUNDS = ("published, γ by rate", "published, realised gain", "IGP-UCB", "mixture", "predict", "certificate")


def _widths() -> Callable[..., Floats]:
    def widths(B: float, R: float, gain: Floats, rate: Floats) -> Floats:
        """A row for each of the first four `BOUNDS`, at λ = R²."""
        out = np.empty((4, len(gain)))
        for t in range(len(gain)):
            out[0, t] = igp_width(B, R, R * R, rate[t], DELTA, True)
            out[1, t] = igp_width(B, R, R * R, gain[t], DELTA, True)
            out[2, t] = igp_width(B, R, R * R, gain[t], DELTA, False)
            out[3, t] = mixture_width(B, R, R * R, gain[t], DELTA)
        return out

    return widths


def _failed_by(problem: Problem, noise: str, rounds: int, seed: list[int]) -> Floats:
    """For each bound and round, 1 if the bound has failed by then."""
    run = problem.play(PLAYER, max(rounds, COMPILE_FROM), seed, noise)  # the compiled run is quicker, though longer
    run = Run(run.arms[:rounds], run.rewards[:rounds], run.regret[:rounds])
    seen, rate = replay(problem, run, DELTA), gain_rate(KERNEL, np.arange(1, rounds + 1), 1)
    widths = compiled("coverage_widths", _widths)(problem.norm_bound, problem.noise, seen.gain, rate)
    failed = np.vstack([seen.stretch > widths, seen.margin < 0, seen.shortfall > seen.gap])
    return np.maximum.accumulate(failed, axis=1).astype(float)


def measure(progress: Progress, seed: int, rounds: int = 1_000, trials: int = 1_000) -> Findings:
    """All bounds are checked along the same runs, played by IGP-UCB as published.

    The two unrelated arms have a norm no larger than the noise, so that B gives a band little room to spare.
    """
    close = Problem(np.array([[0.0], [100.0]]), np.array([0.0, 0.1]), KERNEL, 0.1, 0.1)
    shares = {(name, noise): np.zeros((len(BOUNDS), rounds)) for name in ("RKHS", "two arms") for noise in NOISES}
    for trial in counted(range(trials), progress):
        problems = {"RKHS": rkhs_problem(KERNEL, [seed, trial]), "two arms": close}
        for index, ((name, noise), total) in enumerate(shares.items()):
            total += _failed_by(problems[name], noise, rounds, [seed, trial, index + 1])
    found, t = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA, policy=repr(PLAYER)), checkpoints(rounds)
    for (name, noise), total in shares.items():
        row = {"problem": name, "noise": noise} | dict(zip(BOUNDS, (total[:, -1] / trials).tolist(), strict=True))
        found.row(f"Share of runs in which a bound ever failed (δ = {DELTA})", row)
        panel = Panel(f"{name}, {noise} noise", "round", "share of runs failed", log="x")
        for bound, share in zip(BOUNDS, total / trials, strict=True):
            found.curve(panel, bound, t, share[t - 1])
        found.curve(panel, "δ", t, np.full(len(t), DELTA), kind="reference")
    return found
