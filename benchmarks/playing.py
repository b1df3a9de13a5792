"""Runs on the regret problems, kept in a CSV file for each player, so that a long job can be stopped and resumed."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from problems import Problem, Table, problems
from set_aside_problems import set_aside_problems

import kernelbandits as kb

MARKS = (1, 2, 3, 5, 10, 30, 100, 300, 1000, 3000, 10_000)
COLUMNS = ("problem", "seed", "round", "regret", "shortfall", "gap", "holds")
RECORDED = Path(__file__).parent / "results"

Player = Callable[[Problem, int], Iterator[tuple[int | np.ndarray, kb.Bandit | None]]]
"""Plays a problem from a seed for ever. It yields each point played, and a bandit if that is to be read."""

Runs = dict[str, dict[int, dict[str, list[float]]]]
"""By problem, round and column, the value in each run. Regret, shortfall and gap are in rounds of uniform play."""


def point_of(problem: Problem, choice: kb.Trial | kb.Best) -> int | np.ndarray:
    return choice.arm if isinstance(problem, Table) else np.array(list(choice.params.values()))


def space_of(problem: Problem) -> kb.Arms | dict:
    if isinstance(problem, Table):
        return kb.Arms(problem.columns)
    space = {f"x{i}": kb.Real(0, 1) for i in range(problem.dimension)}
    if problem.levels:
        space["x0"] = kb.Choice([(level + 0.5) / problem.levels for level in range(problem.levels)])
    return space


def bandit_with(policy: kb.Policy | None, problem: Problem, seed: int) -> Iterator:
    """A `Player`, given the policy. Only the default is read."""
    rng = np.random.default_rng(seed)
    bandit = kb.Bandit(space_of(problem), policy=policy, rng=seed)
    while True:
        trial = bandit.ask()
        point = point_of(problem, trial)
        bandit.tell(trial, problem.pull(point, rng))
        yield point, None if policy else bandit


def _reading(problem: Problem, bandit: kb.Bandit) -> list[str]:
    best = bandit.best()
    mean = problem.mean(point_of(problem, best))
    losses = problem.best - mean, bandit.certificate().gap
    return [*(f"{loss / problem.uniform_regret:.5g}" for loss in losses), str(int(best.lower <= mean <= best.upper))]


def _run(player: Player, tables: Path | None, rounds: int, job: tuple[str, int]) -> list[list]:
    name, seed = job
    problem = (problems(tables) | set_aside_problems(tables))[name](seed)
    regret = 0.0
    rows = []
    for t, (point, bandit) in zip(range(1, rounds + 1), player(problem, seed), strict=False):
        regret += (problem.best - problem.mean(point)) / problem.uniform_regret
        if t in MARKS:
            rows.append([name, seed, t, f"{regret:.4g}", *(_reading(problem, bandit) if bandit else ())])
    return rows


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def record(
    path: Path, player: Player, tables: Path | None, names: Iterable[str], seeds: int, rounds: int, workers: int
) -> None:
    """Add the runs that the file lacks."""
    known = {(row["problem"], int(row["seed"]), int(row["round"])) for row in _rows(path)}
    jobs = [(name, seed) for seed in range(seeds) for name in names if (name, seed, rounds) not in known]
    with path.open("a", newline="") as file, ProcessPoolExecutor(workers) as pool:
        writer = csv.writer(file, lineterminator="\n")
        if not file.tell():
            writer.writerow(COLUMNS)
        for rows in pool.map(partial(_run, player, tables, rounds), jobs):
            writer.writerows(row for row in rows if tuple(row[:3]) not in known)
            file.flush()


def load(path: Path) -> Runs:
    runs: Runs = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for row in _rows(path):
        for column in COLUMNS[3:]:
            if row[column]:
                runs[row["problem"]][int(row["round"])][column].append(float(row[column]))
    return runs
