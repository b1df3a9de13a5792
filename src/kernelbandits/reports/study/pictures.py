"""The page's figures, as SVG images in data URLs. An image runs no script, whatever its labels say."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelbandits import Best
from kernelbandits.plot._drawing import CURVE_POINTS, draw_curves, draw_rewards
from kernelbandits.plot._front import draw_front
from kernelbandits.plot._scene import Scene
from kernelbandits.plot._style import legend

MAX_EFFECTS = 24
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kernelbandits",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_style_lock = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Effect:
    """One parameter's figure. `span` is the range of the mean along it."""

    name: str
    span: float
    url: str


def pictures(scene: Scene) -> tuple[str, list[Effect]]:
    """Reward over time, and the effects of the parameters, largest first."""
    cuts = [scene.cut([name], CURVE_POINTS) for name in scene.space.columns]
    cuts = sorted(cuts, key=lambda cut: -np.ptp(cut.mean))[:MAX_EFFECTS]
    with _styled():
        over_time, panels = _axes(9.0, 3.2), [_axes(4.4, 3.2) for _ in cuts]
        draw_rewards(over_time, scene)
        legend(over_time, above=True)
        draw_curves(panels, scene, cuts)
        effects = [
            Effect(cut.scales[0].name, float(np.ptp(cut.mean)), _url(ax)) for cut, ax in zip(cuts, panels, strict=True)
        ]
        return _url(over_time), effects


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
