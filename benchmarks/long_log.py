"""`freeze(log=)` and `evaluate(log=)` on long Parquet logs: their speed, their memory, and the policy's regret."""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from report import figure, peak_megabytes, span, table
from scipy import special

import kernelbandits as kb

ARMS, ROWS_IN_A_FILE = 10, 250_000


def rates(users: np.ndarray) -> np.ndarray:
    width = users.shape[1]
    return special.expit(users @ np.random.default_rng(0).normal(0, width**-0.5, (width, ARMS)) - 3)


def write(folder: Path, rows: int, width: int) -> list[str]:
    """Uniform choices, with keys of 32 characters."""
    paths = []
    for part in range(rows // ROWS_IN_A_FILE):
        rng = np.random.default_rng([1, part])
        users, arms = rng.standard_normal((ROWS_IN_A_FILE, width), np.float32), rng.integers(ARMS, size=ROWS_IN_A_FILE)
        columns = {
            "key": np.frombuffer(rng.bytes(16 * ROWS_IN_A_FILE).hex().encode(), "S32").astype(str),
            "item": np.array(list("abcdefghij"))[arms],
            "user": pa.FixedSizeListArray.from_arrays(users.ravel(), width),
            "probability": np.full(ROWS_IN_A_FILE, 1 / ARMS),
            "reward": rng.random(ROWS_IN_A_FILE) < rates(users)[np.arange(ROWS_IN_A_FILE), arms],
        }
        paths.append(str(folder / f"{width}-{part}.parquet"))
        pq.write_table(pa.table(columns), paths[-1], use_dictionary=["item"])
    return paths


def measure(width: int, workers: int, other: str, paths: list[str]) -> None:
    """In a process of its own, for the sake of its peak memory. What is evaluated was fitted on an `other` file."""
    logging.disable(logging.WARNING)
    bandit = kb.Bandit(kb.Arms({"item": list("abcdefghij")}), context={"user": kb.Vector(width)}, rng=0)
    cluster = nullcontext()
    if workers:
        from distributed import Client

        cluster = Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster:
        candidate = bandit.freeze(log=other)
        start = time.perf_counter()
        policy = bandit.freeze(floor=0.0, log=paths)
        frozen, peak = time.perf_counter(), peak_megabytes()
        bandit.evaluate(candidate, log=paths)
        evaluated = time.perf_counter()
    users = np.random.default_rng(2).normal(size=(20_000, width))
    chances, means = np.array([policy.probabilities({"user": user}) for user in users]), rates(users)
    share = (np.vecdot(chances, means).mean() - means.mean()) / (means.max(axis=1).mean() - means.mean())
    print(json.dumps([frozen - start, peak, evaluated - frozen, share, policy.version]))


def rows(longest: int) -> Iterator[list[str]]:
    for width in (16, 64):
        with tempfile.TemporaryDirectory() as folder:
            *paths, other = write(Path(folder), longest + ROWS_IN_A_FILE, width)
            for size, workers in ((longest // 20, 0), (longest, 0), (longest, 2)):
                arguments = [width, workers, other, paths[: size // ROWS_IN_A_FILE]]
                output = subprocess.check_output([sys.executable, __file__, "--measure", json.dumps(arguments)])
                freezing, peak, evaluating, share, version = json.loads(output)
                where = f"{workers} Dask workers" if workers else "One core"
                speeds = [span(freezing), figure(size / freezing), f"{peak:,.0f} MB", figure(size / evaluating)]
                yield [str(width), f"{size:,}", where, *speeds, f"{share:.3f}", f"`{version[:6]}`"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="of the longest log, which takes 6 GB of disk")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        measure(*args.measure)
    else:
        header = ["Inputs", "Rows", "On", "`freeze`", "Rows a second", "Peak memory", "`evaluate`, rows a second"]
        table([*header, "Share of the best gain", "Version"], rows(args.rows))
