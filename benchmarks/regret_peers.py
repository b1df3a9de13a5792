"""Regret of BoTorch and Optuna over 100 rounds. Runs in the peers' environment.

Each finished run is appended to a CSV file, and runs found there are skipped: BoTorch needs hours for all seeds.
"""

import argparse
import csv
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import optuna
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from problems import Box, Table, problems

ROUNDS = 100


def features(table: Table) -> torch.Tensor:
    """Numbers scaled to [0, 1] and text one-hot."""
    blocks = []
    for column in map(np.array, table.columns.values()):
        if column.dtype.kind == "U":
            blocks.append(column[:, None] == np.unique(column))
        else:
            blocks.append(((column - column.min()) / np.ptp(column))[:, None])
    return torch.tensor(np.hstack(blocks).astype(float))


def botorch_ucb(width: float) -> Callable[[Box | Table, int], list]:
    def run(problem: Box | Table, seed: int) -> list:
        rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        arms = features(problem) if isinstance(problem, Table) else None
        if isinstance(problem, Table):
            played = list(rng.choice(len(problem.measurements), 10, replace=False))
        else:
            played = list(rng.random((10, problem.dimension)))
        rewards = [problem.pull(x, rng) for x in played]
        while len(played) < ROUNDS:
            inputs = torch.tensor(np.array(played))
            model = SingleTaskGP(inputs if arms is None else arms[inputs], torch.tensor(rewards).double()[:, None])
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            score = UpperConfidenceBound(model, beta=width**2)
            if arms is None:
                bounds = torch.tensor([[0.0], [1.0]]).double().repeat(1, inputs.shape[1])
                played.append(optimize_acqf(score, bounds, q=1, num_restarts=10, raw_samples=512)[0][0].numpy())
            else:
                with torch.no_grad():
                    played.append(int(score(arms[:, None]).argmax()))
            rewards.append(problem.pull(played[-1], rng))
        return played

    return run


def optuna_study(sampler: type) -> Callable[[Box | Table, int], list]:
    def run(problem: Box | Table, seed: int) -> list:
        if isinstance(problem, Table):  # a table is not a full grid, so Optuna has no space for it
            return []
        rng, played = np.random.default_rng(seed), []

        def objective(trial: optuna.Trial) -> float:
            played.append(np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(problem.dimension)]))
            return problem.pull(played[-1], rng)

        optuna.create_study(sampler=sampler(seed=seed), direction="maximize").optimize(objective, ROUNDS)
        return played

    return run


PEERS = {
    "optuna-tpe": optuna_study(optuna.samplers.TPESampler),
    "optuna-gp": optuna_study(optuna.samplers.GPSampler),
    "botorch-1sigma": botorch_ucb(1.0),
    "botorch-2sigma": botorch_ucb(2.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the three public tables")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--problems", nargs="+")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "regret_peers.csv")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.set_num_threads(1)
    if not args.out.exists():
        args.out.parent.mkdir(parents=True, exist_ok=True)
        args.out.write_text("peer,problem,seed,regret,cpu_seconds\n")
    done = {tuple(row[:3]) for row in csv.reader(args.out.read_text().splitlines())}
    chosen = {name: p for name, p in problems(args.tables).items() if not args.problems or name in args.problems}
    for seed in range(args.seeds):
        for name, problem in chosen.items():
            for peer in args.peers:
                start = time.process_time()
                if (peer, name, str(seed)) not in done and (played := PEERS[peer](problem, seed)):
                    regret = ROUNDS * problem.best - sum(map(problem.mean, played))
                    with args.out.open("a") as file:
                        print(
                            peer, name, seed, f"{regret:.6g}", f"{time.process_time() - start:.2f}", sep=",", file=file
                        )


if __name__ == "__main__":
    main()
