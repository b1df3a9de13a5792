"""The posterior as curves over one parameter, or as a map over two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.plot._chart import (
    BEST,
    MODEL,
    Axis,
    Band,
    Chart,
    Colours,
    Contours,
    Detail,
    Dots,
    Line,
    Mark,
    with_margin,
)
from kernelbandits.plot._limits import RULED_OUT, hatching, limits_of
from kernelbandits.plot._results import Results, crosses, some
from kernelbandits.plot._scale import Scale
from kernelbandits.plot._scene import Cut, Estimate, Scene
from kernelbandits.spaces.columns import MISSING

RECENT = 200  # the results drawn beside a posterior that drifts
OPEN_MARGIN = 0.15  # of the range of all that is finite, by which an unbounded band is drawn beyond it
OPEN_MARKS = 20  # along such a band
OVERHANG = 0.2  # of half a step, by which hatching passes the end of a few numbers
MAX_DETAILED = 300  # arms in a map, of which each has details


def curve_charts(scene: Scene, results: Results, cuts: Sequence[Cut]) -> list[Chart]:
    """Of the objective or the metric whose `results` these are. They share one scale, so that effects compare."""
    curves = [_curve(scene, results, cut) for cut in cuts]
    marks = [mark for curve in curves for mark in curve.marks]
    heights = [mark.y for mark in marks if not isinstance(mark, Band) and hasattr(mark, "y")]
    heights += [end for mark in marks if isinstance(mark, Band) for end in (mark.lower, mark.upper)]
    up = Axis(results.name, limits=with_margin(np.concatenate([np.empty(0), *heights])))
    return [
        replace(curve, y=up, marks=[*curve.marks, *_hatching_along(cut, np.array(up.limits))])
        for curve, cut in zip(curves, cuts, strict=True)
    ]


def _curve(scene: Scene, results: Results, cut: Cut) -> Chart:
    (scale,), x = cut.scales, cut.places[:, 0]
    estimate = cut.estimate(results.metric)
    lower, upper = _finite_ends(estimate)
    mean = "mean, up to the limit" if np.isinf([estimate.lower, estimate.upper]).any() else "mean"
    details = _details(results.name, cut, estimate) if scale.discrete else None
    marks: list[Mark] = [
        Line(mean, x, estimate.mean, has_dots=scale.discrete, is_joined=not scale.column.categories, details=details),
        Band(estimate.band, x, lower, upper, scale.discrete),
    ]
    chosen, label = _beside(scene, results, cut.scales)
    codes = scene.trials.codes[results.ids[chosen]]
    places = scale.place(codes[:, scale.index])
    if scale.column.categories:  # beside the band, and spread in order of time
        places = places + np.linspace(0.12, 0.36, len(places))
    marks += results.dots(chosen, label, places, _is_in_other_context(scene, codes))
    if scale.column.categories:  # a step across each
        along, points = np.repeat(x, 2) + np.tile([-0.5, 0.5], len(x)), np.repeat(cut.codes, 2, axis=0)
    else:
        along, points = x, cut.codes
    marks += limits_of(scene.trials.goal, results.metric, along, points)
    if scene.best and not cut.is_elsewhere:
        best = scale.place(scene.centre[[scale.index]])
        marks.append(_star(scene, best, estimate.mean[x == best] if results.metric else np.array([scene.best.mean])))
    for end, drawn, symbol in ((estimate.lower, lower, "v"), (estimate.upper, upper, "^")):
        if len(marked := np.flatnonzero(np.isinf(end))[:: max(len(x) // OPEN_MARKS, 1)]):
            marks.append(Dots("the band is unbounded", x[marked], drawn[marked], symbol, MODEL, size=3, opacity=0.4))  # type: ignore[arg-type]
    return Chart(scale.axis, Axis(results.name), marks, is_empty=not len(chosen))


def _finite_ends(estimate: Estimate) -> tuple[Floats, Floats]:
    """Those of the band. One that is infinite is drawn a little beyond all else."""
    known = np.ma.masked_invalid([estimate.mean, estimate.lower, estimate.upper]).compressed()
    margin = OPEN_MARGIN * np.ptp(known) if len(known) else 0.0
    low, high = known.min(initial=np.inf) - margin, known.max(initial=-np.inf) + margin
    return np.maximum(estimate.lower, low), np.minimum(estimate.upper, high)


def _hatching_along(cut: Cut, limits: Floats) -> Sequence[Mark]:
    (scale,), x = cut.scales, cut.places[:, 0]
    edges = scale.edges(x)
    if not scale.column.categories:  # little lies beyond the first and the last number
        edges[[0, -1]] = x[[0, -1]] + OVERHANG * scale.discrete * (edges[[0, -1]] - x[[0, -1]])
    return hatching(cut.is_ruled_out[None], edges, limits)


def map_chart(scene: Scene, results: Results, cut: Cut, show: str = "mean") -> Chart:
    (across, up), (mean, lower, upper, band) = cut.scales, cut.objective
    values, meaning = {
        "mean": (mean, "mean"),
        "lower": (lower, f"lower end of the {band}"),
        "upper": (upper, f"upper end of the {band}"),
        "width": (upper - lower, f"width of the {band}"),
    }[show]
    colours = "magma" if show == "width" else "viridis" if scene.setup.sign > 0 else "viridis_r"
    marks: list[Mark]
    if scene.by_arm:
        details = _details(results.name, cut, cut.objective) if len(values) <= MAX_DETAILED else None
        marks = [
            arms := Colours(results.name, meaning, cut.places[:, 0], cut.places[:, 1], values, colours, details=details)
        ]
        if cut.is_ruled_out.any():
            x, y = cut.places[cut.is_ruled_out].T
            marks.append(Dots(RULED_OUT, x, y, "D", "black", size=arms.dot_size + 2, is_hollow=True))
    else:
        shape, edges = (len(across.codes), len(up.codes)), [each.edges(each.place(each.codes)) for each in cut.scales]
        marks = [Colours(results.name, meaning, edges[0], edges[1], values.reshape(shape).T, colours)]
        radius = (upper - lower).reshape(shape).T / 2
        if (
            show == "mean"
            and not (across.discrete or up.discrete)
            and np.nanmin(radius) < (1 - 1e-6) * np.nanmax(radius)
        ):
            marks.append(Contours(band, across.codes, up.codes, radius))
        marks += hatching(cut.is_ruled_out.reshape(shape).T, *edges)
    chosen, label = _beside(scene, results, cut.scales)
    x, y = (scale.place(scene.trials.codes[results.ids[chosen], scale.index]) for scale in cut.scales)
    dots = results.plain(chosen, label, x, y)
    marks += some(replace(dots, colour="black", rim="white"), ~results.breaks[chosen])
    marks += some(crosses(dots), results.breaks[chosen])
    if scene.best and not cut.is_elsewhere:
        marks.append(_star(scene, *(scale.place(scene.centre[[scale.index]]) for scale in cut.scales)))
    return Chart(across.axis, up.axis, marks, is_empty=not len(chosen))


def _beside(scene: Scene, results: Results, scales: Sequence[Scale]) -> tuple[Ints, str]:
    """The results to draw beside the posterior over these scales, and their name in a legend."""
    columns = [(scale, scene.trials.codes[results.ids, scale.index]) for scale in scales]
    has_place = [(codes != MISSING) & ~np.isnan(scale.place(codes)) for scale, codes in columns]
    active = np.flatnonzero(np.all(has_place, axis=0))
    if scene.drifts and len(active) > RECENT:
        return active[-RECENT:], f"latest {RECENT} results"
    return results.thinned(active)


def _is_in_other_context(scene: Scene, codes: Floats) -> Bools | None:
    """Whether a category of the context differs from the scene's; None if no result would be left."""
    if scene.setup.context is None:
        return None
    differs = (codes[:, len(scene.space.columns) :] != scene.context_codes)[:, scene.setup.context.is_category]
    return None if differs.any(axis=1).all() else differs.any(axis=1)


def _star(scene: Scene, x: Floats, y: Floats) -> Dots:
    best = scene.best
    assert best
    detail = Detail("Best choice", best.params, {scene.label: (best.mean, best.lower, best.upper)})
    return Dots("best", x, y, "*", BEST, 14.0, rim="black", details=[detail])


def _details(name: str, cut: Cut, estimate: Estimate) -> list[Detail]:
    """For each place of the cut."""
    details = []
    for codes, is_out, mean, lower, upper in zip(cut.codes, cut.is_ruled_out, *estimate[:3], strict=True):
        own = {each.name: each.column.value(codes.item(each.index)) for each in cut.scales}
        details.append(Detail("Estimate, ruled out" if is_out else "Estimate", own, {name: (mean, lower, upper)}))
    return details
