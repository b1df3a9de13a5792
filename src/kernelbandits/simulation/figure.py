"""Regret curves with bands."""

import math
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelbandits._numeric import Floats, Ints
from kernelbandits.simulation.averages import mean_and_error

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")  # Okabe and Ito's
DASHES = ("-", "--", ":", "-.")
MAX_ENVIRONMENTS = 36


class Measure(NamedTuple):
    """Trials × `rounds` for each `(environment, policy)`. One that is not a sum is known at few rounds."""

    label: str
    rounds: Ints
    curves: Mapping[tuple[str, str], Floats]
    is_sum: bool = True


def draw_curves(
    environments: Sequence[str],
    policies: Sequence[str],
    measures: Sequence[Measure],
    new_figure: Callable[..., Figure] = Figure,
) -> Figure:
    """A panel for each environment and measure. An environment's panels stand side by side."""
    names = environments[:MAX_ENVIRONMENTS]
    in_a_row = math.ceil(math.sqrt(len(names))) if len(names) != 3 else 3
    in_a_row = max(in_a_row // len(measures), 1)
    columns, rows = in_a_row * len(measures), math.ceil(len(names) / in_a_row)
    trials = len(measures[0].curves[names[0], policies[0]])
    labels = [_fitted(name, 60) for name in policies]
    width = max(4.6 * columns, 6.6)
    across = max(1, min(len(labels), int(width / (0.7 + 0.075 * min(max(map(len, labels)), 60)))))
    across = len(labels) if sum(0.7 + 0.08 * len(label) for label in labels) < width else across
    height = 3.2 * rows + 0.6 + 0.25 * math.ceil(len(labels) / across)
    figure = new_figure(figsize=(width, height), layout="constrained")
    for index, (name, measure) in enumerate(product(names, measures)):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_panel(axes, measure, name, policies)
    legend = figure.legend(axes.lines, labels, loc="outside lower center", ncols=across, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    title = f"Mean of {trials:,} trials ± one standard error" if trials > 1 else "One trial"
    if len(names) < len(environments):
        title += f"; the first {len(names)} environments"
    figure.suptitle(title, fontsize="medium", color="0.35")
    return figure


def _draw_panel(axes: Axes, measure: Measure, environment: str, policies: Sequence[str]) -> None:
    """Sums have a logarithmic axis where the policies differ more than tenfold, unless that would hide one at 0."""
    rounds, finals = measure.rounds, []
    for index, policy in enumerate(policies):
        mean, error = mean_and_error(measure.curves[environment, policy])
        dash, colour = divmod(index, len(COLOURS))
        (line,) = axes.plot(rounds, mean, color=COLOURS[colour], linestyle=DASHES[dash % len(DASHES)], linewidth=1.8)
        if not measure.is_sum:
            line.set(marker="o", markersize=3.5, markevery=max(len(rounds) // 20, 1), clip_on=False)
            if np.isnan(mean[:-1]).all():  # it is known only at the end
                line.set(markevery=[-1], markersize=6)
                axes.vlines(rounds[-1], mean[-1] - error[-1], mean[-1] + error[-1], color=COLOURS[colour], alpha=0.5)
        axes.fill_between(rounds, mean - error, mean + error, color=COLOURS[colour], alpha=0.16, lw=0)
        finals.append(mean[-1])
    least = min(finals)
    if measure.is_sum and least > 0 and max(finals) > 10 * least:
        axes.set_yscale("log")
        axes.set_ylim(least / 5, 2 * max(finals))
    else:
        axes.set_ylim(bottom=0)
    axes.set_title(_fitted(environment, 44), parse_math=False, fontsize="medium")
    axes.set(xlabel="Round", ylabel=measure.label)
    if not measure.is_sum and rounds[-1] > 20 * rounds[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter("")
    else:
        axes.set_xlim(0, rounds[-1])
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
