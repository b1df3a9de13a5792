"""The experiments of `kernelbandits reproduce` that test the guarantees. Each is imported only when it is run."""

import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kernelbandits._checks import whole
from kernelbandits.simulation.rows import Tables

MAX_ROUNDS, MAX_TRIALS = 1_000_000, 100_000
_MODULES = {
    "coverage": "coverage",
    "concentration": "concentration",
    "bounds": "bounds",
    "certificates": "certificates",
    "continuous": "continuous",
    "grid-refinement": "refinement",
    "unknown-kernel": "unknown_kernel",
    "drift": "drift",
    "safety": "safety",
    "calibration": "calibration.tables",
}


def _run(
    name: str,
    out: Path,
    *,
    rounds: int | None,
    trials: int | None,
    data: Path | None,
    seed: int,
    progress: Callable[[int, int], None],
) -> Tables:
    from kernelbandits.simulation.experiments.claims.files import write_findings
    from kernelbandits.simulation.sensor_data import load_sensors

    module, given = _MODULES[name], {"rounds": (rounds, MAX_ROUNDS), "trials": (trials, MAX_TRIALS)}
    sizes = {key: whole(key, value, 1, most) for key, (value, most) in given.items() if value is not None}
    seed = whole("seed", seed, 0)
    experiment = pkgutil.resolve_name(f"{__package__}.{module}")
    measure = experiment.measure
    if name == "drift" and data is not None:
        kind: Any = "light" if data.suffix.lower() == ".mat" or (data / "iw_data_all.mat").exists() else "temperature"
        measure = partial(experiment.measure_sensors, sensors=load_sensors(data, kind))
    out.mkdir(parents=True, exist_ok=True)
    return write_findings(measure(progress, seed, **sizes), out, name)


EXPERIMENTS: dict[str, Callable[..., Tables]] = {name: partial(_run, name) for name in _MODULES}
