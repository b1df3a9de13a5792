"""Draws a chart on Matplotlib's axes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, assert_never

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, LogFormatter, MaxNLocator

from kernelbandits.plot import _chart as marks
from kernelbandits.plot._chart import MODEL, RESULT, WARNING, Axis, Chart
from kernelbandits.plot._labels import (
    AXIS_WIDTH,
    LABEL_WIDTH,
    MANY_LABELS,
    NARROW_LABEL_WIDTH,
    fitted,
    slant,
    tick_labels,
)
from kernelbandits.plot._results import FEW_DOTS

UPRIGHT_WIDTH = 30  # characters that fit along the height of a small figure
FEW_DAYS = 6  # along an axis, which would otherwise get ticks between them


def draw(ax: Axes, chart: Chart, is_narrow: bool = False) -> None:
    """A figure that `is_narrow` spends little of its width on labels."""
    _dress(ax, chart.x, is_upright=False, is_narrow=is_narrow)
    _dress(ax, chart.y, is_upright=True, is_narrow=is_narrow)
    shift = _shift_of_dates() if chart.x.kind == "date" else 0.0
    for mark in chart.marks:
        _draw_mark(ax, mark, shift, is_narrow)
    if chart.x.limits:
        ax.set_xlim(chart.x.limits[0] + shift, chart.x.limits[1] + shift)
    if chart.y.limits:
        ax.set_ylim(chart.y.limits)
    for axis, (low, high) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        if axis.get_scale() == "log" and high < 150 * low:
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(LogFormatter(minor_thresholds=(2.2, 0.4)))
    for axis, own in ((ax.xaxis, chart.x), (ax.yaxis, chart.y)):
        if own.is_percent:
            axis.set_major_formatter(_in_percent)
    if chart.is_empty:
        ax.text(0.5, 0.6, "no results yet", transform=ax.transAxes, ha="center", color=RESULT)


def literal(value: object, width: int = 40, lines: int = 2) -> str:
    """A label that fits, and that Matplotlib does not read as mathematics."""
    return _escaped(fitted(value, width, lines))


def legend(ax: Axes, above: bool = False, others: Sequence[Axes] = ()) -> None:
    """It also has the marks that only the `others` show."""
    handles = _labelled(ax)
    for other in others:  # the count of results is that of one panel
        handles |= {k: v for k, v in _labelled(other).items() if k not in handles and not k.endswith(" results")}
    if handles:
        over: dict[str, Any] = {"frameon": False, "loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        place = over | {"ncols": 4} if above else {"framealpha": 0.85, "loc": "best"}
        ax.legend(handles.values(), handles.keys(), fontsize="small", **place)


def _labelled(ax: Axes) -> dict[str, Any]:
    """A handle for each label."""
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def _in_percent(share: float, _place: float = 0) -> str:
    return f"{round(100 * share, 10) + 0.0:g}%"


def _shift_of_dates() -> float:
    """Where 1970 begins on a date axis, since Matplotlib's epoch is a setting."""
    return float(dates.date2num(datetime(1970, 1, 1)))  # type: ignore[no-untyped-call]


def _escaped(text: str) -> str:
    return text.replace("$", r"\$")


def _dress(ax: Axes, own: Axis, is_upright: bool, is_narrow: bool) -> None:
    """Give an axis its name, its scale and its ticks."""
    axis = ax.yaxis if is_upright else ax.xaxis
    width = UPRIGHT_WIDTH if is_upright else AXIS_WIDTH
    name = literal(own.name, width, lines=3)
    fits = len(name.rpartition("\n")[2] + own.remark) <= width
    when = "\n" + literal(f"when {own.when}", width) if own.when else ""
    axis.set_label_text(name + (own.remark if fits else "\n" + own.remark.strip()) * bool(own.remark) + when)
    if own.kind == "category":
        labels = tick_labels(own.categories, NARROW_LABEL_WIDTH if is_upright and is_narrow else LABEL_WIDTH)
        look: dict[str, Any] = {"size": "x-small"} if len(labels) > MANY_LABELS else {}
        if not is_upright and slant(labels):
            look |= {
                "rotation": 90 if is_narrow else slant(labels),
                "ha": "right",
                "va": "center",
                "rotation_mode": "anchor",
            }
        axis.set_ticks(range(len(labels)), list(map(_escaped, labels)), **look)
    elif own.kind == "log":
        (ax.set_yscale if is_upright else ax.set_xscale)("log")
    elif own.kind == "date":
        is_daily = own.is_whole and np.ptp(own.limits or 0) <= FEW_DAYS
        locator = dates.DayLocator(tz=UTC) if is_daily else dates.AutoDateLocator(UTC, 3, 7 if is_narrow else 10)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, UTC, **_DATE_FORMATS))  # type: ignore[no-untyped-call]
    elif own.is_whole:
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


# For ticks that differ in their years, months, days, hours, minutes or seconds.
_DATE_FORMATS: dict[str, Any] = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
}


def _draw_mark(ax: Axes, mark: marks.Mark, shift: float, is_narrow: bool) -> None:
    match mark:
        case marks.Dots():
            _draw_dots(ax, mark, shift)
        case marks.Line():
            _draw_line(ax, mark, shift)
        case marks.Band(label, x, lower, upper, is_discrete=True):
            ax.vlines(x, lower, upper, color=MODEL, alpha=0.3, linewidth=7, label=label)
        case marks.Band(label, x, lower, upper):
            ax.fill_between(x, lower, upper, color=MODEL, alpha=0.2, linewidth=0, label=label)
        case marks.Limit(label, x, y):
            ax.plot(x + shift, y, color=WARNING, linestyle="--", label=label)
        case marks.Diagonal(label, ends):
            ax.axline((ends.mean(), ends.mean()), slope=1, color=MODEL, linewidth=1, label=label)
        case marks.Rug(label, x):
            ax.plot(
                x + shift, np.full(len(x), 0.02), "|", color=WARNING, transform=ax.get_xaxis_transform(), label=label
            )
        case marks.Hatching(label):
            path = Path.make_compound_path(*(Path(outline, closed=True) for outline in mark.outlines))
            look: dict[str, Any] = {"facecolor": (1, 1, 1, 0.35), "edgecolor": (RESULT, 0.45), "linewidth": 0}
            ax.add_patch(PathPatch(path, hatch="///", label=label, zorder=1.2, **look))
        case marks.Colours():
            _draw_colours(ax, mark, is_narrow)
        case marks.Contours(label, x, y, values, is_percent):
            lines = ax.contour(x, y, values, 4, colors="white", linewidths=0.7)
            ax.clabel(
                lines, fmt=lambda size: "±" + (_in_percent(size) if is_percent else f"{size:g}"), fontsize="x-small"
            )
            ax.plot([], [], color="silver", linewidth=0.9, label=label)
        case _:
            assert_never(mark)


def _draw_dots(ax: Axes, dots: marks.Dots, shift: float) -> None:
    is_stroked, is_star = dots.is_hollow or dots.symbol == "x", dots.symbol == "*"
    face, rim = "none" if dots.is_hollow else dots.colour, dots.rim or dots.colour
    width = 1.1 if is_stroked else 0.6 if dots.rim else 0.0
    look: dict[str, Any] = {"marker": dots.symbol, "alpha": dots.opacity, "label": dots.label, "clip_on": not is_star}
    look |= {"zorder": 5 if is_star else 1.5, "rasterized": len(dots.x) > FEW_DOTS}
    if isinstance(dots.size, np.ndarray):
        look |= {"edgecolors": rim} if dots.symbol != "x" else {}
        ax.scatter(dots.x + shift, dots.y, dots.size**2, facecolors=face, linewidths=width, **look)
    else:
        look |= {"markerfacecolor": face, "markeredgecolor": rim, "markeredgewidth": width}
        ax.plot(dots.x + shift, dots.y, linestyle="none", color=dots.colour, markersize=dots.size, **look)
    for caption, x, y in zip(dots.captions, dots.x, dots.y, strict=False):
        ax.annotate(caption, (x, y), (7, -3), textcoords="offset points", fontsize="small")


def _draw_line(ax: Axes, line: marks.Line, shift: float) -> None:
    look: dict[str, Any] = {"color": MODEL, "label": line.label, "linestyle": "-" if line.is_joined else "none"}
    look |= {"marker": "o", "markersize": 5} if line.has_dots else {}
    if line.across is None or line.up is None:
        ax.plot(line.x + shift, line.y, **look)
    else:
        errors: dict[str, Any] = {"xerr": np.abs(line.across - line.x), "yerr": np.abs(line.up - line.y)}
        ax.errorbar(line.x, line.y, ecolor=(MODEL, 0.35), **errors, **look)


def _draw_colours(ax: Axes, own: marks.Colours, is_narrow: bool) -> None:
    coloured: Any
    if own.values.ndim == 1:
        coloured = ax.scatter(own.x, own.y, s=own.dot_size**2, c=own.values, cmap=own.scale)
    else:
        coloured = ax.pcolormesh(own.x, own.y, own.values, cmap=own.scale, rasterized=True)
    label = f"{literal(own.name, 24 if is_narrow else UPRIGHT_WIDTH, 3)}: {own.meaning}"
    ticks = FuncFormatter(_in_percent) if own.is_percent else None
    ax.figure.colorbar(coloured, ax=ax, label=label, format=ticks, location="top" if is_narrow else "right")
