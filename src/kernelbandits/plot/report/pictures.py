"""The page's figures, as SVG images in data URLs. An image runs no script, whatever its labels say."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelbandits import Best, Diagnosis
from kernelbandits.plot._check import draw_check
from kernelbandits.plot._drawing import CURVE_POINTS, MAP_POINTS, draw_curves, draw_map, draw_rewards
from kernelbandits.plot._front import draw_front
from kernelbandits.plot._scale import Scale
from kernelbandits.plot._scene import Cut, Scene
from kernelbandits.plot._style import legend

MAX_EFFECTS = 24
LABEL_ROOM = 1.2  # inches, for slanted labels, which would otherwise squeeze the axes
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kernelbandits",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_style_lock = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Effect:
    """One parameter's figure. `span` is the range of the mean along it.

    If it is inactive at the best choice, `held` has the other parameters.
    """

    name: str
    span: float
    url: str
    held: dict[str, Any]


@dataclass(frozen=True)
class Pictures:
    """`pair` names the two strongest parameters that fill a map, if any do, and `together` is that map."""

    over_time: str
    effects: list[Effect]
    pair: list[str]
    together: str | None


def pictures(scene: Scene, ranking: Sequence[str]) -> Pictures:
    """The parameters come in the order of a `ranking` of the inputs, or without one by the size of their effects."""
    cuts = {name: scene.cut([name], CURVE_POINTS) for name in scene.parameters if scene.can_draw([name])}
    names = [name for name in ranking if name in cuts] or sorted(cuts, key=lambda name: -np.ptp(cuts[name].mean))
    names = names[:MAX_EFFECTS]
    pair = _pair_among(scene, names)
    with _styled():
        over_time = _axes(9.0, 3.2)
        draw_rewards(over_time, scene)
        legend(over_time, above=True)
        panels = {name: _axes(4.4, 3.2 + _room_for_labels(cuts[name].scales[0])) for name in names}
        draw_curves(list(panels.values()), scene, [cuts[name] for name in names])
        effects = [_effect(scene, name, cuts[name], ax) for name, ax in panels.items()]
        return Pictures(_url(over_time), effects, pair, _map_of(scene, pair) if pair else None)


def _effect(scene: Scene, name: str, cut: Cut, ax: Axes) -> Effect:
    held = cut.held if scene.best and cut.is_elsewhere else {}
    return Effect(name, float(np.ptp(cut.mean)), _url(ax), held)


def _pair_among(scene: Scene, names: Sequence[str]) -> list[str]:
    """The first two that fill a map. They do not if one decides whether the other is active."""
    for pair in ([first, second] for place, second in enumerate(names) for first in names[:place]):
        if not scene.space.conditional or (scene.can_draw(pair) and not np.isnan(scene.cut(pair, 2).mean).any()):
            return pair
    return []


def _map_of(scene: Scene, pair: Sequence[str]) -> str:
    cut = scene.cut(pair, MAP_POINTS)
    ax = _axes(9.0, 5.0 + _room_for_labels(cut.scales[0]))
    draw_map(ax, scene, replace(cut, band="± the uncertainty of the estimate"), "mean")
    legend(ax, above=True)
    return _url(ax)


def _room_for_labels(scale: Scale) -> float:
    return LABEL_ROOM if scale.is_slanted else 0.0


def picture_of_check(name: str, diagnosis: Diagnosis) -> str:
    with _styled():
        ax = _axes(4.4, 3.8)
        draw_check(ax, name, diagnosis)
        legend(ax, above=True)
        return _url(ax)


def picture_of_front(scene: Scene, front: Sequence[Best]) -> str:
    """For the first two objectives."""
    with _styled():
        ax = _axes(9.0, 5.0)
        draw_front(ax, scene, scene.setup.objective[:2], front)
        legend(ax, above=True)
        return _url(ax)


@contextmanager
def _styled() -> Iterator[None]:
    with _style_lock, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # the browser's job
        yield


def _axes(width: float, height: float) -> Axes:
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def _url(ax: Axes) -> str:
    file, figure = io.BytesIO(), ax.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", dpi=110, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
