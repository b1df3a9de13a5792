"""Sets of points, in any of the forms in which users name them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelbandits._checks import shown
from kernelbandits._numeric import Floats
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.columns import Numbers
from kernelbandits.spaces.frames import named_columns
from kernelbandits.spaces.points import NO_ARM, Points


def read_points(space: Arms | Box, points: Any, only_arms: bool) -> Points:
    """None stands for every arm. On `Arms`, a flat list of integers holds indices, and one of bools a mask."""
    if points is None:
        if space.rows is None:
            raise ValueError("points is needed on a box: pass a mapping of parameters, a list of them, or a frame")
        return Points.every_arm(space)
    if isinstance(space, Arms):
        space._check_positions(points, "points")
    columns = _columns(space, points)
    if columns is None:
        array = np.asarray(points)
        if isinstance(space, Arms) and (arms := _arms(space, array, points)) is not None:
            return arms
        is_text = array.dtype.kind == "U"  # which NumPy makes of rows that hold both text and numbers
        columns = _columns_of_array(space, np.array(points, dtype=object) if is_text else array)
    codes = _codes(space, space.unfolded_table(columns))
    if space.rows is None:
        return Points.unlisted(codes)
    found = np.array([space.find(row) for row in codes], dtype=np.int64)
    if only_arms and NO_ARM in found:
        raise ValueError(f"row {int(found.argmin())} of points is none of the arms, and this model is indexed by arm")
    return Points(codes, found)


def _columns(space: Arms | Box, points: Any) -> Mapping[str, Any] | None:
    """The columns by name, if the points have names."""
    if isinstance(points, Arms):
        return points.table()
    if space.is_one_point(points):
        point = space._completed(points) if isinstance(space, Arms) else points
        space.ordered(point, "points")  # refuses a wrong name, which a table may have among its other columns
        points = [point]
    return named_columns(points, "points", space.conditional)


def _arms(space: Arms, array: NDArray[Any], given: Any) -> Points | None:
    """The arms, if the array is a mask or indices."""
    if array.dtype == bool and array.shape == (len(space),):
        array = np.flatnonzero(array)
    if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
        return None
    arms = np.atleast_1d(array).astype(np.int64)
    if len(arms) and not 0 <= arms.min() <= arms.max() < len(space):
        raise ValueError(f"points must be arms' indices from 0 to {len(space) - 1}, got {shown.repr(given)}")
    return Points(space.rows[arms], arms)


def _columns_of_array(space: Arms | Box, array: NDArray[Any]) -> dict[str, Any]:
    width = len(space.columns)
    if array.ndim <= 1 and (width == 1 or array.size in (0, width)):
        array = array.reshape(-1, width)
    if array.ndim != 2 or array.shape[1] != width:
        raise ValueError(f"points must have one column for each of {list(space.columns)}, got shape {array.shape}")
    return dict(zip(space.columns, array.T, strict=True))


def _codes(space: Arms | Box, columns: Mapping[str, Any]) -> Floats:
    given = {name: columns[name] for name in space.columns if name in columns}
    is_partial = 0 < len(given) < len(space.columns)
    if isinstance(space, Arms) and is_partial:
        lacking = space._lacking(given, others=len(given) < len(columns))
        given = given if lacking else space._all_meant(given, "points")
    if isinstance(space, Box) and space.conditions:
        space.ordered(given, "points")  # which names a column that is lacking
        rows = (dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True))
        return np.array([space.codes(space.meant(row, "points")) for row in rows]).reshape(-1, len(space.columns))
    cells = space.ordered(given, "points")
    codes = np.empty((len(cells[0]), len(cells)))
    for i, (name, column) in enumerate(space.columns.items()):
        if isinstance(column, Numbers):
            codes[:, i] = column.all_meant(f"points' {name!r}", cells[i]) + 0.0  # which turns −0 into 0
        else:
            codes[:, i] = [column.code(name, cell, False) for cell in column.all_meant(name, cells[i])]
    return codes
