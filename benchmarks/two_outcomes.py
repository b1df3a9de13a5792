"""The default under a limit and on a front, beside Optuna's recorded runs; revenue from rare purchases; and speed."""

import argparse
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from outcomes import ROUNDS, SET_ASIDE, TASKS, Problem, problems, recorded
from report import figure, mean_and_error, table
from scipy import special

import kernelbandits as kb

PEERS = ("optuna-tpe", "optuna-gp")
HEADINGS = {"limit": "Regret under the constraint", "front": "Hypervolume missed"}
LEAST_FIGURE = 1e-3  # in a ratio; a miss so small is none
CONTEXTS = 6
PRICES = np.linspace(10, 55, 10)


def play(task: str, problem: Problem, seed: int) -> float:
    """The second outcome is told as the cost that it is."""
    rng = np.random.default_rng(seed)
    space = kb.Arms(problem.columns) if problem.columns else {f"x{i}": kb.Real(0, 1) for i in range(problem.dimension)}
    goals = {
        "limit": {"objective": "gain", "constraints": [f"cost <= {-problem.least!r}"]},
        "front": {"objective": ["gain", "-cost"]},
    }
    bandit = kb.Bandit(space, metrics=["gain", "cost"], rng=seed, **goals[task])
    points = []
    for _ in range(ROUNDS):
        trial = bandit.ask()
        points.append(trial.arm if problem.columns else np.array(list(trial.params.values())))
        first, second = problem.pull(points[-1], rng)
        bandit.tell(trial, {"gain": first, "cost": -second})
    return problem.judged(task, points)


def beside_peers(task: str, tables: Path | None, seeds: range) -> Iterator[list[str]]:
    """Each ratio is over the seeds that the peer has played."""
    ratios: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for name, make in problems(tables).items():
        own = [play(task, make(seed), seed) for seed in seeds]
        cells = [f"`{name}`{'†' if name in SET_ASIDE else ''}", mean_and_error(own)]
        for peer in PEERS:
            runs = recorded(peer)
            shared = [seed for seed in seeds if (task, name, seed) in runs]
            theirs = [runs[task, name, seed] for seed in shared]
            ratios[peer].append(max(np.mean(np.take(own, shared)), LEAST_FIGURE) / max(np.mean(theirs), LEAST_FIGURE))
            cells += [mean_and_error(theirs), f"{ratios[peer][-1]:.2f}"]
        yield cells
    yield ["Geometric mean", "", *(cell for peer in PEERS for cell in ("", f"{geometric_mean(ratios[peer]):.2f}"))]


def revenue(seed: int, rounds: int = 20_000) -> float:
    """The regret over uniform play's. Three contexts bear on the wish to buy, and two on how much the price matters."""
    rng = np.random.default_rng(seed)
    wish, thrift = rng.normal(0, 0.5, 3), rng.normal(0, 0.4, 2)
    bandit = kb.Bandit(
        kb.Arms({"price": PRICES}),
        context={f"c{i}": kb.Real(-1, 1) for i in range(CONTEXTS)},
        metrics={"bought": kb.Model(likelihood="bernoulli")},
        objective="price * bought",
        rng=seed,
    )
    regret = uniform = 0.0
    for seen in rng.uniform(-1, 1, (rounds, CONTEXTS)):
        rates = special.expit(-1.9 + wish @ seen[:3] - np.exp(thrift @ seen[2:4]) * PRICES / 20)
        trial = bandit.ask(context={f"c{i}": value for i, value in enumerate(seen)})
        bandit.tell(trial, {"bought": float(rng.random() < rates[trial.arm])})
        earnings = PRICES * rates
        regret += earnings.max() - earnings[trial.arm]
        uniform += earnings.max() - earnings.mean()
    return regret / uniform


def seconds(space: kb.Arms | dict, count: int, rounds: int = 500, **goal: object) -> float:
    """For some rounds of the default, with so many metrics."""
    rng = np.random.default_rng(0)
    names = [f"m{k}" for k in range(count)]
    bandit = kb.Bandit(space, metrics=names if goal else None, rng=0, **goal)
    start = time.perf_counter()
    for _ in range(rounds):
        trial = bandit.ask()
        values = np.sin(3 * sum(trial.params.values()) + np.arange(count)) + rng.normal(0, 0.1, count)
        bandit.tell(trial, dict(zip(names, values, strict=True)) if goal else values[0])
    return time.perf_counter() - start


def costs(repeats: int = 5) -> Iterator[list[str]]:
    spaces = {"100 arms": kb.Arms(np.linspace(0, 1, 100)), "A box of two": {"x": kb.Real(0, 1), "y": kb.Real(0, 1)}}
    for name, space in spaces.items():
        for count in (2, 4):
            names = [f"m{k}" for k in range(count)]
            goals = [
                {"objective": " + ".join(names)},
                {"objective": "m0", "constraints": [f"{each} <= 0.5" for each in names[1:]]},
                {"objective": names},
            ]
            ratios = [[seconds(space, count, **goal) / seconds(space, 1) for _ in range(repeats)] for goal in goals]
            yield [name, str(count), *(figure(round(np.median(each), 1)) for each in ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parser.add_argument("--seeds", type=int, default=12)
    args = parser.parse_args()
    logging.getLogger("kernelbandits").setLevel(logging.ERROR)
    for task in TASKS:
        header = [HEADINGS[task], "Default", "Optuna TPE", "Ratio", "Optuna GP", "Ratio"]
        table(header, beside_peers(task, args.tables, range(args.seeds)))
    table(
        ["Time over one metric's", "Metrics", "Their sum", "One, with constraints on the rest", "Their front"], costs()
    )
    print(
        f"Revenue from rare purchases: {mean_and_error([revenue(seed) for seed in range(5)])} of uniform play's regret."
    )


if __name__ == "__main__":
    main()
