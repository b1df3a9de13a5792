"""Records Optuna under a limit and on a front. Runs in the peers' environment, and skips what is recorded."""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import torch
from outcomes import RECORDED, ROUNDS, TASKS, Problem, problems, recorded
from regret_peers import point_in, rows_of

SAMPLERS = {"optuna-tpe": optuna.samplers.TPESampler, "optuna-gp": optuna.samplers.GPSampler}


def play(sampler: type, task: str, problem: Problem, seed: int) -> float:
    rng = np.random.default_rng(seed)
    study = optuna.create_study(sampler=sampler(seed=seed), directions=["maximize"] * (1 + (task == "front")))
    suggest = rows_of(problem, rng) if problem.columns else partial(point_in, problem.dimension)
    points = []
    for _ in range(ROUNDS):
        trial = study.ask()
        points.append(suggest(trial))
        first, second = problem.pull(points[-1], rng)
        if task == "limit":
            trial.set_constraint("second", problem.least - second)
        study.tell(trial, first if task == "limit" else [first, second])
    return problem.judged(task, points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--peers", nargs="+", default=list(SAMPLERS), choices=list(SAMPLERS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.set_num_threads(1)
    RECORDED.mkdir(exist_ok=True)
    for peer in args.peers:
        done = recorded(peer)
        for seed, (name, make), task in product(range(args.seeds), problems(args.tables).items(), TASKS):
            if (task, name, seed) not in done:
                figure = play(SAMPLERS[peer], task, make(seed), seed)
                with (RECORDED / f"{peer}.csv").open("a", encoding="utf-8") as file:
                    print(task, name, seed, f"{figure:.5g}", sep=",", file=file)


if __name__ == "__main__":
    main()
