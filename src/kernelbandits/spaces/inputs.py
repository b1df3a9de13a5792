"""The matrix that a kernel sees: parameters, then context."""

from collections.abc import Mapping

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.spaces.arms import MAX_CELLS
from kernelbandits.spaces.columns import MISSING, Column
from kernelbandits.spaces.space import Space

MAX_FEATURES = 10_000


class Inputs:
    """Turns codes into features.

    A given kernel sees numbers as they are, and categories one-hot. With `unit`, for the default kernel, each input
    is one feature: a number on a scale from 0 to 1, or a category's code. A missing category is one more, with the
    code −1. An inactive parameter has the same features at every point.
    """

    def __init__(self, space: Space, context: Space | None, unit: bool) -> None:
        self.columns: Mapping[str, Column] = {**space.columns, **(context.columns if context else {})}
        self.unit = unit
        self.is_category = np.array([bool(column.categories) for column in self.columns.values()])
        self.sizes = [1 if unit else column.categories or 1 for column in self.columns.values()]
        self._spaces = [space, context] if context else [space]
        self.usually_active = sum(each.usually_active for each in self._spaces)
        self.starts = np.cumsum([0, *self.sizes]).tolist()
        self.width = self.starts[-1]
        rows = 1 if space.rows is None else len(space.rows)
        if self.width > MAX_FEATURES or self.width * rows > 2 * MAX_CELLS:
            name = list(self.columns)[int(np.argmax(self.sizes))]
            raise ValueError(
                f"with categories one-hot the inputs make {rows:,} rows of {self.width:,} features, past the limit "
                f"of {MAX_FEATURES:,} features or {2 * MAX_CELLS:,} cells; if {name!r} is an id, leave it out"
            )

    def features(self, codes: Floats, spare: int = 0) -> Floats:
        """One row per point, with `spare` columns of zeros at the end."""
        matrix = np.zeros((len(codes), self.width + spare))
        if self.unit:
            start = 0
            for space in self._spaces:
                own = slice(start, start + len(space.columns))
                matrix[:, own] = space.unit_or_code(codes[:, own])
                start = own.stop
            if len(self._spaces) > 1:
                matrix[matrix == MISSING] = -1.0
            return matrix
        chosen = len(self._spaces[0].columns)
        for i, (name, column) in enumerate(self.columns.items()):
            if column.categories:
                rows = np.flatnonzero(codes[:, i] != MISSING)
                matrix[rows, self.starts[i] + np.minimum(codes[rows, i], column.categories - 1).astype(np.intp)] = 1.0
            elif column.when:
                matrix[:, self.starts[i]] = column.features(self._spaces[0].filled(codes[:, :chosen])[:, i])
            elif (codes[:, i] == MISSING).any():
                raise ValueError(f"{name} is missing in a result, and a kernel that you give cannot take that")
            else:
                matrix[:, self.starts[i]] = column.features(codes[:, i])
        return matrix
