"""Time the workloads under this code and under the first release, in turns, each in a fresh process on one core."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from limits import bandwidth, flops, update_seconds
from report import SPREAD, figure, span, spread, table
from workloads import Measured

HERE = Path(__file__).parent
SOURCE = HERE.parent / "src"
RELEASE = "b06ff88"
TURNS = 3
PATIENCE = 60  # seconds; a workload that has taken longer gets no further turn
MILLION_ARMS = "stated 1000000 100"


def measure(workload: str, source: Path, threads: int = 1) -> Measured:
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, HERE / "workloads.py", *workload.split()], env=environment)
    return Measured(*json.loads(output))


def in_turns(workload: str, *sides: tuple[Path, int]) -> list[Measured]:
    """Each side's median turn."""
    turns = []
    start = time.perf_counter()
    while len(turns) < TURNS and (len(turns) != 1 or time.perf_counter() - start < PATIENCE):
        turns.append([measure(workload, *side) for side in sides])
    return [sorted(own, key=lambda run: np.mean(run.seconds))[len(own) // 2] for own in zip(*turns, strict=True)]


def workloads() -> dict[str, tuple[str, float]]:
    """By label: the words for `workloads.py`, and the least seconds that the method needs for a round or the call."""
    scoring = 12 * 800 / bandwidth(8000)  # twelve passes over 100 numbers
    update = update_seconds(256)
    with_context = update + 10 * 3 * 256**2 / flops()  # ten arms through L and S
    return {
        "`simulate`, the default, 100 arms, 30,000 rounds": ("simulated_default 0", scoring),
        "The same under a fixed model": ("simulated_default 1", scoring),
        "`ask` + `tell`, IGP-UCB, 100 arms": ("stated 100 20000", scoring),
        "The same on 1,000,000 arms": (MILLION_ARMS, 5 * 8e6 / bandwidth(32 * 10**6)),  # five passes for the bounds
        "The default on 5,000 named arms": ("named 5000 100", 2e6 / bandwidth(2 * 10**6)),  # 50 rows of the kernel
        "The default, 10 arms and five context inputs": ("with_context 0 1000", with_context),
        "The same with 1,000 pending": ("with_context 1000 1000", with_context + update),
        "`ask_batch(1000)`, a box of four inputs": ("batch 1000", 1000 * update),
        "The first ask on 1,000,000 results with a continuous context": ("first_ask 1000000", 2e6 * 256**2 / flops()),
    }


def memory(run: Measured) -> str:
    return f"{run.before:,.0f} + {run.megabytes - run.before:,.0f}" if run.before else f"{run.megabytes:,.0f}"


def comparisons(release: Path) -> Iterator[list[str]]:
    for label, (workload, least) in workloads().items():
        now, then = in_turns(workload, (SOURCE, 1), (release, 1))
        ours, theirs = np.mean(now.seconds), np.mean(then.seconds)
        ratios = f"**{figure(theirs / ours)}×**", f"{figure(ours / least)}×"
        yield [label, span(ours), *spread(now.seconds), span(theirs), *ratios, f"{memory(now)} ({memory(then)})"]


def main() -> None:
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=HERE.parent)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch, filter="data")
        header = ["Workload", "Now", *SPREAD, "Then", "Faster", "Above the limit", "Peak MB (then)"]
        table(header, comparisons(Path(scratch) / "src"))
    sizes = 250, 1000, 2000, 4000, 10_000
    each = [span(in_turns(f"batch {size}", (SOURCE, 1))[0].seconds[0] / size) for size in sizes]
    table(["A batch of", *(f"{size:,}" for size in sizes)], [["Each trial", *each]])
    one, two = (np.mean(run.seconds) for run in in_turns(MILLION_ARMS, (SOURCE, 1), (SOURCE, 2)))
    print(f"On 1,000,000 arms, two cores are {one / two:.2f} times as fast as one.")


if __name__ == "__main__":
    main()
