"""What surrounds a chart in a page: its size, its legend, its text alternative, and the data from which it is drawn."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from kernelbandits._templates import as_cell
from kernelbandits.plot import _chart as marks
from kernelbandits.plot import _plotly
from kernelbandits.plot._chart import MODEL, RESULT, WARNING, Axis, Chart
from kernelbandits.plot._details import trial_details
from kernelbandits.plot._labels import longest_line, slant, tick_labels
from kernelbandits.plot._results import BREAKS
from kernelbandits.plot._scene import Scene

HEIGHT, TALL = 3.0, 4.4  # inches: of most figures, and of a map or a front
PIXELS, LETTER = 84, 6.5  # of the live page, for each of those inches and for each letter of an upright label
GLYPHS = {"o": "●", "x": "✕", "^": "▲", "v": "▼", "<": "◀", ">": "▶", "D": "◆", "*": "★"}
HOLLOW_GLYPHS = {"^": "△", "v": "▽", "<": "◁", ">": "▷", "D": "◇"}


class Entry(NamedTuple):
    """Of a legend. `look` is a class in figures.css."""

    label: str
    look: str
    colour: str
    glyph: str = ""


@dataclass(frozen=True)
class Plot:
    """One that `is_wide` takes the whole width of the page."""

    topic: str
    chart: Chart
    is_wide: bool = False

    @property
    def colours(self) -> marks.Colours | None:
        return next((mark for mark in self.chart.marks if isinstance(mark, marks.Colours)), None)

    @property
    def height(self) -> float:
        return TALL if self.topic in ("pair", "front") else HEIGHT

    @property
    def is_weighted(self) -> bool:
        """Whether its dots differ in size."""
        return any(isinstance(getattr(mark, "size", None), np.ndarray) for mark in self.chart.marks)

    def has(self, label: str) -> bool:
        return any(getattr(mark, "label", None) == label for mark in self.chart.marks)

    @property
    def alternative(self) -> str:
        """For those who cannot see it."""
        chart = self.chart
        x, y = as_cell(chart.x.name), as_cell(chart.y.name)
        sentences = [f"{as_cell(self.colours.name)} against {x} and {y}." if self.colours else f"{y} against {x}."]
        line = next((mark for mark in chart.marks if isinstance(mark, marks.Line)), None)
        if line and self.topic in ("effect", "limit") and not np.isnan(line.y).all():
            low, high = (
                f"{line.y[at]:.3g} at {_value(chart.x, line.x[at])}"
                for at in (np.nanargmin(line.y), np.nanargmax(line.y))
            )
            sentences.append(f"The estimate ranges from {low} to {high}.")
        elif line and "time" in self.topic:
            sentences.append(f"The moving mean goes from {line.y[0]:.3g} to {line.y[-1]:.3g}.")
        broken = sum(len(mark.x) for mark in chart.marks if isinstance(mark, marks.Dots) and mark.label == BREAKS)
        count = f"Trials shown: {len(chart.trials):,}" + (
            f", of which {broken:,} with a broken constraint." if broken else "."
        )
        return " ".join([*sentences, count])


@dataclass(frozen=True)
class Framing:
    """Of some plots that lie together in a page."""

    scene: Scene
    plots: list[Plot]
    is_live: bool

    @property
    def level(self) -> str:
        return f"{1 - self.scene.delta:.0%}"

    @property
    def trials(self) -> Markup:
        """What hovering shows, once for all the plots."""
        ids = np.unique(np.concatenate([plot.chart.trials for plot in self.plots]))
        first = [plot.chart.x.name for plot in self.plots if plot.chart.x.name in self.scene.parameters]
        return _attribute(trial_details(self.scene, ids, first))

    def id(self, plot: Plot) -> str:
        """It stays the same from one result to the next, and so do the plot's zoom and the focus on its buttons."""
        chart = plot.chart
        subject = [plot.topic, chart.x.name, chart.x.kind, chart.y.name, self.scene.context_codes.tolist()]
        return f"plot-{zlib.crc32(ascii(subject).encode()):08x}"

    def figure(self, plot: Plot) -> Markup:
        return _attribute(_plotly.figure(plot.chart))

    def pixels(self, plot: Plot) -> int:
        """Its height in the live page."""
        labels = tick_labels(plot.chart.x.categories)
        return round(PIXELS * plot.height + LETTER * longest_line(labels) * bool(slant(labels)))

    def image(self, plot: Plot, is_wide: bool) -> str:
        from kernelbandits.plot.report import pictures  # only now, since it loads Matplotlib

        return pictures.picture(plot.chart, pictures.WIDE if is_wide else pictures.NARROW, plot.height)

    def legend(self, plots: Sequence[Plot]) -> list[Entry]:
        """One for them all. The count of results that are drawn is that of the first."""
        entries: dict[Any, Entry] = {}
        for entry in filter(None, (self._entry(mark) for plot in plots for mark in plot.chart.marks)):
            entries.setdefault(entry[1:] if entry.label.endswith("results") else entry, entry)
        return list(entries.values())

    def _entry(self, mark: marks.Mark) -> Entry | None:
        """In words that need no statistics."""
        match mark:
            case marks.Dots(label=label):
                return Entry(label, "glyph", mark.colour, (HOLLOW_GLYPHS if mark.is_hollow else GLYPHS)[mark.symbol])
            case marks.Line(label=label):
                if mark.across is not None:
                    label = f"best trade-offs, with {self.level} intervals"
                label = label if label.startswith("mean of") else label.replace("mean", "estimate")
                return Entry(label, "glyph", MODEL, GLYPHS["o"]) if mark.has_dots else Entry(label, "line", MODEL)
            case marks.Band():
                return Entry(f"{self.level} interval", "band", MODEL)
            case marks.Limit(label=label):
                return Entry(label, "dashes", WARNING)
            case marks.Diagonal():
                return Entry("a perfect prediction", "line", MODEL)
            case marks.Rug(label=label):
                return Entry(label, "glyph", WARNING, "|")
            case marks.Hatching(label=label):
                return Entry(label, "hatching", RESULT)
            case marks.Contours():
                return Entry("how far the estimate may be off", "line", "silver")
        return None


def _value(axis: Axis, place: float) -> str:
    return as_cell(axis.categories[round(place)]) if axis.categories else f"{place:.4g}"


def _attribute(data: Any) -> Markup:
    """JSON, to stand between single quotes. Its many double quotes then need no escaping."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    for letter in "&<>'":  # these occur only within its strings
        text = text.replace(letter, f"\\u{ord(letter):04x}")
    return Markup(text)
