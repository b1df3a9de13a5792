"""How `compare` scales: two cores against one, and the cost of a task on each kind of worker. Prints Markdown."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import Executor

os.environ.setdefault("OMP_NUM_THREADS", "1")

import loky
import numpy as np

import kernelbandits as kb
from kernelbandits.simulation import paper

WORLD = paper.RandomFunction(kb.Matern(2.5, 0.2))
TINY = kb.Environment(kb.Arms([0.0, 1.0]), [0.0, 1.0], noise=0.1), kb.Model(kb.Matern(2.5, 0.2), noise=0.1)


class PlainUCB(kb.Policy):
    def score(self, belief: kb.Belief) -> np.ndarray:
        return belief.mean + 2 * belief.std


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def speed_up(name: str, policies: object, rounds: int, trials: int, repeats: int) -> str:
    """Starting the processes counts; compiling does not."""
    kb.compare(WORLD, policies, rounds=min(rounds, 2000), trials=1, rng=0, workers=1)
    one, two = (
        seconds(lambda n=n: kb.compare(WORLD, policies, rounds=rounds, trials=trials, rng=0, workers=n), repeats)
        for n in (1, 2)
    )
    return f"| {name}: {trials} trials of {rounds:,} rounds | {one:.2f} s | {two:.2f} s | {one / two:.2f}× |"


def per_task(executor: Executor | None, tasks: int, repeats: int) -> float:
    """Milliseconds for a run of one round, on one worker that is already running."""
    where = {"executor": executor} if executor else {"workers": 1}
    kb.compare(TINY, kb.UCB(), rounds=1, trials=4, rng=0, **where)
    return 1e3 * seconds(lambda: kb.compare(TINY, kb.UCB(), rounds=1, trials=tasks, rng=0, **where), repeats) / tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that the script works")
    rounds, trials, tasks, repeats = (2000, 2, 10, 1) if parser.parse_args().quick else (30_000, 16, 1000, 3)
    print("| `compare`, 100 arms, Matérn 5/2 | One core | Two cores | Speed-up |\n|---|--:|--:|--:|")
    print(speed_up("Five compiled policies, threads", paper.five_policies(), rounds, trials, repeats))
    print(speed_up("A policy in plain Python, processes", PlainUCB(), rounds, trials, repeats))

    from distributed import Client, LocalCluster

    costs = {"This process": per_task(None, tasks, repeats)}
    with loky.ProcessPoolExecutor(1) as pool:
        costs["A local process"] = per_task(pool, tasks, repeats)
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster, Client(cluster) as dask:
        costs["A Dask worker on loopback"] = per_task(dask.get_executor(pure=False), tasks, repeats)
    print(f"\n| {tasks:,} runs of one round on | Per run | Overhead | Runs a second |\n|---|--:|--:|--:|")
    for name, cost in costs.items():
        print(f"| {name} | {cost:.2f} ms | {cost - costs['This process']:.2f} ms | {1e3 / cost:,.0f} |")


if __name__ == "__main__":
    main()
