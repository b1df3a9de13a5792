"""The front of a set of points."""

import numpy as np

from kernelbandits._numeric import Bools, Floats

ROWS_AT_ONCE = 512  # bounds the memory of the comparisons


def is_dominated(values: Floats) -> Bools:
    """For each row, whether another is as high in every column, and higher in one."""
    return np.concatenate(
        [_is_beaten(values[start : start + ROWS_AT_ONCE], values) for start in range(0, len(values), ROWS_AT_ONCE)]
    )


def _is_beaten(rows: Floats, others: Floats) -> Bools:
    is_as_high = np.ones((len(rows), len(others)), dtype=bool)
    is_higher = ~is_as_high
    for own, theirs in zip(rows.T, others.T, strict=True):
        is_as_high &= theirs >= own[:, None]
        is_higher |= theirs > own[:, None]
    return np.any(is_as_high & is_higher, axis=1)  # type: ignore[no-any-return]
