"""Marks on axes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kernelbandits._numeric import Floats, Ints
from kernelbandits.plot._scene import Cut, Record, Scene, thinned
from kernelbandits.plot._style import FAILED, MODEL, STAR, dots, draw_bounds, literal, say_empty

CURVE_POINTS, MAP_POINTS = 200, 48
OPEN_MARGIN = 0.15  # of the range of all that is finite, by which an unbounded band is drawn beyond it
OPEN_MARKS = 20  # along such a band


def _results(ax: Axes, record: Record, places: Floats, chosen: Ints, label: str) -> None:
    if not len(chosen):
        say_empty(ax)
        return
    rewards, off, sides = record.rewards[chosen], record.off_scale[chosen], record.sides[chosen]
    if (exact := ~off & (sides == 0)).any():
        ax.plot(places[exact], rewards[exact], label=label, **dots(len(chosen)))
    draw_bounds(ax, places[~off], rewards[~off], sides[~off])
    off &= record.setup.sign * sides <= 0  # a result that is only known to beat a huge penalty may lie anywhere
    if off.any():
        marker = "v" if record.setup.sign > 0 else "^"
        ax.plot(places[off], rewards[off], marker, color=FAILED, markersize=5, label="off the scale")


def draw_curve(ax: Axes, scene: Scene, cut: Cut) -> None:
    (scale,), x = cut.scales, cut.places[:, 0]
    chosen, label = scene.pulls([scale.name])
    scale.dress(ax)
    lower, upper = _within_reach(cut)
    mean = "mean, up to the limit" if np.isinf([cut.lower, cut.upper]).any() else "mean"
    if scale.discrete:
        line = "none" if scale.column.categories else "-"
        ax.plot(x, cut.mean, marker="o", markersize=5, linestyle=line, color=MODEL, label=mean)
        ax.vlines(x, lower, upper, color=MODEL, alpha=0.3, linewidth=7, label=cut.band)
    else:
        ax.plot(x, cut.mean, color=MODEL, label=mean)
        ax.fill_between(x, lower, upper, color=MODEL, alpha=0.2, linewidth=0, label=cut.band)
    places = scale.place(scene.codes[chosen, scale.index])
    if scale.column.categories:  # beside the band, and spread in order of time
        places = places + np.linspace(0.12, 0.36, len(places))
    _results(ax, scene, places, chosen, label)
    if scene.best and not cut.is_elsewhere:
        ax.plot(scale.place(scene.centre[[scale.index]]), [scene.best.mean], **STAR)
    ax.set_ylabel(literal(scene.label))
    for end, drawn, marker in ((cut.lower, lower, "v"), (cut.upper, upper, "^")):
        if (is_open := np.isinf(end)).any():
            marked = np.flatnonzero(is_open)[:: max(len(x) // OPEN_MARKS, 1)]
            ax.plot(
                x[marked], drawn[marked], marker, color=MODEL, alpha=0.4, markersize=3, label="the band is unbounded"
            )


def _within_reach(cut: Cut) -> tuple[Floats, Floats]:
    """The ends of the band. One that is infinite is drawn a little beyond all else."""
    known = np.ma.masked_invalid([cut.mean, cut.lower, cut.upper]).compressed()
    margin = OPEN_MARGIN * np.ptp(known) if len(known) else 0.0
    low, high = known.min(initial=np.inf) - margin, known.max(initial=-np.inf) + margin
    return np.maximum(cut.lower, low), np.minimum(cut.upper, high)


def draw_curves(axes: Sequence[Axes], scene: Scene, cuts: Sequence[Cut]) -> None:
    """Curves on one scale of reward, so that their effects can be compared."""
    for ax, cut in zip(axes, cuts, strict=True):
        draw_curve(ax, scene, cut)
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))


def draw_map(ax: Axes, scene: Scene, cut: Cut, show: str) -> None:
    across, up = cut.scales
    across.dress(ax)
    up.dress(ax, upright=True)
    values, meaning = {
        "mean": (cut.mean, "mean"),
        "lower": (cut.lower, f"lower end of the {cut.band}"),
        "upper": (cut.upper, f"upper end of the {cut.band}"),
        "width": (cut.upper - cut.lower, f"width of the {cut.band}"),
    }[show]
    colours = "magma" if show == "width" else "viridis" if scene.setup.sign > 0 else "viridis_r"
    shape, label = (len(across.codes), len(up.codes)), f"{literal(scene.label)}: {meaning}"
    if scene.by_arm:
        size = float(np.clip(20_000 / len(values), 8, 160))
        arms = ax.scatter(cut.places[:, 0], cut.places[:, 1], s=size, c=values, cmap=colours)
        ax.figure.colorbar(arms, ax=ax, label=label)
    else:
        mesh = ax.pcolormesh(across.edges(), up.edges(), values.reshape(shape).T, cmap=colours, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label=label)
        radius = (cut.upper - cut.lower).reshape(shape).T / 2
        varies = np.nanmin(radius) < (1 - 1e-6) * np.nanmax(radius)
        if show == "mean" and not (across.discrete or up.discrete) and varies:
            lines = ax.contour(across.codes, up.codes, radius, 4, colors="white", linewidths=0.7)
            ax.clabel(lines, fmt="±%g", fontsize="x-small")
            ax.plot([], [], color="silver", linewidth=0.9, label=cut.band)
    chosen, name = scene.pulls([across.name, up.name])
    if len(chosen):
        outlined = dots(len(chosen))
        outlined.update(color="black", markeredgecolor="white", markeredgewidth=0.5)
        ax.plot(*(s.place(scene.codes[chosen, s.index]) for s in cut.scales), label=name, **outlined)
    else:
        say_empty(ax)
    if scene.best and not cut.is_elsewhere:
        ax.plot(*(s.place(scene.centre[[s.index]]) for s in cut.scales), **STAR)


def draw_rewards(ax: Axes, record: Record) -> None:
    chosen, label = thinned(np.arange(len(record.times)))
    _results(ax, record, record.times[chosen], chosen, label)
    is_averaged = ~record.off_scale & (record.sides == 0)
    times, rewards = record.times[is_averaged], record.rewards[is_averaged]
    window = max(len(times) // 20, 5)
    if len(times) > window:
        weights = record.pulls_behind[is_averaged] / record.pulls_behind.sum()
        sums, totals = (np.r_[0.0, np.cumsum(terms)] for terms in ((rewards - rewards[0]) * weights, weights))
        ends = thinned(np.arange(window, len(sums)))[0]
        label = f"mean of the last {window:,}" + (" exact results" if record.sides.any() else "")
        label += " on the scale" if record.off_scale.any() else ""
        means = rewards[0] + (sums[ends] - sums[ends - window]) / (totals[ends] - totals[ends - window])
        ax.plot(times[ends - 1], means, color=MODEL, label=label)
    if len(record.failures):
        failed = record.failures[thinned(np.arange(len(record.failures)))[0]]
        along = ax.get_xaxis_transform()
        ax.plot(failed, np.full(len(failed), 0.02), "|", color=FAILED, transform=along, label="failed")
    if counted := not record.timed:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_xlabel("trial" if counted else "time")
    ax.set_ylabel(literal(record.label, width=30, lines=3) + ("" if record.setup.sign > 0 else " (lower is better)"))
