"""Colours, and users' text made safe for Matplotlib."""

import textwrap
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from kernelbandits import _phrases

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


def legend(ax: Axes, above: bool = False) -> None:
    if not ax.get_legend_handles_labels()[0]:
        return
    if above:
        ax.legend(fontsize="small", frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
    else:
        ax.legend(fontsize="small", framealpha=0.85, loc="best")


def say_empty(ax: Axes) -> None:
    ax.text(0.5, 0.6, "no results yet", transform=ax.transAxes, ha="center", color=RESULT)
