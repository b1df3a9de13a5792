"""What an experiment found: its settings, tables and curves, free of any file format."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.simulation.averages import mean_and_error
from kernelbandits.simulation.plan import Progress

T = TypeVar("T")
Kind = Literal["line", "reference", "path"]


class Panel(NamedTuple):
    """A title, the two quantities, and which of them span orders of magnitude."""

    title: str
    x: str
    y: str
    log: Literal["", "x", "xy"] = ""


class Curve(NamedTuple):
    """`error` is the standard error of a mean over trials, or NaN. A path is one of many alike."""

    name: str
    x: Floats | Ints
    y: Floats
    error: Floats
    kind: Kind


class Findings:
    """Filled in by an experiment as it goes: rows by the title of their table, and curves by their panel."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings
        self.tables: dict[str, list[dict[str, Any]]] = {}
        self.panels: dict[Panel, list[Curve]] = {}

    def row(self, title: str, row: Mapping[str, Any]) -> None:
        plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in row.items()}
        self.tables.setdefault(title, []).append(plain)

    def curve(self, panel: Panel, name: str, x: Floats | Ints, y: Floats, kind: Kind = "line") -> None:
        """`y` has a value for each x, or a row of them for each trial."""
        mean, error = mean_and_error(np.atleast_2d(y))
        self.panels.setdefault(panel, []).append(Curve(name, x, mean, error, kind))


def summary(name: str, values: Floats) -> dict[str, Any]:
    """Two cells: the mean over trials and its standard error."""
    mean, error = mean_and_error(values)
    return {name: mean, f"{name} s.e.": error if len(values) > 1 else None}


def slope(x: Floats | Ints, y: Floats) -> float | None:
    """The exponent of the power law that fits best, if there is one."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if len(x) > 1 and y.min() > 0 else None


def checkpoints(rounds: int, most: int = 60) -> Ints:
    """Rounds from the first to the last, evenly spaced on a logarithmic axis."""
    return np.unique(np.geomspace(1, rounds, most).round().astype(np.int64))


def counted(jobs: Sequence[T], progress: Progress) -> Iterator[T]:
    progress(0, len(jobs))
    for done, job in enumerate(jobs, 1):
        yield job
        progress(done, len(jobs))
