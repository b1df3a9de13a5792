"""Time stored studies and the command line, and print a Markdown table.

python benchmarks/storage.py --peers PYTHON    # an interpreter that has Optuna
"""

import argparse
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import kernelbandits as kb

POINTS = np.linspace(0, 1, 100)
MEANS = np.sin(6 * POINTS)
FIXED = kb.Model(kb.Matern(2.5, 0.2), noise=0.1, norm_bound=3.0)
SETTINGS = {"the default": {}, "IGP-UCB": {"model": FIXED, "policy": kb.IGPUCB()}}
REOPENED = ("the default", 200_000), ("IGP-UCB", 200_000), ("IGP-UCB", 2_000_000)

REOPEN = """
import sys, time
start = time.perf_counter()
from kernelbandits import Bandit
import kernelbandits.storage.log, kernelbandits.storage.sqlite
imported = time.perf_counter()
with Bandit.load(sys.argv[1]) as bandit:
    bandit.ask()
    print(time.perf_counter() - imported, imported - start)
"""
OPTUNA = """
import math, sys, time, optuna
optuna.logging.set_verbosity(optuna.logging.ERROR)
study = optuna.create_study(storage="sqlite:///" + sys.argv[1], sampler=optuna.samplers.RandomSampler(0))
start = time.perf_counter()
for _ in range(int(sys.argv[2])):
    trial = study.ask()
    study.tell(trial, math.sin(6 * trial.suggest_int("arm", 0, 99) / 99))
print((time.perf_counter() - start) / int(sys.argv[2]), optuna.__version__)
"""


def output(*words: object) -> list[str]:
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def play(bandit: kb.Bandit, rounds: int) -> float:
    """Seconds for each ask and tell."""
    noise = np.random.default_rng(0).normal(0, 0.1, rounds)
    start = time.perf_counter()
    for error in noise:
        trial = bandit.ask()
        bandit.tell(trial, MEANS[trial.arm] + error)
    return (time.perf_counter() - start) / rounds


def bare_commits(path: Path, rounds: int) -> float:
    """Seconds for two commits of one short row, flushed as ours are."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript("PRAGMA synchronous=EXTRA; PRAGMA fullfsync=ON; CREATE TABLE rows (body BLOB)")
        start = time.perf_counter()
        for _ in range(2 * rounds):
            connection.execute("INSERT INTO rows VALUES (?)", (bytes(80),))
        return (time.perf_counter() - start) / rounds


def fill(path: Path, kind: str, results: int) -> None:
    """Play in memory and store that run's events in one write, which spares two flushes to disk a round."""
    bandit = kb.Bandit(kb.Arms(POINTS), rng=0, **SETTINGS[kind])
    play(bandit, results)
    bandit.save(path)


def command(repeats: int, *words: object) -> str:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output(sys.executable, "-m", "kernelbandits", *words)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f} s (first: {times[0]:.2f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter with Optuna; without it, no ratio")
    parser.add_argument("--rounds", type=int, default=1000, help="stored rounds to time")
    parser.add_argument("--repeats", type=int, default=5, help="each figure is the median of so many runs")
    parser.add_argument("--folder", help="where the studies go; its disk decides the cost of a flush")
    args = parser.parse_args()
    runs = range(args.repeats)

    print("| Measurement | Result |\n|---|---|")
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder, peer = Path(name), None
        if args.peers:
            answers = [output(args.peers, "-c", OPTUNA, folder / f"optuna{run}.db", args.rounds) for run in runs]
            peer = statistics.median(float(seconds) for seconds, _ in answers)
            print(f"| Stored ask + tell, Optuna {answers[0][1]} with its random sampler | {1e3 * peer:.2f} ms |")
        for kind, settings in SETTINGS.items():
            times = []
            for run in runs:
                with kb.Bandit(kb.Arms(POINTS), storage=folder / f"{kind}{run}.db", rng=run, **settings) as bandit:
                    times.append((play(bandit, args.rounds), bare_commits(folder / f"{kind}{run}.bare", args.rounds)))
            own, bare = np.median(times, axis=0)
            ratios = f"{own / bare:.2f} of two bare commits" + (
                f", {peer / own:.1f}× as fast as Optuna" if peer else ""
            )
            print(f"| Stored ask + tell, {kind}, over {args.rounds:,} rounds | {1e3 * own:.2f} ms: {ratios} |")
        for kind, results in REOPENED:
            fill(path := folder / f"{kind} {results}.db", kind, results)
            pairs = [list(map(float, output(sys.executable, "-c", REOPEN, path))) for _ in runs]
            load, imports = np.median(pairs, axis=0)
            what = f"Load + first ask, {results:,} results on 100 arms, {kind}"
            print(f"| {what} | {load:.2f} s, after {imports:.2f} s of imports |")
        fill(folder / "small.db", "the default", 200)
        print(f"| `kernelbandits --help` | {command(args.repeats, '--help')} |")
        print(f"| `kernelbandits ask`, 200 results | {command(args.repeats, 'ask', folder / 'small.db')} |")


if __name__ == "__main__":
    main()
