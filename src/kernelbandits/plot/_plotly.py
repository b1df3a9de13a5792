"""A chart as the JSON of a Plotly.js figure, in plain dicts.

Plotly cannot wrap text, so the page itself shows the names of the axes, the legend and the details on hover.
A trace's `customdata` has the id of each dot's trial, or lines of text, for plots.js to show.
"""

import html
import math
from collections.abc import Callable
from typing import Any, assert_never

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.plot import _chart as marks
from kernelbandits.plot._chart import MODEL, RESULT, WARNING, Axis, Chart, Detail
from kernelbandits.plot._labels import LABEL_WIDTH, MANY_LABELS, NARROW_LABEL_WIDTH, slant, tick_labels
from kernelbandits.study.clock import SECONDS_A_DAY

Json = dict[str, Any]

PIXELS = 4 / 3  # in a point
DIGITS = 5  # of the range of some numbers, which is finer than any zoom can use
FEW_STEPS = 6  # whole numbers or days along an axis, which would otherwise get ticks between them
SYMBOLS = {"o": "circle", "x": "x-thin", "D": "diamond", "*": "star"}
SYMBOLS |= {"^": "triangle-up", "v": "triangle-down", "<": "triangle-left", ">": "triangle-right"}
PERCENT = ".6~p"  # as d3 spells it
PALE = "rgba(0, 114, 178, 0.25)"


def figure(chart: Chart, describe: Callable[[Detail], str]) -> Json:
    layers = sorted(chart.marks, key=_layer)
    traces = list(map(_trace, layers))
    for mark, trace in zip(layers, traces, strict=True):
        if isinstance(mark, marks.Dots | marks.Rug) and mark.trials is not None:
            trace["customdata"] = mark.trials.tolist()
        elif isinstance(mark, marks.Dots | marks.Line | marks.Colours) and mark.details:
            trace["customdata"] = list(map(describe, mark.details))
        is_dated = chart.x.kind == "date"
        trace["x"] = _dates(trace["x"]) if is_dated else _numbers(trace["x"], chart.x.kind == "log")
        trace["y"] = _numbers(trace["y"], chart.y.kind == "log")
        trace["hoverinfo"] = "none" if trace.get("customdata") else "skip"
    layout = {"xaxis": _axis(chart.x, chart, is_upright=False), "yaxis": _axis(chart.y, chart, is_upright=True)}
    if any(isinstance(mark, marks.Rug) for mark in chart.marks):
        layout["yaxis2"] = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    return {"data": traces, "layout": layout}


def _layer(mark: marks.Mark) -> int:
    """The estimates lie above the results, and the hatching below them."""
    if isinstance(mark, marks.Dots):
        return 4 if mark.symbol == "*" else 2
    return 3 if isinstance(mark, marks.Line | marks.Limit) else int(isinstance(mark, marks.Band))


def _axis(own: Axis, chart: Chart, is_upright: bool) -> Json:
    """Its type is always stated, since Plotly would take a category such as 007 for a number."""
    axis: Json = {"type": "linear" if own.kind == "category" else own.kind}
    if own.limits:
        axis["range"] = _dates(np.array(own.limits)) if own.kind == "date" else list(own.limits)
    if own.kind == "category":
        labels = tick_labels(own.categories, NARROW_LABEL_WIDTH if is_upright else LABEL_WIDTH)
        axis |= {"tickvals": list(range(len(labels))), "ticktext": list(map(_literal, labels)), "showgrid": False}
        axis |= {"tickangle": -90 if slant(labels) and not is_upright else 0}
        axis |= {"tickfont": {"size": 10}} if len(labels) > MANY_LABELS else {}
    elif own.kind == "log":
        axis |= {"nticks": 4, "tickformat": "~g"}
    elif own.is_whole:
        places = [getattr(mark, "y" if is_upright else "x", ()) for mark in chart.marks]
        if np.ptp(own.limits or np.ma.masked_invalid(np.concatenate(places))) <= FEW_STEPS:
            axis["dtick"] = 1000 * SECONDS_A_DAY if own.kind == "date" else 1
    return axis | _ticks_in_percent(own.is_percent)


def _ticks_in_percent(is_percent: bool) -> Json:
    return {"tickformat": PERCENT} if is_percent else {}


def _literal(text: str) -> str:
    """Plotly reads tags, entities and mathematics in a label."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("\n", "<br>")


def _trace(mark: marks.Mark) -> Json:
    """Its `x` and `y` are still arrays."""
    match mark:
        case marks.Dots():
            return _dots(mark)
        case marks.Line():
            return _line(mark)
        case marks.Band(label, x, lower, upper, is_discrete=True):
            gaps = np.full(len(x), np.nan)
            return _stroke(label, np.c_[x, x, gaps].ravel(), np.c_[lower, upper, gaps].ravel(), color=PALE, width=9)
        case marks.Band(label, x, lower, upper):
            outline = _stroke(label, np.r_[x, x[::-1]], np.r_[lower, upper[::-1]], width=0)
            return outline | {"fill": "toself", "fillcolor": PALE}
        case marks.Limit(label, x, y):
            return _stroke(label, x, y, color=WARNING, dash="dash")
        case marks.Diagonal(label, ends):
            return _stroke(label, ends, ends, color=MODEL, width=1.3)
        case marks.Rug(label, x):
            marker = {"symbol": "line-ns", "size": 9, "line": {"color": WARNING, "width": 1.5}}
            rug = {"name": label, "mode": "markers", "marker": marker}
            return rug | {"x": x, "y": np.full(len(x), 0.02), "yaxis": "y2"}
        case marks.Hatching(label):
            x, y = np.pad(mark.outlines, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T
            pattern = {"shape": "/", "solidity": 0.15, "fgcolor": RESULT, "fgopacity": 0.5}
            pattern |= {"bgcolor": "rgba(255, 255, 255, 0.35)"}
            return _stroke(label, x, y, width=0) | {"fill": "toself", "fillpattern": pattern}
        case marks.Colours():
            return _colours(mark)
        case marks.Contours(label, x, y, values, is_percent):
            look = {"coloring": "none", "showlabels": True, "labelfont": {"size": 10, "color": "white"}}
            look |= {"labelformat": PERCENT} if is_percent else {}
            lines = {"type": "contour", "name": label, "contours": look, "line": {"color": "#dde3e8"}, "ncontours": 5}
            return lines | {"x": x, "y": y, "z": _numbers(values)}
        case _:
            assert_never(mark)


def _stroke(label: str, x: Floats, y: Floats, **line: Any) -> Json:
    return {"name": label, "mode": "lines", "x": x, "y": y, "line": line}


def _dots(dots: marks.Dots) -> Json:
    is_stroked = dots.is_hollow or dots.symbol == "x"
    marker = {
        "symbol": SYMBOLS[dots.symbol] + "-open" * dots.is_hollow,
        "color": dots.colour,
        "size": np.round(PIXELS * np.asarray(dots.size) * (0.8 if dots.symbol in "x*D" else 1), 1).tolist(),
        "opacity": dots.opacity,
        "line": {"color": dots.rim or dots.colour, "width": 1.5 if is_stroked else 0.7 if dots.rim else 0},
    }
    trace: Json = {"name": dots.label, "mode": "markers", "x": dots.x, "y": dots.y, "marker": marker}
    if dots.captions:
        trace |= {"mode": "markers+text", "text": dots.captions, "textposition": "bottom center"}
    return trace


def _line(line: marks.Line) -> Json:
    trace = _stroke(line.label, line.x, line.y, color=MODEL)
    if line.has_dots:
        trace |= {"mode": "lines+markers" if line.is_joined else "markers", "marker": {"color": MODEL, "size": 7}}
    for name, middle, ends in (("error_x", line.x, line.across), ("error_y", line.y, line.up)):
        if ends is not None:
            below, above = _numbers(np.abs(ends - middle))
            trace[name] = {"array": above, "arrayminus": below, "symmetric": False, "color": PALE, "width": 0}
    return trace


def _colours(own: marks.Colours) -> Json:
    bar = {"orientation": "h", "thickness": 10, "outlinewidth": 0, "y": 1, "yanchor": "bottom", "ypad": 4, "xpad": 0}
    bar |= {"nticks": 5} | _ticks_in_percent(own.is_percent)
    scale = {"colorscale": "Viridis", "reversescale": own.scale.endswith("_r"), "colorbar": bar}
    if own.values.ndim == 2:
        return {"type": "heatmap", "x": own.x, "y": own.y, "z": _numbers(own.values), **scale}
    marker = {"color": _numbers(own.values), "size": round(PIXELS * own.dot_size, 1), "showscale": True, **scale}
    return {"mode": "markers", "x": own.x, "y": own.y, "marker": marker}


def _numbers(values: Floats, is_log: bool = False) -> Any:
    """As lists, without needless digits, and with None for those that are not finite."""
    is_known = np.isfinite(values)
    known = values[is_known]
    spread = 0.0 if not len(known) else known.min() if is_log else known.max() / 2 - known.min() / 2
    if 1e-15 < spread < 1e15:
        values = np.round(values, max(DIGITS - 1 - math.floor(math.log10(spread)), 0))
    return np.where(is_known, values, None).tolist()  # type: ignore[call-overload]


def _dates(days: Floats) -> list[str | None]:
    """As text, which Plotly shows as it is, whatever the reader's time zone."""
    seconds = np.round(np.nan_to_num(days) * SECONDS_A_DAY).astype("datetime64[s]")
    texts = (text.removesuffix("T00:00:00") for text in np.datetime_as_string(seconds).tolist())
    return [None if is_unknown else text for text, is_unknown in zip(texts, np.isnan(days).tolist(), strict=True)]
