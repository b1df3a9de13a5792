"""What surrounds a chart in a page: its size, its legend, its text alternative, and the data from which it is drawn."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from kernelbandits._templates import as_cell, as_estimate
from kernelbandits.io.tables.units import PERCENT
from kernelbandits.plot import _chart as marks
from kernelbandits.plot import _plotly
from kernelbandits.plot._chart import MODEL, RESULT, WARNING, Axis, Chart
from kernelbandits.plot._labels import longest_line, slant, tick_labels
from kernelbandits.plot._results import BREAKS
from kernelbandits.plot._scene import Scene
from kernelbandits.plot.report.hovering import describe, quantity_named, trial_table
from kernelbandits.plot.report.notation import Notation

HEIGHT, TALL = 2.5, 3.9  # inches between the axes: of most figures, and of a map or a front
PIXELS, LETTER = 100, 6.5  # of the live page, for each of those inches and for each letter of an upright label
GLYPHS = {"o": "●", "x": "✕", "^": "▲", "v": "▼", "<": "◀", ">": "▶", "D": "◆", "*": "★"}
RESULTS = re.compile(r"(latest )?[\d, of]*results")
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
        x, y = (as_cell(axis.name) + axis.remark for axis in (chart.x, chart.y))
        sentences = [f"{as_cell(self.colours.name)} against {x} and {y}." if self.colours else f"{y} against {x}."]
        line = next((mark for mark in chart.marks if isinstance(mark, marks.Line)), None)
        if line and self.topic in ("effect", "limit") and not np.isnan(line.y).all():
            ends = (np.nanargmin(line.y), np.nanargmax(line.y))
            low, high = (f"{_value(chart.y, line.y[at])} at {_value(chart.x, line.x[at])}" for at in ends)
            sentences.append(f"The estimate ranges from {low} to {high}.")
        elif line and "time" in self.topic:
            sentences.append(
                f"The moving mean goes from {_value(chart.y, line.y[0])} to {_value(chart.y, line.y[-1])}."
            )
        broken = sum(len(mark.x) for mark in chart.marks if isinstance(mark, marks.Dots) and mark.label == BREAKS)
        count = f"Trials shown: {len(chart.trials):,}" + (
            f", of which {broken:,} with a broken limit." if broken else "."
        )
        return " ".join([*sentences, count])


@dataclass(frozen=True)
class Framing:
    """Of some plots that lie together in a page."""

    scene: Scene
    notation: Notation
    plots: list[Plot]
    is_live: bool

    @property
    def level(self) -> str:
        return f"{1 - self.scene.delta:.0%}"

    @property
    def trials(self) -> Markup:
        """What hovering shows, once for all the plots."""
        ids = np.unique(np.concatenate([plot.chart.trials for plot in self.plots]))
        drawn = [plot.chart.x.name for plot in self.plots]
        return _attribute(trial_table(self.scene, self.notation, ids, drawn))

    def id(self, plot: Plot) -> str:
        """It stays the same from one result to the next, and so do the plot's zoom and the focus on its buttons."""
        chart = plot.chart
        subject = [plot.topic, chart.x.name, chart.x.kind, chart.y.name, self.scene.context_codes.tolist()]
        return f"plot-{zlib.crc32(ascii(subject).encode()):08x}"

    def figure(self, plot: Plot) -> Markup:
        return _attribute(_plotly.figure(plot.chart, partial(describe, self.notation)))

    def pixels(self, plot: Plot) -> int:
        """Its height in the live page."""
        labels = tick_labels(plot.chart.x.categories)
        return round(PIXELS * plot.height + LETTER * longest_line(labels) * bool(slant(labels)))

    def image(self, plot: Plot, is_wide: bool) -> str:
        from kernelbandits.plot.report import pictures  # only now, since it loads Matplotlib

        return pictures.picture(plot.chart, plot.height, is_wide)

    def legend(self, plots: Sequence[Plot]) -> list[Entry]:
        """One for them all. The count of results that are drawn is that of the first."""
        entries: dict[str, Entry] = {}
        for entry in filter(None, (self._entry(mark) for plot in plots for mark in plot.chart.marks)):
            entries.setdefault("results" if RESULTS.fullmatch(entry.label) else entry.label, entry)
        return list(entries.values())

    def _entry(self, mark: marks.Mark) -> Entry | None:
        """In words that need no statistics."""
        match mark:
            case marks.Dots(label=label):
                label = "breaks a limit" if label == BREAKS else label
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


def in_units(chart: Chart, notation: Notation) -> Chart:
    """With its numbers as the rest of the report writes them."""
    colours = next((mark for mark in chart.marks if isinstance(mark, marks.Colours)), None)
    is_percent = colours is not None and quantity_named(notation, colours.name).unit == PERCENT
    own = [
        replace(m, is_percent=is_percent) if isinstance(m, marks.Colours | marks.Contours) else m for m in chart.marks
    ]
    return replace(chart, x=_with_unit(chart.x, notation), y=_with_unit(chart.y, notation), marks=own)


def _with_unit(axis: Axis, notation: Notation) -> Axis:
    if axis.kind in ("category", "date"):
        return axis
    name, unit = quantity_named(notation, axis.name)
    unit = notation.units.get(axis.name, unit)
    if unit == PERCENT:
        return replace(axis, name=name, is_percent=True)
    return replace(axis, name=f"{name} ({unit})" if str(unit) else name)


def _value(axis: Axis, place: float) -> str:
    if axis.categories:
        return as_cell(axis.categories[round(place)])
    return f"{as_estimate(100 * place)}%" if axis.is_percent else as_estimate(place)


def _attribute(data: Any) -> Markup:
    """JSON, to stand between single quotes. Its many double quotes then need no escaping."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    for letter in "&<>'":  # these occur only within its strings
        text = text.replace(letter, f"\\u{ord(letter):04x}")
    return Markup(text)
