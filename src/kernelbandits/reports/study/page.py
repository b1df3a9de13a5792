"""Fills the template."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2

from kernelbandits._phrases import as_chance
from kernelbandits.bandit import Bandit
from kernelbandits.plot._scene import Scene
from kernelbandits.reports.study.pictures import pictures
from kernelbandits.study.trials import detail_of, details_in, note_names

DELTA = 0.05
MAX_ROWS, MAX_CELLS, MAX_TEXT = 1000, 10_000, 200  # in a table of trials
MAX_NOTES = 20  # columns of it
LEADERS = 10


def render(bandit: Bandit, *, title: str, reward: str, context: Mapping[str, Any] | None = None) -> str:
    """The page, with no script and no link to anything outside it. Save it as UTF-8.

    Args:
        bandit: The study.
        title: The page's heading.
        reward: The reward's name.
        context: The context to report on; by default a typical one, which the page states.
    """
    scene = Scene(bandit, context, DELTA)
    scene.label = reward
    setup = scene.setup
    trials = list(bandit.trials)
    inputs = [*scene.space.columns, *(scene.context or ())]
    told = [trial for trial in trials if trial.state == "told"]
    details, notes = details_in(trials), note_names(trials)[:MAX_NOTES]
    over_time, effects = pictures(scene) if len(scene.rewards) else (None, [])
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(cell=_cell, chance=as_chance, estimate=_estimate, grouped="{:,}".format)
    environment.globals["detail_of"] = detail_of
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    page = template.render(
        title=title,
        reward=reward,
        scene=scene,
        setup=setup,
        level=f"{1 - DELTA:.0%}",
        typical=context is None,
        best=scene.best,
        certificate=bandit.certificate(DELTA, context=scene.context) if scene.best else None,
        counts=Counter(trial.state for trial in trials),
        total=len(trials),
        over_time=over_time,
        effects=effects,
        inputs=inputs,
        timed=scene.timed,
        leaders=heapq.nlargest(LEADERS, told, key=lambda trial: setup.sign * (trial.reward or 0.0)),
        latest=trials[::-1][: min(MAX_ROWS, MAX_CELLS // (len(inputs) + len(details) + len(notes) + 3))],
        details=details,
        notes=notes,
        lift=bandit.lift(delta=DELTA, context=scene.context) if scene.best and setup.baseline is not None else None,
    )
    return page.encode(errors="replace").decode()  # a file's name may hold bytes that are not text


def _cell(value: object) -> str:
    """A value as it was given, short of a float's last digits and a long text's end."""
    if isinstance(value, float):
        return f"{value:.{15 if abs(value) >= 1e5 else 6}g}"
    text = str(value)
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"


def _estimate(value: float, spread: float | None = None) -> str:
    """A number to three digits, or to as many as show two of `spread`."""
    extra = math.log10(abs(value)) - math.log10(spread) if value and spread and math.isfinite(value + spread) else 0.0
    return f"{float(f'{value:.{min(max(math.ceil(extra) + 2, 3), 12)}g}'):,.12g}"
