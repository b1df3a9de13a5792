"""Charts as SVG images in data URLs, for the static report. An image runs no script, whatever its labels say."""

import base64
import io
import threading
import warnings

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, ScalarFormatter

from kernelbandits.plot._chart import Chart
from kernelbandits.plot._matplotlib import draw

# Inches between the axes. The letters of a narrow image can still be read when it is shrunk to a phone's width.
WIDE, NARROW, BESIDE_CATEGORIES = 8.4, 3.2, 2.3
LARGE = 1e5  # longer numbers would run into each other along a narrow image
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kernelbandits",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_style_lock = threading.Lock()  # Matplotlib's settings are global


def picture(chart: Chart, height: float, is_wide: bool) -> str:
    """The axes have a fixed size, and the image grows to hold their labels, so that none is squeezed or cut off."""
    width = WIDE if is_wide else BESIDE_CATEGORIES if chart.y.categories else NARROW
    file = io.BytesIO()
    with _style_lock, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # the browser's job
        figure = Figure(figsize=(width, height))
        figure.subplots_adjust(0, 0, 1, 1)
        draw(figure.add_subplot(), chart, is_narrow=not is_wide)
        for axis in (each for ax in figure.axes for each in (ax.xaxis, ax.yaxis)):
            _abbreviate(axis)
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file, format="svg", dpi=110, metadata=metadata, bbox_inches="tight", pad_inches=0.04)
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _abbreviate(axis: Axis) -> None:
    """Large numbers as in 20M, not as a 2 with a factor in the corner. Ticks that differ little keep their offset."""
    low, high = axis.get_view_interval()
    size = max(abs(low), abs(high))
    if isinstance(axis.get_major_formatter(), ScalarFormatter) and LARGE <= size < 100 * (high - low):
        axis.set_major_formatter(EngFormatter(sep=""))
