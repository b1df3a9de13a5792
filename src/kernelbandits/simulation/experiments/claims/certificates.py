"""What the mixture bound buys: less regret than IGP-UCB, and an earlier stop than upper-minus-lower."""

import math
from statistics import geometric_mean

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.policies import IGPUCB, MixtureUCB, ShrinkGap
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted, summary
from kernelbandits.simulation.experiments.claims.problems import Problem, rkhs_problem
from kernelbandits.simulation.experiments.claims.replay import replay
from kernelbandits.simulation.paper import DELTA, KERNELS
from kernelbandits.simulation.plan import Progress

TOLERANCE = 0.05
RULES = ("upper-minus-lower", "certificate", "certificate with ShrinkGap")


def _first_within(gaps: Floats) -> float:
    return float((gaps <= TOLERANCE).argmax() + 1) if gaps.min() <= TOLERANCE else math.inf


def _trial(problem: Problem, t: Ints, seed: list[int]) -> tuple[Floats, list[float]]:
    """IGP-UCB's and MixtureUCB's regret after the rounds `t`, and the round at which each of `RULES` stops."""
    igp, mixture, shrink = (problem.play(rule(DELTA), int(t[-1]), seed) for rule in (IGPUCB, MixtureUCB, ShrinkGap))
    seen, sought = replay(problem, mixture, DELTA, TOLERANCE), replay(problem, shrink, DELTA, TOLERANCE)
    stops = [_first_within(gaps) for gaps in (seen.upper_minus_lower, seen.gap, sought.gap)]
    return np.array([run.regret.cumsum()[t - 1] for run in (igp, mixture)]), stops


def _regret(found: Findings, name: str, t: Ints, regret: Floats) -> float | None:
    panel, row = Panel(f"Regret, {name}", "round", "regret", log="x"), {"kernel": name}
    for policy, own in zip(("IGP-UCB", "MixtureUCB"), regret.transpose(1, 0, 2), strict=True):
        found.curve(panel, policy, t, own)
        row |= summary(policy, own[:, -1])
    igp, mixture = regret[:, :, -1].mean(axis=0).tolist()
    ratio = mixture / igp if igp and mixture else None
    found.row("Mean regret", row | {"ratio": ratio})
    return ratio


def _stops(found: Findings, name: str, t: Ints, stops: Floats) -> None:
    """A median is None where half the runs or more never stopped."""
    panel = Panel(f"Gap of {TOLERANCE}, {name}", "round", "share of runs stopped", log="x")
    for rule, own in zip(RULES, stops.T, strict=True):
        found.curve(panel, rule, t, (own[:, None] <= t).mean(axis=0))
    medians = [median if math.isfinite(median) else None for median in np.median(stops, axis=0).tolist()]
    row = {"kernel": name} | dict(zip(RULES, medians, strict=True))
    row["certificate / upper-minus-lower"] = medians[1] / medians[0] if medians[0] and medians[1] else None
    found.row(f"Median rounds to a gap of {TOLERANCE}", row)


def measure(progress: Progress, seed: int, rounds: int = 30_000, trials: int = 60) -> Findings:
    found = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA, tolerance=TOLERANCE)
    t, ratios = checkpoints(rounds, 200), []
    results: dict[str, list[tuple[Floats, list[float]]]] = {name: [] for name in KERNELS}
    for name, trial in counted([(name, trial) for name in KERNELS for trial in range(trials)], progress):
        results[name].append(_trial(rkhs_problem(KERNELS[name], [seed, trial]), t, [seed, trial, 1]))
    for name, own in results.items():
        ratios.append(_regret(found, name, t, np.array([regret for regret, _ in own])))
    for name, own in results.items():
        _stops(found, name, t, np.array([stops for _, stops in own]))
    known = [ratio for ratio in ratios if ratio]
    overall = geometric_mean(known) if len(known) == len(ratios) else None
    found.row("MixtureUCB's regret over IGP-UCB's", {"geometric mean over the kernels": overall})
    return found
