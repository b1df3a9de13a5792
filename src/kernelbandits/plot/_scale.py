"""One input laid along one axis."""

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.plot._chart import Axis
from kernelbandits.spaces import Arms, Box, Integer, Parameter
from kernelbandits.spaces.columns import MISSING

MAX_CATEGORIES = 24
FEW_LEVELS = 12  # so few numbers are drawn one by one


class Scale:
    """`codes` are the values at which to predict: at most `count`, and `own`. `tried` holds those of the results."""

    def __init__(self, space: Arms | Box, name: str, own: float, tried: Floats, count: int) -> None:
        self.name, self.index, self.column = name, list(space.columns).index(name), space.columns[name]
        column, self.log = self.column, False
        if column.categories:
            pulls = np.bincount(tried[tried != MISSING].astype(np.intp), minlength=column.categories).astype(float)
            pulls[int(own)] = np.inf
            codes = np.argsort(-pulls, kind="stable")[:MAX_CATEGORIES].astype(float)
        elif isinstance(column, Parameter):
            codes = column.grid() if column.size <= count else column.from_unit(np.linspace(0, 1, count))
            self.log = getattr(column, "log", False)
        else:
            assert space.rows is not None
            levels = np.unique(space.rows[:, self.index])
            codes = levels[np.linspace(0, len(levels) - 1, min(len(levels), count)).round().astype(np.intp)]
            self.log = bool(0 < levels[0] <= levels[-1] / 100 and np.median(levels) <= levels[-1] / 6)
        self.codes = np.union1d(codes, [own])
        self.discrete = bool(column.categories) or len(self.codes) <= FEW_LEVELS

    def place(self, codes: Floats) -> Floats:
        """Where these codes lie on the axis; NaN for a category that is not shown."""
        if not self.column.categories:
            return codes
        return np.where(np.isin(codes, self.codes), np.searchsorted(self.codes, codes), np.nan)

    def edges(self, places: Floats) -> Floats:
        """The borders of the cells around some places, which are in order."""
        middles = np.log(places) if self.log else places
        halves = np.diff(middles) / 2 if len(middles) > 1 else np.array([0.5])
        edges = np.concatenate([middles[:1] - halves[0], middles[:-1] + halves, middles[-1:] + halves[-1]])
        return np.exp(edges) if self.log else edges

    @property
    def axis(self) -> Axis:
        column, total = self.column, self.column.categories
        if not total:
            is_whole = isinstance(column, Integer) or getattr(column, "integer", False)
            return Axis(self.name, when=column.when, kind="log" if self.log else "linear", is_whole=is_whole)
        values = [column.value(code) for code in self.codes.tolist()]
        alike = len(set(map(str, values))) < len(values)  # such as 1 and "1"
        return Axis(
            self.name,
            f" ({len(values)} most tried of {total:,})" if total > len(values) else "",
            column.when,
            kind="category",
            categories=tuple(map(repr if alike else str, values)),
            limits=(-0.5, len(values) - 0.5),
        )
