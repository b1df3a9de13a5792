"""Load real sensor readings as a complete times × sensors table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from kernelbandits.io.tables import read_table

from . import intel_lab
from .sensor_repair import Floats, complete
from .sensor_table import read_matrix

WHERE_TO_GET = {
    "temperature": (
        "Download data.txt.gz from http://db.csail.mit.edu/labdata/labdata.html. Intel Berkeley Research Lab data, by "
        "Peter Bodik, Wei Hong, Carlos Guestrin, Sam Madden, Mark Paskin and Romain Thibaux; use with acknowledgement."
    ),
    "light": (
        "Take iw_data_all.mat from https://github.com/sayakrc/Bayesian-Optimization-under-Heavy-tailed-Payoffs. "
        "CMU Intelligent Workplace data, November 2005, by Andreas Krause; no licence is known, so do not pass it on."
    ),
}
"""For each kind of data, where to get it and whom to credit."""

_USUAL_FILES = {"temperature": ("subsfin.txt", "data.txt", "data.txt.gz"), "light": ("iw_data_all.mat",)}
_INTEL_HALVES = ("intelTemperatureTrain.csv", "intelTemperatureTest.csv")


@dataclass(frozen=True, eq=False)
class SensorData:
    """Readings of several sensors over time."""

    readings: Floats
    """Times × sensors, all finite."""
    names: tuple[str, ...]
    train_rows: int | None
    """How many leading rows the data's own split gives to training; None if it has no split."""
    source: Path
    notes: tuple[str, ...]
    """Sentences that say what was dropped or repaired."""


def load_sensors(
    path: Path,
    kind: Literal["temperature", "light"],
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> SensorData:
    """Load a published data set, from its file or folder, or any times × sensors table.

    Only the Intel lab's files are held to room temperatures. The options are those of ``read_table``.

    Raises:
        ValueError: If there is no such data, or too little of it.
    """
    path = _locate(Path(path), kind)
    notes: list[str] = []
    times = train_rows = None
    max_gap = 6
    if path.suffix.lower() == ".mat":
        _require(kind, "light", path)
        readings, train_rows = _read_light(path)
        names = _numbered(readings)
    elif path.name in _INTEL_HALVES:
        _require(kind, "temperature", path)
        readings, train_rows = _read_halves(path, notes)
        names = _numbered(readings)
    elif intel_lab.is_log(path):
        readings, names, times = intel_lab.read_log(path, kind, notes)
    else:
        table = read_table(path, sheet=sheet, decimal=decimal, encoding=encoding, need_header=False)
        readings, names = read_matrix(table, notes)
        if path.name.lower().startswith("subsfin.") and readings.size:
            _require(kind, "temperature", path)
            readings = intel_lab.mask_flanks(intel_lab.mask_impossible(readings, notes), notes)
            max_gap = 20  # ten minutes
    if train_rows is not None and not np.isfinite(readings).all():
        raise ValueError(f"{path}: some readings are missing, unlike in the published data. {WHERE_TO_GET[kind]}")
    readings, names = complete(readings, names, times, notes, max_gap)
    if len(readings) < 3 or len(names) < 2:
        found = f"{path}: found {len(readings)} usable times of {len(names)} sensors, but need at least 3 of 2."
        raise ValueError(" ".join([found, *notes]))
    return SensorData(np.ascontiguousarray(readings), tuple(names), train_rows, path, tuple(notes))


def _locate(path: Path, kind: str) -> Path:
    if kind not in _USUAL_FILES:
        raise ValueError(f"kind must be 'temperature' or 'light', not {kind!r}.")
    if not path.exists():
        raise ValueError(f"{path}: there is no such file or folder. {WHERE_TO_GET[kind]}")
    if not path.is_dir():
        return path
    for name in _USUAL_FILES[kind]:
        if (path / name).is_file():
            return path / name
    raise ValueError(f"{path}: the folder has no {' or '.join(_USUAL_FILES[kind])}. {WHERE_TO_GET[kind]}")


def _require(kind: str, actual: str, path: Path) -> None:
    if kind != actual:
        raise ValueError(f"{path}: this kind of file holds {actual} data, not {kind}. {WHERE_TO_GET[kind]}")


def _numbered(readings: Floats) -> list[str]:
    return [f"sensor {number}" for number in range(1, readings.shape[1] + 1)]


def _read_light(path: Path) -> tuple[Floats, int]:
    from scipy.io import loadmat

    try:
        data = loadmat(path, simplify_cells=True)["data"]
        train, test = (np.asarray(data[half]["sensordata"], dtype=np.float64) for half in ("train", "test"))
        return np.vstack([train, test]), len(np.atleast_2d(train))
    except Exception as error:  # SciPy raises many types for a damaged file
        raise ValueError(
            f"{path}: expected a MATLAB file with data.train.sensordata and data.test.sensordata ({error!r}). "
            + WHERE_TO_GET["light"]
        ) from error


def _read_halves(path: Path, notes: list[str]) -> tuple[Floats, int | None]:
    """The half-hourly Intel tables, whose rows are motes: both if they lie together, else the one given."""
    files = [path.with_name(name) for name in _INTEL_HALVES if path.with_name(name).is_file()]
    tables = [read_table(file, need_header=False) for file in files]
    halves = [np.array([table.numbers(name) for name in table.names], dtype=np.float64) for table in tables]
    notes.append("The rows of this data are motes and its columns are half-hours, so it was transposed.")
    if len(halves) == 1:
        return halves[0], None
    if halves[0].shape[1] != halves[1].shape[1]:
        raise ValueError(f"{files[0]} and {files[1]} have different numbers of motes.")
    notes.append(f"Joined {files[0].name} ({len(halves[0])} times) and {files[1].name} ({len(halves[1])} times).")
    return np.vstack(halves), len(halves[0])
