"""Colours, and users' text made safe for Matplotlib."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernelbandits import _phrases
from kernelbandits._numeric import Floats, Ints

MODEL, RESULT, BEST, FAILED = "#0072b2", "#555555", "#e69f00", "#d55e00"
STAR: dict[str, Any] = {
    "marker": "*",
    "markersize": 14,
    "color": BEST,
    "markeredgecolor": "black",
    "markeredgewidth": 0.6,
    "linestyle": "none",
    "zorder": 5,
    "clip_on": False,
    "label": "best",
}


def literal(value: object, width: int = 40, lines: int = 2) -> str:
    """A label that Matplotlib does not read as mathematics. One that is too long loses its middle."""
    text = str(value)
    room = width * lines
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-((room - 1) // 2) :]}"
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    rows = textwrap.wrap(text, width)
    if len(rows) > lines:  # breaking at spaces has wasted too much
        rows = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(rows).replace("$", r"\$")


def settings(values: Mapping[str, object]) -> str:
    return _phrases.settings(values, digits=4)


def dots(count: int) -> dict[str, Any]:
    """The look of so many results: the more, the fainter."""
    size, alpha = (4.5, 0.6) if count <= 200 else (3.0, 0.3)
    look = {"marker": "o", "linestyle": "none", "markeredgewidth": 0, "color": RESULT, "zorder": 1.5}
    return look | {"markersize": size, "alpha": alpha, "rasterized": count > 200}


def draw_bounds(ax: Axes, x: Floats, y: Floats, sides: Ints, upright: bool = True) -> None:
    """Those of some results that are bounds on y, or else on x, as hollow triangles that point to their open sides."""
    for side, marker, words in zip((1, -1), "^v" if upright else "><", ("at least", "at most"), strict=True):
        if count := int(np.count_nonzero(own := sides == side)):
            look = dots(count)
            look.update(marker=marker, markerfacecolor="none", markeredgewidth=1, markersize=6)
            ax.plot(x[own], y[own], label=f"{words} this", **look)


def legend(ax: Axes, above: bool = False, others: Sequence[Axes] = ()) -> None:
    """It also has the marks that only the `others` show."""
    handles, labels = ax.get_legend_handles_labels()
    for other in others:
        for handle, label in zip(*other.get_legend_handles_labels(), strict=True):
            if label not in labels and not label.endswith(" results"):  # whose count is that of one panel
                handles, labels = [*handles, handle], [*labels, label]
    if not handles:
        return
    over: dict[str, Any] = {"frameon": False, "loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    place = over | {"ncols": 4} if above else {"framealpha": 0.85, "loc": "best"}
    ax.legend(handles, labels, fontsize="small", **place)


def say_empty(ax: Axes) -> None:
    ax.text(0.5, 0.6, "no results yet", transform=ax.transAxes, ha="center", color=RESULT)
