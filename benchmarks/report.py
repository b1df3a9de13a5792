"""What the benchmark scripts share."""

import resource
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

SPREAD = {"Median": 50, "99th percentile": 99, "Worst": 100}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def span(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{figure(seconds * 1e6)} µs"
    return f"{figure(seconds * 1e3)} ms" if seconds < 1 else f"{figure(seconds)} s"


def spread(seconds: Sequence[float]) -> list[str]:
    """The `SPREAD` of some rounds; blanks for a single figure."""
    return [span(value) if len(seconds) > 1 else "" for value in np.percentile(seconds, list(SPREAD.values()))]


def mean_and_error(values: Sequence[float]) -> str:
    return f"{figure(np.mean(values))} ± {figure(float(f'{np.std(values, ddof=1) / len(values) ** 0.5:.2g}'))}"


def peak_megabytes() -> float:
    """Linux starts `ru_maxrss` at the peak of the parent process, so there it is read from /proc."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # macOS counts bytes
