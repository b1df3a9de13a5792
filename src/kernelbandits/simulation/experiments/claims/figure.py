"""An experiment's panels in one figure. References are dashed, and shading is two standard errors each way."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from kernelbandits.simulation.experiments.claims.findings import Curve, Findings, Panel
from kernelbandits.simulation.figure import COLOURS


def draw_findings(found: Findings) -> Figure:
    """Panels that all show the same curves share one legend."""
    count = len(found.panels)
    columns = 3 if count % 3 == 0 else 2
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(4.2 * columns, 3.4 * rows), layout="constrained")
    shared = len({tuple(curve.name for curve in curves) for curves in found.panels.values()}) == 1
    for index, (panel, curves) in enumerate(found.panels.items(), 1):
        _draw_panel(axes := figure.add_subplot(rows, columns, index), panel, curves)
        if not shared:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2, frameon=False, fontsize="small")
    if shared:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    return figure


def _draw_panel(axes: Axes, panel: Panel, curves: list[Curve]) -> None:
    for index, (name, x, y, error, kind) in enumerate(curves):
        if kind == "path":
            axes.plot(x, y, color=COLOURS[0], linewidth=0.7, alpha=0.5, label=None if index else "runs")
        elif kind == "reference":
            axes.plot(x, y, color="black", linestyle="--", linewidth=1.2, label=name)
        else:
            axes.plot(x, y, color=COLOURS[index], linewidth=1.8, marker="." if len(x) < 8 else "", label=name)
            axes.fill_between(x, y - 2 * error, y + 2 * error, color=COLOURS[index], alpha=0.14, linewidth=0)
    if panel.log:
        axes.set_xscale("log", base=10 if panel.x == "round" else 2)
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.locator_params(axis="x", nbins=5, integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    if panel.log == "xy":
        axes.set_yscale("log")
        axes.set_ylim(bottom=max(axes.get_ylim()[0], axes.get_ylim()[1] / 1e5))
    else:
        axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    axes.set_title(panel.title, fontsize="medium")
    axes.set(xlabel=panel.x, ylabel=panel.y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
