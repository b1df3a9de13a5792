"""One input laid along one axis."""

import re
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

from kernelbandits._numeric import Floats
from kernelbandits.plot._style import literal
from kernelbandits.spaces import Arms, Box, Integer, Parameter
from kernelbandits.spaces.columns import MISSING

MAX_CATEGORIES = 24
AXIS_WIDTH = 36  # characters that fit along a small figure
FEW_LABELS = 5  # so few have room for a second line each
LABEL_WIDTH = 24  # characters on a line of a category's label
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

    def edges(self) -> Floats:
        """The borders of the cells around `codes`."""
        middles = np.log(self.codes) if self.log else self.place(self.codes)
        halves = np.diff(middles) / 2 if len(middles) > 1 else np.array([0.5])
        edges = np.concatenate([middles[:1] - halves[0], middles[:-1] + halves, middles[-1:] + halves[-1]])
        return np.exp(edges) if self.log else edges

    @cached_property
    def labels(self) -> list[str]:
        """Of the categories that are shown; none for numbers."""
        values = [self.column.value(code) for code in self.codes.tolist()] if self.column.categories else []
        alike = len(set(map(str, values))) < len(values)  # such as 1 and "1"
        return _labels(list(map(repr if alike else str, values)), lines=2 if len(values) <= FEW_LABELS else 1)

    @property
    def is_slanted(self) -> bool:
        """Whether the labels are too long to stand side by side."""
        return len(self.labels) * max(map(len, self.labels), default=0) > AXIS_WIDTH

    def dress(self, ax: Axes, upright: bool = False) -> None:
        """Give the x axis, or the `upright` one, this input's name, scale and ticks."""
        axis, total = ax.yaxis if upright else ax.xaxis, self.column.categories
        part = f" ({len(self.codes)} most tried of {total:,})" if total > len(self.codes) else ""
        when = f"\n{literal(f'when {self.column.when}')}" if self.column.when else ""
        axis.set_label_text(literal(self.name) + part + when)
        if labels := self.labels:
            many = len(labels) > FEW_LEVELS
            look: dict[str, Any] = {"size": "x-small"} if many else {}
            if not upright and self.is_slanted:
                look |= {"rotation": 90 if many else 40, "ha": "right", "va": "center", "rotation_mode": "anchor"}
            axis.set_ticks(range(len(labels)), labels, **look)
            (ax.set_ylim if upright else ax.set_xlim)(-0.5, len(labels) - 0.5)
        elif self.log:
            (ax.set_yscale if upright else ax.set_xscale)("log")
            if self.codes[-1] < 100 * self.codes[0]:
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.4)))
        elif isinstance(self.column, Integer) or getattr(self.column, "integer", False):
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def _labels(texts: list[str], lines: int) -> list[str]:
    """If they are too long, they first lose the words at the start and the end that all of them share."""
    if len(texts) > 1 and max(map(len, texts)) > LABEL_WIDTH:
        words = [re.split(r"(?<=[\s_/-])", text) for text in texts]
        words = _without_shared_start(words)
        words = [each[::-1] for each in _without_shared_start([each[::-1] for each in words])]
        texts = ["".join(each) for each in words]
    return [literal(text, LABEL_WIDTH, lines) for text in texts]


def _without_shared_start(texts: list[list[str]]) -> list[list[str]]:
    """Each keeps at least one of its words."""
    places = zip(*(words[:-1] for words in texts), strict=False)
    shared = len(list(takewhile(lambda place: len(set(place)) == 1, places)))
    return [["…", *words[shared:]] for words in texts] if shared else texts
