"""Cumulative regret of the default over 100 rounds, beside the peers' runs that regret_peers.py recorded."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from problems import Box, Table, problems
from report import figure, mean_and_error, table

import kernelbandits as kb

ROUNDS = 100


def play(problem: Box | Table, seed: int) -> tuple[float, float]:
    """The regret of a run, and how far its `best()` falls short."""
    rng, listed = np.random.default_rng(seed), isinstance(problem, Table)
    space = kb.Arms(problem.columns) if listed else {f"x{i}": kb.Real(0, 1) for i in range(problem.dimension)}
    bandit = kb.Bandit(space, rng=seed)

    def point(choice: kb.Trial | kb.Best) -> int | np.ndarray:
        return choice.arm if listed else np.array(list(choice.params.values()))

    for _ in range(ROUNDS):
        trial = bandit.ask()
        bandit.tell(trial, problem.pull(point(trial), rng))
    best = problem.best
    return sum(best - problem.mean(point(trial)) for trial in bandit.trials), best - problem.mean(point(bandit.best()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the three public tables")
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    peers = defaultdict(lambda: defaultdict(list))
    with (Path(__file__).parent / "results" / "regret_peers.csv").open() as file:
        for row in csv.DictReader(file):
            peers[row["problem"]][row["peer"]].append(float(row["regret"]))
    rows, ratios = [], {}
    for name, problem in problems(args.tables).items():
        regrets, shortfalls = zip(*(play(problem, seed) for seed in range(args.seeds)), strict=True)
        ranked = sorted(peers[name].items(), key=lambda item: np.mean(item[1]))
        ratios[name] = np.mean(regrets) / np.mean(ranked[0][1])
        cells = [f"{peer}: {mean_and_error(runs)} ({len(runs)})" for peer, runs in ranked]
        short = f"{figure(np.median(shortfalls))} (best: {figure(problem.best)})"
        rows.append([name, mean_and_error(regrets), cells[0], f"{ratios[name]:.2f}", short, "; ".join(cells[1:])])
    header = ["Problem", "kernelbandits", "Best peer (seeds)", "Ratio", "Median shortfall of `best()`", "Other peers"]
    table(header, rows)
    values = np.log(list(ratios.values()))
    standard = f"{np.exp(values[:-4].mean()):.2f} over the first {len(values) - 4} problems"
    print(f"The geometric mean of the ratios is {standard}, and {np.exp(values.mean()):.2f} over all.\n")


if __name__ == "__main__":
    main()
