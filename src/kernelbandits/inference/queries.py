"""The points at which a user asks for predictions, in any of the forms they come in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelbandits._checks import shown
from kernelbandits.inference.candidates import Candidates
from kernelbandits.spaces import Arms
from kernelbandits.spaces.columns import Numbers
from kernelbandits.spaces.frames import named_columns
from kernelbandits.study.history import History


def read_points(history: History, points: Any) -> Candidates | None:
    """None stands for every arm. On `Arms`, a flat list of integers holds indices, and one of bools a mask."""
    space = history.space
    if points is None:
        if space.rows is None:
            raise ValueError("points is needed on a box: pass a mapping of parameters, a list of them, or a frame")
        return None
    if isinstance(space, Arms):
        space._check_positions(points, "points")
    if isinstance(points, Mapping) and not any(np.ndim(value) for value in points.values()):
        points = space._completed(points) if isinstance(space, Arms) else points
        space.ordered(points, "points")
        points = [points]
    columns = points.table() if isinstance(points, Arms) else named_columns(points, "points")
    if columns is None:
        array = np.asarray(points)
        array = np.array(points, dtype=object) if array.dtype.kind == "U" else array  # rows of text and numbers
        if isinstance(space, Arms) and array.dtype == bool and array.shape == (len(space),):
            array = np.flatnonzero(array)
        if isinstance(space, Arms) and array.ndim <= 1 and (array.dtype.kind in "iu" or not array.size):
            rows = np.atleast_1d(array).astype(np.int64)
            if len(rows) and not 0 <= rows.min() <= rows.max() < len(space):
                raise ValueError(f"points must be arms' indices from 0 to {len(space) - 1}, got {shown.repr(points)}")
            return Candidates(space.rows[rows], rows)
        width = len(space.columns)
        array = array.reshape(-1, width) if array.ndim <= 1 and (width == 1 or array.size in (0, width)) else array
        if array.ndim != 2 or array.shape[1] != width:
            raise ValueError(f"points must have one column for each of {list(space.columns)}, got shape {array.shape}")
        columns = dict(zip(space.columns, array.T, strict=True))
    given = {name: columns[name] for name in space.columns if name in columns}
    if isinstance(space, Arms) and 0 < len(given) < len(space.columns):
        lacking = space._descriptors.lacking(space.columns, given, others=len(given) < len(columns))
        given = given if lacking else space._all_meant(given, "points")
    cells = space.ordered(given, "points")
    codes = np.empty((len(cells[0]), len(cells)))
    for i, (name, column) in enumerate(space.columns.items()):
        if isinstance(column, Numbers):
            codes[:, i] = column.all_meant(f"points' {name!r}", cells[i]) + 0.0
        else:
            codes[:, i] = [column.code(name, cell, False) for cell in column.all_meant(name, cells[i])]
    rows = np.array([space.find(row) for row in codes] if space.rows is not None else [-1] * len(codes), dtype=np.int64)
    if history.setup.indexed_by_arm and (rows < 0).any():
        raise ValueError(f"row {int(rows.argmin())} of points is none of the arms, and this model is indexed by arm")
    return Candidates(codes, rows)
