"""Records the regret of BoTorch and Optuna. Runs in the peers' environment, and skips the runs already recorded."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from playing import RECORDED, record
from problems import Problem, Table, problems

RANDOM_ROUNDS = 4  # before BoTorch's first fit; more only add to its regret


def features(table: Table) -> torch.Tensor:
    """Numbers scaled to [0, 1] and text one-hot."""
    blocks = []
    for column in map(np.array, table.columns.values()):
        if column.dtype.kind == "U":
            blocks.append(column[:, None] == np.unique(column))
        else:
            blocks.append(((column - column.min()) / (np.ptp(column) or 1))[:, None])
    return torch.tensor(np.hstack(blocks).astype(float))


def botorch_ucb(width: float, problem: Problem, seed: int) -> Iterator:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    arms = features(problem) if isinstance(problem, Table) else None
    played = []
    rewards = []
    while True:
        if len(played) < RANDOM_ROUNDS:
            point = rng.random(problem.dimension) if arms is None else int(rng.integers(len(arms)))
        else:
            inputs = torch.tensor(np.array(played))
            model = SingleTaskGP(inputs if arms is None else arms[inputs], torch.tensor(rewards).double()[:, None])
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            point = _highest_bound(model, width, arms)
        played.append(point)
        rewards.append(problem.pull(point, rng))
        yield point, None


def _highest_bound(model: SingleTaskGP, width: float, arms: torch.Tensor | None) -> int | np.ndarray:
    if arms is None:
        bounds = torch.tensor([[0.0], [1.0]]).double().repeat(1, model.train_inputs[0].shape[1])
        score = UpperConfidenceBound(model, beta=width**2)
        return optimize_acqf(score, bounds, q=1, num_restarts=10, raw_samples=512)[0][0].numpy()
    with torch.no_grad():  # in parts, which is many times as fast as one batch for each arm
        parts = [model.posterior(part) for part in arms.split(256)]
        return int(torch.cat([part.mean + width * part.variance.sqrt() for part in parts]).argmax())


def optuna_study(sampler: type, problem: Problem, seed: int) -> Iterator:
    rng = np.random.default_rng(seed)
    study = optuna.create_study(sampler=sampler(seed=seed), direction="maximize")
    suggest = rows_of(problem, rng) if isinstance(problem, Table) else partial(point_in, problem.dimension)
    while True:
        trial = study.ask()
        point = suggest(trial)
        study.tell(trial, problem.pull(point, rng))
        yield point, None


def point_in(dimension: int, trial: optuna.Trial) -> np.ndarray:
    return np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(dimension)])


def rows_of(table: Table, rng: np.random.Generator) -> partial:
    """A table is not a full grid, so Optuna suggests a level in each column, and the nearest row is played."""
    columns = {name: np.unique(column, return_inverse=True) for name, column in table.columns.items()}
    return partial(_nearest_row, columns, rng.permutation(len(table.means)))


def _nearest_row(columns: dict, order: np.ndarray, trial: optuna.Trial) -> int:
    squares = np.zeros(len(order))
    for name, (levels, ranks) in columns.items():
        if levels.dtype.kind == "U" or len(levels) <= 2:
            squares += ranks != trial.suggest_categorical(name, range(len(levels)))
        else:
            squares += ((ranks - trial.suggest_int(name, 0, len(levels) - 1)) / (len(levels) - 1)) ** 2
    return int(order[squares[order].argmin()])


# Each peer, with its rounds. A refit in every round takes the Gaussian processes too long beyond 100.
PEERS = {
    "optuna-tpe": (partial(optuna_study, optuna.samplers.TPESampler), 1000),
    "optuna-gp": (partial(optuna_study, optuna.samplers.GPSampler), 100),
    "botorch-1sigma": (partial(botorch_ucb, 1.0), 100),
    "botorch-2sigma": (partial(botorch_ucb, 2.0), 100),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--problems", nargs="+")
    parser.add_argument("--rounds", type=int, help="fewer than a peer's own")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.set_num_threads(1)
    names = args.problems or list(problems(args.tables))
    for peer in args.peers:
        player, rounds = PEERS[peer]
        record(RECORDED / f"{peer}.csv", player, args.tables, names, args.seeds, args.rounds or rounds, args.workers)


if __name__ == "__main__":
    main()
