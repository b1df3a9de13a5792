"""The experiments that `kernelbandits reproduce` knows by name."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from kernelbandits.io.config.files import choices
from kernelbandits.simulation import paper
from kernelbandits.simulation.comparison import compare
from kernelbandits.simulation.experiments.claims import named as claims
from kernelbandits.simulation.experiments.sensors import run_sensors
from kernelbandits.simulation.jobs import Source
from kernelbandits.simulation.plan import Progress
from kernelbandits.simulation.rows import Tables
from kernelbandits.simulation.sensor_data import WHERE_TO_GET
from kernelbandits.simulation.summary import write_comparison

Experiment = Callable[..., Tables]
"""Called as `run(out, *, rounds, trials, data, seed, progress)`. It writes into `out` and gives titled tables."""

_COMMON = {
    "status": "recalled or chosen here; not checked against the paper's text",
    "noise": f"Gaussian; R² = λ = {paper.NOISE_SHARE:.0%} of f's range",
    "norm_bound": f"B² = αᵀKα with α = (K + {paper.RIDGE} I)⁻¹y",
}
_RANDOM = {"arms": "uniform on [0, 1]", "function": "y ~ N(0, K); f = Kα (RKHS) or f = y (GP sample)"}
_KNOWN = {
    "arms": "100 per dimension, uniform on the unit cube, which for Rosenbrock is mapped to [−2.048, 2.048]²",
    "function": "f = y: negated, and standardised over the arms",
    "kernel": repr(paper.KERNELS["squared exponential"]),
}


def _run(
    environments: Mapping[str, Source],
    design: dict[str, Any],
    out: Path,
    *,
    rounds: int | None,
    trials: int | None,
    data: Path | None,
    seed: int,
    progress: Progress,
) -> Tables:
    out.mkdir(parents=True, exist_ok=True)
    rounds, trials = rounds or 30_000, trials or 25
    result = compare(environments, paper.five_policies(), rounds=rounds, trials=trials, rng=seed, progress=progress)
    return write_comparison(result, out, settings={"design": _COMMON | design})


_SYNTHETIC = {
    f"{kind}, {name}": paper.RandomFunction(kernel, rkhs=kind == "RKHS")
    for kind in ("RKHS", "GP sample")
    for name, kernel in paper.KERNELS.items()
}
EXPERIMENTS: dict[str, Experiment] = {
    "synthetic": partial(_run, _SYNTHETIC, _RANDOM),
    "rosenbrock": partial(_run, {"Rosenbrock": paper.KNOWN["rosenbrock"]}, _KNOWN),
    "hartmann3": partial(_run, {"Hartmann-3": paper.KNOWN["hartmann3"]}, _KNOWN),
    "temperature": partial(run_sensors, "temperature"),
    "light": partial(run_sensors, "light"),
}


def find(names: Iterable[str], data: Path | None) -> dict[str, Experiment]:
    """The named experiments, or an error before any has run."""
    names = list(names)
    known = EXPERIMENTS | claims.EXPERIMENTS
    for name in names:
        if name not in known:
            raise ValueError(f"there is no experiment {name!r}. {choices(name, known)}")
        if name in WHERE_TO_GET and (data is None or not data.exists()):
            problem = "needs --data" if data is None else f"finds nothing at {data}"
            raise ValueError(f"{name} {problem}: give a folder, or a table of times × sensors. {WHERE_TO_GET[name]}")
    if data is not None and set(names) <= EXPERIMENTS.keys() - WHERE_TO_GET.keys():
        raise ValueError(f"{names[0]} reads no --data; name the experiment that does: temperature or light")
    return {name: known[name] for name in names}
