"""Draws the trade-off between two objectives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernelbandits import Best
from kernelbandits._numeric import Bools, Floats
from kernelbandits.plot._scene import Scene, thinned
from kernelbandits.plot._style import MODEL, dots, draw_bounds, literal, say_empty

MARGIN = 0.05  # of an axis, at either end
FAR = 3.0  # extents of the front with its bands; results that are worse by more would shrink it to a dot


def draw_front(ax: Axes, scene: Scene, texts: Sequence[str], front: Sequence[Best]) -> None:
    better = "higher" if scene.setup.sign > 0 else "lower"
    ax.set_xlabel(f"{literal(texts[0])} ({better} is better)")
    ax.set_ylabel(f"{literal(texts[1])} ({better} is better)")
    received = scene.bandit.overview().received_of(*map(scene.setup.objective.index, texts))
    results, sides = received.rewards, received.sides
    if not len(results) and not front:
        say_empty(ax)
        return
    bands = np.array([[(point.objectives or {})[text] for text in texts] for point in front]).reshape(-1, 2, 3)
    is_shown = _near(results, bands) if front else np.ones(len(results), dtype=bool)
    chosen, label = thinned(np.flatnonzero(is_shown))
    beyond = "" if is_shown.all() else f" ({np.count_nonzero(~is_shown):,} more lie far off)"
    ax.plot(*results[chosen[~sides[chosen].any(axis=1)]].T, label=label + beyond, **dots(len(chosen)))
    for axis in range(2):
        draw_bounds(ax, results[chosen, 0], results[chosen, 1], sides[chosen, axis], upright=axis == 1)
    if front:
        means = bands[:, :, 0].T
        errors = np.abs(bands[:, :, 1:] - bands[:, :, :1]).transpose(1, 2, 0)
        level = f"{100 * (1 - scene.delta):g}% {'guaranteed' if front[0].guaranteed else 'credible'}"
        line = "-" if len(scene.setup.objective) == 2 else "none"  # among more, its shadow on two is no curve
        look: dict[str, Any] = {
            "marker": "o",
            "linestyle": line,
            "color": MODEL,
            "ecolor": (MODEL, 0.35),
            "markersize": 5,
        }
        ax.errorbar(means[0], means[1], xerr=errors[0], yerr=errors[1], label=f"front, with {level} bands", **look)
    ax.margins(MARGIN)


def _near(results: Floats, bands: Floats) -> Bools:
    low, high = bands[:, :, 1].min(axis=0), bands[:, :, 2].max(axis=0)
    reach = FAR * (high - low)
    return ((low - reach <= results) & (results <= high + reach)).all(axis=1)  # type: ignore[no-any-return]
