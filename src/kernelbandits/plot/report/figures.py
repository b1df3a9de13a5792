"""Which figures the report has. The static report holds them as images, and the live page as JSON for plots.js."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from markupsafe import Markup

from kernelbandits import Best, Diagnosis
from kernelbandits._templates import fill
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.plot._check import check_chart
from kernelbandits.plot._front import front_chart
from kernelbandits.plot._posterior import curve_charts, map_chart
from kernelbandits.plot._results import Results
from kernelbandits.plot._scene import Cut, Scene
from kernelbandits.plot._timeline import time_chart
from kernelbandits.plot.report.framing import Framing, Plot, in_units
from kernelbandits.plot.report.notation import Notation

MAX_DOTS = 1000  # in one figure
MAX_EFFECTS = 24
MAX_LIMITED = 8  # metrics that get figures
CURVE_POINTS, MAP_POINTS = 80, 36


@dataclass(frozen=True)
class Effect:
    """One parameter's figure. `span` is the range of the mean along it.

    If it is inactive at the best choice, `held` has the other parameters.
    """

    name: str
    span: str
    plot: Plot
    held: str


@dataclass(frozen=True)
class Limited:
    """A metric, the constraints that name it, in words, and its figures."""

    name: str
    constraints: list[str]
    plots: list[Plot]


@dataclass
class _Cuts:
    """The posterior along each parameter that can be drawn, worked out when it is first wanted."""

    scene: Scene
    _known: dict[str, Cut] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Cut:
        if name not in self._known:
            self._known[name] = self.scene.cut([name], CURVE_POINTS)
        return self._known[name]

    def ranked(self, importance: Mapping[str, float], metric: str | None = None) -> list[str]:
        """By the `importance` of the inputs, or without one by the size of their effects."""
        names = [name for name in self.scene.parameters if self.scene.can_draw([name])]
        return [name for name in importance if name in names] or sorted(names, key=lambda n: -self[n].span(metric))


def figure_sections(scene: Scene, diagnosis: Diagnosis, is_live: bool) -> Markup:
    """The results over time, the constraints, the effects and the strongest pair, each under its heading."""
    notation, cuts = _notation_of(scene), _Cuts(scene)
    over_time, effects, pair = None, [], None
    if len(scene.rewards) and len(scene.setup.objective) <= 1:
        results = _for_the_page(Results.of(scene), diagnosis)
        over_time = Plot("time", in_units(time_chart(scene, results), notation), is_wide=True)
        # The importance of the inputs is a metric's, so it ranks the figures only where that is the objective.
        names = cuts.ranked(diagnosis.importance if scene.setup.goal.objectives[0].affine else {})[:MAX_EFFECTS]
        charts = curve_charts(scene, results, [cuts[name] for name in names])
        for name, chart in zip(names, charts, strict=True):
            held = notation.named(cuts[name].held) if scene.best and cuts[name].is_elsewhere else ""
            span = notation.objectives[0].difference(cuts[name].span())
            effects.append(Effect(name, span, Plot("effect", in_units(chart, notation)), held))
        if two := _pair_among(scene, names):
            pair = Plot("pair", in_units(map_chart(scene, results, scene.cut(two, MAP_POINTS)), notation), is_wide=True)
    limited = [_limited(scene, notation, name, diagnosis, cuts) for name in scene.limited[:MAX_LIMITED]]
    plots = [over_time, *(each.plot for each in effects), pair, *(plot for each in limited for plot in each.plots)]
    if not any(plots):
        return Markup()
    framing = Framing(scene, notation, list(filter(None, plots)), is_live)
    values = {"over_time": over_time, "limited": limited, "effects": effects, "pair": pair}
    return Markup(fill(__package__, "figures.html", scene=scene, framing=framing, **values))


def check_figure(scene: Scene, name: str, diagnosis: Diagnosis, is_live: bool) -> Markup:
    """One metric's results against their predictions."""
    notation = _notation_of(scene)
    chart = check_chart(
        scene, notation.metrics[diagnosis.metric].name if scene.setup.objective else name, diagnosis, MAX_DOTS
    )
    return _alone(scene, notation, Plot("check", in_units(chart, notation)), is_live)


def front_figure(scene: Scene, front: Sequence[Best], is_live: bool) -> Markup:
    """The trade-off between the first two objectives."""
    notation, chart = _notation_of(scene), front_chart(scene, scene.setup.objective[:2], front, MAX_DOTS)
    return _alone(scene, notation, Plot("front", in_units(chart, notation), is_wide=True), is_live)


def _notation_of(scene: Scene) -> Notation:
    return Notation(Schema(scene.bandit), scene.label)


def _alone(scene: Scene, notation: Notation, plot: Plot, is_live: bool) -> Markup:
    return Markup(fill(__package__, "figure.html", framing=Framing(scene, notation, [plot], is_live), plot=plot))


def _for_the_page(results: Results, diagnosis: Diagnosis) -> Results:
    suspects = [id for each in (diagnosis, *(diagnosis.metrics or {}).values()) for id in each.suspects]
    return replace(results, most=MAX_DOTS, suspects=suspects)


def _limited(scene: Scene, notation: Notation, metric: str, diagnosis: Diagnosis, cuts: _Cuts) -> Limited:
    """Against the two parameters that matter most to it; if there are fewer, also over time."""
    results = _for_the_page(replace(Results.of_metric(scene, metric), name=notation.metrics[metric].name), diagnosis)
    names = cuts.ranked((diagnosis.metrics or {}).get(metric, diagnosis).importance, metric)[:2]
    charts = curve_charts(scene, results, [cuts[name] for name in names])
    plots = [Plot("limit", in_units(chart, notation)) for chart in charts]
    plots += [Plot("limit over time", in_units(time_chart(scene, results), notation))] if len(names) < 2 else []
    texts = [notation.limit(each.text) for each in scene.trials.goal.outcome_constraints if metric in each.metrics]
    return Limited(results.name, list(dict.fromkeys(texts)), plots)


def _pair_among(scene: Scene, names: Sequence[str]) -> list[str]:
    """The first two that fill a map. They do not if one decides whether the other is active."""
    for pair in ([first, second] for place, second in enumerate(names) for first in names[:place]):
        if not scene.space.conditional or (
            scene.can_draw(pair) and not np.isnan(scene.cut(pair, 2).objective.mean).any()
        ):
            return pair
    return []
