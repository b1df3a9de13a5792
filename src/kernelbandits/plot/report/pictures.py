"""Charts as SVG images in data URLs, for the static report. An image runs no script, whatever its labels say."""

import base64
import io
import math
import threading
import warnings

import matplotlib.style
from matplotlib.figure import Figure

from kernelbandits.plot._chart import Chart
from kernelbandits.plot._labels import longest_line, slant, tick_labels
from kernelbandits.plot._matplotlib import draw

NARROW, WIDE = 3.9, 9.0  # inches; the narrow one's letters can still be read when it is shrunk to a phone's width
LETTER = 0.075  # inches
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kernelbandits",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_style_lock = threading.Lock()  # Matplotlib's settings are global


def picture(chart: Chart, width: float, height: float) -> str:
    """It is made higher for slanted labels, which would otherwise squeeze the axes."""
    labels = tick_labels(chart.x.categories)
    height += LETTER * longest_line(labels) * math.sin(math.radians(slant(labels)))
    file = io.BytesIO()
    with _style_lock, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # the browser's job
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.add_subplot(), chart, is_narrow=width <= NARROW)
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file, format="svg", dpi=110, metadata=metadata, bbox_inches="tight", pad_inches=0.04)
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
