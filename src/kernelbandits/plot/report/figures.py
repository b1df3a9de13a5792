"""Which figures the report has. The static report holds them as images, and the live page as JSON for plots.js."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from markupsafe import Markup

from kernelbandits import Best, Diagnosis
from kernelbandits._templates import fill
from kernelbandits.plot._check import check_chart
from kernelbandits.plot._front import front_chart
from kernelbandits.plot._posterior import curve_charts, map_chart
from kernelbandits.plot._results import Results
from kernelbandits.plot._scene import Cut, Scene
from kernelbandits.plot._timeline import time_chart
from kernelbandits.plot.report.framing import Framing, Plot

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
    span: float
    plot: Plot
    held: dict[str, Any]


@dataclass(frozen=True)
class Limited:
    """A metric, the texts of the constraints that name it, and its figures."""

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
    cuts, over_time, effects, pair = _Cuts(scene), None, [], None
    if len(scene.rewards) and len(scene.setup.objective) <= 1:
        results = _for_the_page(Results.of(scene), diagnosis)
        over_time = Plot("time", time_chart(scene, results), is_wide=True)
        # The importance of the inputs is a metric's, so it ranks the figures only where that is the objective.
        names = cuts.ranked(diagnosis.importance if scene.setup.goal.objectives[0].affine else {})[:MAX_EFFECTS]
        charts = curve_charts(scene, results, [cuts[name] for name in names])
        for name, chart in zip(names, charts, strict=True):
            held = cuts[name].held if scene.best and cuts[name].is_elsewhere else {}
            effects.append(Effect(name, cuts[name].span(), Plot("effect", chart), held))
        if two := _pair_among(scene, names):
            pair = Plot("pair", map_chart(scene, results, scene.cut(two, MAP_POINTS)), is_wide=True)
    limited = [_limited(scene, name, diagnosis, cuts) for name in scene.limited[:MAX_LIMITED]]
    plots = [over_time, *(each.plot for each in effects), pair, *(plot for each in limited for plot in each.plots)]
    if not any(plots):
        return Markup()
    framing = Framing(scene, list(filter(None, plots)), is_live)
    values = {"over_time": over_time, "limited": limited, "effects": effects, "pair": pair}
    return Markup(fill(__package__, "figures.html", scene=scene, framing=framing, **values))


def check_figure(scene: Scene, name: str, diagnosis: Diagnosis, is_live: bool) -> Markup:
    """One metric's results against their predictions."""
    return _alone(scene, Plot("check", check_chart(scene, name, diagnosis, MAX_DOTS)), is_live)


def front_figure(scene: Scene, front: Sequence[Best], is_live: bool) -> Markup:
    """The trade-off between the first two objectives."""
    return _alone(scene, Plot("front", front_chart(scene, scene.setup.objective[:2], front, MAX_DOTS), True), is_live)


def _alone(scene: Scene, plot: Plot, is_live: bool) -> Markup:
    return Markup(fill(__package__, "figure.html", framing=Framing(scene, [plot], is_live), plot=plot))


def _for_the_page(results: Results, diagnosis: Diagnosis) -> Results:
    suspects = [id for each in (diagnosis, *(diagnosis.metrics or {}).values()) for id in each.suspects]
    return replace(results, most=MAX_DOTS, suspects=suspects)


def _limited(scene: Scene, metric: str, diagnosis: Diagnosis, cuts: _Cuts) -> Limited:
    """Against the two parameters that matter most to it; if there are fewer, also over time."""
    results = _for_the_page(Results.of_metric(scene, metric), diagnosis)
    names = cuts.ranked((diagnosis.metrics or {}).get(metric, diagnosis).importance, metric)[:2]
    charts = curve_charts(scene, results, [cuts[name] for name in names])
    plots = [Plot("limit", chart) for chart in charts]
    plots += [Plot("limit over time", time_chart(scene, results))] if len(names) < 2 else []
    texts = [each.text for each in scene.trials.goal.outcome_constraints if metric in each.metrics]
    return Limited(results.name, list(dict.fromkeys(texts)), plots)


def _pair_among(scene: Scene, names: Sequence[str]) -> list[str]:
    """The first two that fill a map. They do not if one decides whether the other is active."""
    for pair in ([first, second] for place, second in enumerate(names) for first in names[:place]):
        if not scene.space.conditional or (
            scene.can_draw(pair) and not np.isnan(scene.cut(pair, 2).objective.mean).any()
        ):
            return pair
    return []
