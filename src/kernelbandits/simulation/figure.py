"""Regret curves with bands."""

import math
import textwrap
import warnings
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelbandits.simulation.regrets import Comparison, mean_and_error

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")  # Okabe and Ito's
DASHES = ("-", "--", ":", "-.")
MAX_PANELS = 36


def draw_curves(comparison: Comparison) -> Figure:
    """A panel per environment, with a logarithmic regret axis where the policies differ more than tenfold."""
    names = comparison.environments[:MAX_PANELS]
    columns = math.ceil(math.sqrt(len(names))) if len(names) != 3 else 3
    rows, trials = math.ceil(len(names) / columns), len(next(iter(comparison.curves.values())))
    labels = [_fitted(name, 60) for name in comparison.policies]
    width = max(4.6 * columns, 6.6)
    across = max(1, min(len(labels), int(width / (0.7 + 0.075 * min(max(map(len, labels)), 60)))))
    across = len(labels) if sum(0.7 + 0.08 * len(label) for label in labels) < width else across
    figure = Figure(figsize=(width, 3.2 * rows + 0.6 + 0.25 * math.ceil(len(labels) / across)), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_panel(axes, comparison, name)
    legend = figure.legend(axes.lines, labels, loc="outside lower center", ncols=across, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    title = f"Mean of {trials:,} trials ± one standard error" if trials > 1 else "One trial"
    if len(names) < len(comparison.environments):
        title += f"; the first {len(names)} environments"
    figure.suptitle(title, fontsize="medium", color="0.35")
    return figure


def _draw_panel(axes: Axes, comparison: Comparison, environment: str) -> None:
    rounds, finals = comparison.rounds, []
    for index, policy in enumerate(comparison.policies):
        curves = comparison.curves[environment, policy]
        mean, error = mean_and_error(curves)
        dash, colour = divmod(index, len(COLOURS))
        axes.plot(rounds, mean, color=COLOURS[colour], linestyle=DASHES[dash % len(DASHES)], linewidth=1.8)
        axes.fill_between(rounds, mean - error, mean + error, color=COLOURS[colour], alpha=0.16, lw=0)
        finals.append(mean[-1])
    least = min((final for final in finals if final > 0), default=math.inf)
    if max(finals) > 10 * least:
        axes.set_yscale("log")
        axes.set_ylim(least / 5, 2 * max(finals))
    else:
        axes.set_ylim(bottom=0)
    axes.set_title(_fitted(environment, 44), parse_math=False, fontsize="medium")
    axes.set(xlabel="Round", ylabel="Cumulative regret", xlim=(0, rounds[-1]))
    axes.locator_params(axis="x", nbins=5, integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _fitted(name: str, width: int) -> str:
    return textwrap.fill("".join(c if c.isprintable() else " " for c in name), width, max_lines=2, placeholder="…")


def save_figure(figure: Figure, stem: Path) -> None:
    """Save as PNG and SVG. The same figure gives the same bytes."""
    with matplotlib.rc_context({"svg.hashsalt": "kernelbandits"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(f"{stem}.png", dpi=130)
        figure.savefig(f"{stem}.svg", metadata={"Date": None})
