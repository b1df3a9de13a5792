"""Turn sensor readings with holes (NaN) into a complete table, saying what that took."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def complete(
    readings: Floats, names: list[str], times: Floats | None, notes: list[str], max_gap: int
) -> tuple[Floats, list[str]]:
    """Interpolate gaps of up to ``max_gap`` steps, then drop sensors and times to leave the most cells.

    ``times`` is increasing, or None if the rows are evenly spaced.
    """
    missing = np.isnan(readings)
    if not missing.any():
        return readings, names
    times = np.arange(len(readings), dtype=np.float64) if times is None else times
    filled = np.column_stack([_interpolate(column, times, max_gap) for column in readings.T])
    present = ~np.isnan(filled)
    order = np.argsort(-present.sum(axis=0), kind="stable")
    sizes = np.arange(1, len(order) + 1)
    areas = np.logical_and.accumulate(present[:, order], axis=1).sum(axis=0) * sizes * (sizes > 1)
    sensors = np.sort(order[: len(order) - int(np.argmax(areas[::-1]))])
    rows = present[:, sensors].all(axis=1)
    if dropped := [names[index] for index in np.sort(order[len(sensors) :])]:
        notes.append(f"Dropped {len(dropped)} of {len(names)} sensors for too few readings: {', '.join(dropped)}.")
    if not rows.all():
        notes.append(f"Dropped {(~rows).sum():,} of {len(readings):,} times at which a sensor had no reading.")
    if count := missing[np.ix_(rows, sensors)].sum():
        notes.append(f"Filled {count:,} cells by linear interpolation in time, over gaps of at most {max_gap} steps.")
    return filled[np.ix_(rows, sensors)], [names[index] for index in sensors]


def _interpolate(column: Floats, times: Floats, max_gap: int) -> Floats:
    known = ~np.isnan(column)
    if known.sum() < 2:
        return column
    edges = np.concatenate([[-np.inf], times[known], [np.inf]])
    after = np.searchsorted(edges, times)
    short = edges[after] - edges[after - 1] <= (max_gap + 1) * np.median(np.diff(times))
    return np.where(short & ~known, np.interp(times, times[known], column[known]), column)
