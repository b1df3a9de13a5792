"""A figure as axes and marks. What is drawn is decided once, in these terms; Matplotlib and Plotly only render it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from kernelbandits._numeric import Floats, Ints

MODEL, RESULT, FAINT, BEST, WARNING = "#0072b2", "#555555", "#b4bcc2", "#e69f00", "#d55e00"
MARGIN = 0.05  # of an axis, at either end

Symbol: TypeAlias = Literal["o", "x", "^", "v", "<", ">", "D", "*"]
"""As Matplotlib spells them."""


class Detail(NamedTuple):
    """What is known of a choice: its `params`, and by name the mean and the band of some `estimates`."""

    heading: str
    params: Mapping[str, Any]
    estimates: Mapping[str, tuple[float, float, float]]


@dataclass(frozen=True)
class Axis:
    """Its texts are as the user gave them, and a renderer must shorten and escape them.

    Attributes:
        name: What it shows.
        remark: Ours, which follows the name.
        when: The condition under which the parameter is active.
        kind: Categories lie at 0, 1, 2, …, and dates at the days since 1970 that a clock on the wall has counted.
        is_whole: Whether only whole numbers, or whole days, mean anything.
        is_percent: Whether 0.05 reads as 5%.
        limits: By default, those of the marks.
    """

    name: str
    remark: str = ""
    when: str | None = None
    kind: Literal["linear", "log", "date", "category"] = "linear"
    is_whole: bool = False
    is_percent: bool = False
    categories: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Dots:
    """`size` is a diameter in points. Each dot may stand for one of `trials`, or have `details` to show on hover.

    `captions` are written beside the dots, and a `rim` is the colour of their outlines.
    """

    label: str
    x: Floats
    y: Floats
    symbol: Symbol = "o"
    colour: str = RESULT
    size: float | Floats = 5.0
    opacity: float = 1.0
    is_hollow: bool = False
    rim: str | None = None
    trials: Ints | None = None
    details: list[Detail] | None = None
    captions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Line:
    """An estimate. `across` and `up` are intervals about its points, with a row for each end."""

    label: str
    x: Floats
    y: Floats
    has_dots: bool = False
    is_joined: bool = True
    across: Floats | None = None
    up: Floats | None = None
    details: list[Detail] | None = None


@dataclass(frozen=True)
class Band:
    """It is a bar at each place if it `is_discrete`."""

    label: str
    x: Floats
    lower: Floats
    upper: Floats
    is_discrete: bool


@dataclass(frozen=True)
class Limit:
    """That of a constraint."""

    label: str
    x: Floats
    y: Floats


@dataclass(frozen=True)
class Diagonal:
    """The line y = x, from one of its `ends` to the other."""

    label: str
    ends: Floats


@dataclass(frozen=True)
class Rug:
    """Ticks along the foot of the figure."""

    label: str
    x: Floats
    trials: Ints


@dataclass(frozen=True)
class Hatching:
    """`boxes` has a row of left, right, bottom and top for each rectangle."""

    label: str
    boxes: Floats

    @property
    def outlines(self) -> Floats:
        """For each rectangle, its corners and then the first again, each as x and y."""
        return np.stack([self.boxes[:, [0, 1, 1, 0, 0]], self.boxes[:, [2, 2, 3, 3, 2]]], axis=-1)


@dataclass(frozen=True)
class Colours:
    """A dot for each of `values`; or, if those are a matrix, cells between the edges `x` and `y`.

    `scale` is Matplotlib's name for a colour map.
    """

    name: str
    meaning: str
    x: Floats
    y: Floats
    values: Floats
    scale: str
    is_percent: bool = False
    details: list[Detail] | None = None

    @property
    def dot_size(self) -> float:
        return float(np.sqrt(np.clip(20_000 / len(self.values), 8, 160)))


@dataclass(frozen=True)
class Contours:
    """Of the half-width of a band. `values` has a row for each `y`."""

    label: str
    x: Floats
    y: Floats
    values: Floats
    is_percent: bool = False


Mark: TypeAlias = Dots | Line | Band | Limit | Diagonal | Rug | Hatching | Colours | Contours


@dataclass(frozen=True)
class Chart:
    """It `is_empty` if it has no result to show."""

    x: Axis
    y: Axis
    marks: list[Mark]
    is_empty: bool = False

    @property
    def trials(self) -> Ints:
        """The ids of those that it shows."""
        shown = [mark.trials for mark in self.marks if isinstance(mark, Dots | Rug) and mark.trials is not None]
        return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *shown]))


def with_margin(values: Floats, if_flat: float | None = None) -> tuple[float, float]:
    """Limits for an axis that shows the finite ones. If they are all the same, the margin is `if_flat`."""
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = MARGIN * high - MARGIN * low or if_flat or MARGIN * abs(high) or MARGIN
    return low - margin, high + margin
