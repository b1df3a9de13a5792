"""Time the workloads, each in a fresh process on one core."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from limits import bandwidth, update_seconds
from report import SPREAD, figure, span, spread, table
from workloads import Measured

HERE = Path(__file__).parent
SOURCE = HERE.parent / "src"
TURNS = 3
PATIENCE = 40  # seconds; a workload that has taken longer gets no further turn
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


def workloads() -> dict[str, tuple[str, float | None]]:
    """By label: the words for `workloads.py`, and the least seconds that the method needs, where that is known."""
    scoring = 12 * 800 / bandwidth(8000)  # twelve passes over 100 numbers
    update = update_seconds(256)
    return {
        "`simulate`, the default, 100 arms, 30,000 rounds": ("simulated_default 0", scoring),
        "The same under a fixed model": ("simulated_default 1", scoring),
        "`ask` + `tell`, the default, 100 arms, 5,000 rounds": ("default_on_arms 5000", scoring),
        "`ask` + `tell`, IGP-UCB, 1,000,000 arms": (MILLION_ARMS, 5 * 8e6 / bandwidth(32 * 10**6)),  # five passes
        "The default on 5,000 named arms": ("named 5000 100", 2e6 / bandwidth(2 * 10**6)),  # 50 rows of the kernel
        "The default, 10 arms and five context inputs": ("with_context 0 1000", None),
        "The same with 1,000 pending": ("with_context 1000 1000", None),
        "`ask_batch(1000)`, a box of four inputs": ("batch 1000", 1000 * update),
        "The default on a box of 20 inputs, 3,000 rounds": ("on_a_box 20 3000", None),
        "The first ask after 16,000 results on a box of six inputs": ("first_ask 6 16000", None),
        "The same with 32 inputs": ("first_ask 32 16000", None),
        "Import 1,000,000 results with one continuous context, and ask": ("import_and_ask 1000000 0", None),
        "The same on 10 arms with five context inputs": ("import_and_ask 1000000 1", None),
        "One correction among 100,000 results on 100 arms": ("correction 100000", None),
    }


def rows(only: list[str], other: Path | None) -> Iterator[list[str]]:
    for label, (workload, least) in workloads().items():
        if not only or workload.split()[0] in only:
            own, *others = in_turns(workload, *((source, 1) for source in (SOURCE, other) if source))
            mean = np.mean(own.seconds)
            cells = [label, span(mean), *spread(own.seconds), f"{figure(mean / least)}×" if least else ""]
            compared = [f"{figure(np.mean(each.seconds) / mean)}× as long, {each.megabytes:,.0f} MB" for each in others]
            yield [*cells, f"{own.megabytes:,.0f}", *compared]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="the src folder of another checkout, to time in turns with this")
    parser.add_argument("only", nargs="*", help="functions of workloads.py; by default all")
    args = parser.parse_args()
    header = ["Workload", "Time", *SPREAD, "Above the limit", "Peak MB", *["The other code"] * bool(args.against)]
    table(header, rows(args.only, args.against))
    if not args.only:
        sizes = 250, 1000, 4000, 10_000
        each = [span(measure(f"batch {size}", SOURCE).seconds[0] / size) for size in sizes]
        table(["A batch of", *(f"{size:,}" for size in sizes)], [["Each trial", *each]])
        one, two = (np.mean(run.seconds) for run in in_turns(MILLION_ARMS, (SOURCE, 1), (SOURCE, 2)))
        print(f"On 1,000,000 arms, two cores are {one / two:.2f} times as fast as one.")


if __name__ == "__main__":
    main()
