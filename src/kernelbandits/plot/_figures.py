"""The public functions. Arguments are checked, and predictions made, before anything is drawn."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from kernelbandits._checks import shown
from kernelbandits.plot._front import front_chart
from kernelbandits.plot._labels import settings
from kernelbandits.plot._matplotlib import draw, legend, literal
from kernelbandits.plot._posterior import curve_charts, map_chart
from kernelbandits.plot._results import Results
from kernelbandits.plot._scene import Record, Scene
from kernelbandits.plot._timeline import time_chart
from kernelbandits.study.bandit import Bandit

CURVE_POINTS, MAP_POINTS = 200, 48


def posterior(
    bandit: Bandit,
    parameters: str | Sequence[str] | None = None,
    *,
    show: Literal["mean", "lower", "upper", "width"] = "mean",
    context: Mapping[str, Any] | None = None,
    delta: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """The posterior with its band and the pulls: a curve over one parameter, or a map over two.

    Args:
        bandit: The bandit to draw.
        parameters: One name or two; needed if there are more. The others are held at the best point at which these
            are active.
        show: What a map's colour stands for: the mean, an end of the band, or its width.
        context: The context to predict for; by default a typical one, which the title states.
        delta: The band's level is 1 − δ.
        ax: The axes to draw on; by default those of a new figure.
    """
    scene = Scene(bandit, context, delta)
    names = scene.names(parameters)
    if len(names) > 2:
        raise ValueError(f"parameters must be one or two of {shown.repr(names)}; slices draws any number")
    if show not in (("mean",) if len(names) == 1 else ("mean", "lower", "upper", "width")):
        raise ValueError(f"show must be 'mean' or, on two parameters, 'lower', 'upper' or 'width', got {show!r}")
    cut, ax = scene.cut(names, CURVE_POINTS if len(names) == 1 else MAP_POINTS), _given_or_new(ax)
    results = Results.of(scene)
    draw(ax, curve_charts(scene, results, [cut])[0] if len(names) == 1 else map_chart(scene, results, cut, show))
    held = cut.held
    title = ["the best arm at each place"] if held and scene.by_arm else [settings(held)] if held else []
    _title(ax, [settings(scene.context), *title] if scene.context else title, 70, pad=6 if len(names) == 1 else 22)
    legend(ax, above=len(names) == 2)
    return ax


def slices(
    bandit: Bandit,
    parameters: str | Sequence[str] | None = None,
    *,
    context: Mapping[str, Any] | None = None,
    delta: float = 0.05,
    axes: Axes | Iterable[Axes] | None = None,
) -> list[Axes]:
    """A curve for each parameter, with the others held at the best point, all on one scale of reward.

    One that is inactive there is drawn at the best point that has it, which its title states.

    Args:
        bandit: The bandit to draw.
        parameters: The names to draw; by default all.
        context: The context to predict for; by default a typical one, which the first title states.
        delta: The band's level is 1 − δ.
        axes: Axes for each parameter, such as the array from `plt.subplots`; by default those of a new figure.
    """
    scene = Scene(bandit, context, delta)
    cuts = [scene.cut([name], CURVE_POINTS) for name in scene.names(parameters)]
    if axes is None:
        panels = _new_axes(len(cuts), 4.0, 3.2)
    else:
        given = np.ravel(np.array(list(axes) if isinstance(axes, Iterable) else [axes], dtype=object)).tolist()
        if len(given) < len(cuts) or not all(isinstance(ax, Axes) for ax in given):
            raise ValueError(f"axes must hold {len(cuts)} Matplotlib axes, one per parameter, got {shown.repr(axes)}")
        panels = given[: len(cuts)]
    for ax, cut, chart in zip(panels, cuts, curve_charts(scene, Results.of(scene), cuts), strict=True):
        draw(ax, chart)
        title = [settings(scene.context)] if scene.context and ax is panels[0] else []
        _title(ax, title + [settings(cut.held)] * cut.is_elsewhere, 45)
    legend(panels[0], others=panels[1:])
    return panels


def rewards(bandit: Bandit, *, ax: Axes | None = None) -> Axes:
    """Reward over time: the results, their moving mean and the failed trials.

    Args:
        bandit: The bandit to draw.
        ax: The axes to draw on; by default those of a new figure.
    """
    record, ax = Record(bandit), _given_or_new(ax)
    draw(ax, time_chart(record, Results.of(record)))
    legend(ax)
    return ax


def front(
    bandit: Bandit,
    objectives: Sequence[str] | None = None,
    *,
    context: Mapping[str, Any] | None = None,
    delta: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """The trade-off between two objectives: the results, and the means on the front with their bands.

    Args:
        bandit: The bandit to draw.
        objectives: The texts of two of its objectives; by default the first two.
        context: The context to predict for; by default a typical one, which the title states.
        delta: The bands' level is 1 − δ.
        ax: The axes to draw on; by default those of a new figure.
    """
    scene = Scene(bandit, context, delta)
    known = scene.setup.objective
    texts = list(known[:2] if objectives is None else objectives)
    if len(set(texts)) != 2 or len(texts) != 2 or not set(texts) <= set(known):
        raise ValueError(f"a front is drawn for two of the bandit's objectives, which are {shown.repr(list(known))}")
    points = bandit.front(delta=delta, context=scene.context)
    ax = _given_or_new(ax)
    draw(ax, front_chart(scene, texts, points))
    _title(ax, [settings(scene.context)] if scene.context else [], 70)
    legend(ax)
    return ax


def _title(ax: Axes, lines: list[str], width: int, pad: float = 6) -> None:
    if lines:
        ax.set_title("\n".join(literal(line, width) for line in lines), fontsize="medium", pad=pad)


def _given_or_new(ax: Axes | None) -> Axes:
    if not isinstance(ax, Axes | None):
        raise TypeError(f"ax must be Matplotlib axes, such as plt.gca(), got {shown.repr(ax)}")
    return _new_axes(1, 6.4, 4.2)[0] if ax is None else ax


def _new_axes(count: int, width: float, height: float) -> list[Axes]:
    import matplotlib.pyplot as plt  # only now, so that a server that passes its own axes needs no backend

    rows = math.ceil(count / max(3, math.isqrt(count)))
    columns = math.ceil(count / rows)
    figure = plt.figure(figsize=(width * columns, height * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
