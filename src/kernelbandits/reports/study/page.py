"""Fills the template."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from kernelbandits import ArmsExhausted, Diagnosis, Trial
from kernelbandits._phrases import as_chance, silenced
from kernelbandits.bandit import Bandit
from kernelbandits.plot._scene import Scene
from kernelbandits.reports.study.pictures import picture_of_check, picture_of_front, pictures
from kernelbandits.reports.study.replicates import replicated
from kernelbandits.study.trials import detail_columns, note_names, reward_columns

DELTA = 0.05
MAX_ROWS, MAX_CELLS, MAX_TEXT = 1000, 10_000, 200  # in a table of trials
MAX_NOTES = 20  # columns of it
LEADERS = 10
MAX_INPUTS = 10  # whose importance is shown
MAX_REPLICATED = 20  # choices in the table of replicates


class _Check(NamedTuple):
    """Of one metric."""

    name: str
    diagnosis: Diagnosis
    picture: str
    suspects: list[Trial]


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
    findings = {**_of_the_choices(scene), **_of_the_model(scene), **_of_the_trials(scene)}
    page = _template(scene).render(title=title, reward=reward, typical=context is None, **findings)
    return page.encode(errors="replace").decode()  # a file's name may hold bytes that are not text


def _template(scene: Scene) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(cell=_cell, chance=as_chance, estimate=_estimate, plain=_plain)
    environment.filters.update(grouped="{:,}".format, percent="{:.0%}".format)
    environment.globals.update(columns_of=partial(_columns, scene), give_or_take=_give_or_take)
    environment.globals.update(scene=scene, setup=scene.setup, level=f"{1 - DELTA:.0%}")
    environment.globals.update(max_rows=MAX_ROWS, max_inputs=MAX_INPUTS)
    return environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))


def _of_the_choices(scene: Scene) -> dict[str, Any]:
    bandit = scene.bandit
    front = bandit.front(delta=DELTA, context=scene.context) if len(scene.setup.objective) > 1 else None
    has_lift = scene.best and scene.setup.baseline is not None
    return {
        "best": scene.best,
        "certificate": bandit.certificate(DELTA, context=scene.context) if scene.best else None,
        "lift": bandit.lift(delta=DELTA, context=scene.context) if has_lift else None,
        "front": front,
        "front_picture": picture_of_front(scene, front) if front else None,
        "next": _next_trial(scene),
    }


def _of_the_model(scene: Scene) -> dict[str, Any]:
    """The importance of the inputs is a metric's, so it ranks the pictures only where that is the objective."""
    setup = scene.setup
    diagnosis = scene.bandit.diagnose(delta=DELTA)
    trials = scene.bandit.trials
    checks = [
        _Check(name, each, picture_of_check(name, each), [trials[id] for id in each.suspects])
        for name, each in (diagnosis.metrics or {scene.label: diagnosis}).items()
        if len(each.trials)
    ]
    ranking = list(diagnosis.importance) if setup.goal.objectives[0].is_bare else []
    is_drawn = len(scene.rewards) and len(setup.objective) <= 1
    return {"diagnosis": diagnosis, "checks": checks, "drawn": pictures(scene, ranking) if is_drawn else None}


def _of_the_trials(scene: Scene) -> dict[str, Any]:
    setup = scene.setup
    trials = list(scene.bandit.trials)
    scored = [trial for trial in trials if trial.reward is not None and setup.goal.is_plain]
    width = len(_columns(scene, trials[-MAX_ROWS:]))
    return {
        "counts": Counter(trial.state for trial in trials),
        "total": len(trials),
        "leaders": heapq.nlargest(LEADERS, scored, key=lambda trial: setup.sign * (trial.reward or 0.0)),
        "latest": trials[::-1][: min(MAX_ROWS, MAX_CELLS // width)],
        "replicated": replicated(scene, MAX_REPLICATED),
    }


def _next_trial(scene: Scene) -> Trial | None:
    try:
        with silenced():
            return scene.bandit.preview(scene.context)
    except ArmsExhausted:
        return None


def _columns(scene: Scene, trials: Sequence[Trial]) -> list[tuple[str, list[Any]]]:
    """Of a table of trials, each with its heading. None may be a category, and is blank only outside the inputs."""
    goal = scene.setup.goal
    columns: list[tuple[str, list[Any]]] = [("Trial", [trial.id for trial in trials])]
    columns += [("Time", [trial.time for trial in trials])] if scene.timed else []
    columns.append(("State", [trial.state for trial in trials]))
    points = [trial.params | (trial.context or {}) for trial in trials]
    columns += [(name, [point[name] for point in points]) for name in goal.columns]
    own_label = goal.label if goal.objective else scene.label
    optional: list[tuple[str, list[Any]]] = [
        (name if goal.named else own_label, told) for name, told in reward_columns(trials, goal.metrics).items()
    ]
    optional += [
        (f"{metric or ''} {name}".strip(), cells)
        for (name, metric), cells in detail_columns(trials, goal.named).items()
    ]
    if any(trial.reason for trial in trials):
        optional.append(("Forecast", [trial.forecast and _give_or_take(*trial.forecast) for trial in trials]))
        optional.append(("Why chosen", [trial.reason for trial in trials]))
    optional += [(name, [trial.notes.get(name) for trial in trials]) for name in note_names(trials)[:MAX_NOTES]]
    return columns + [(name, ["" if cell is None else cell for cell in cells]) for name, cells in optional]


def _cell(value: object) -> str:
    """A value as it was given, short of a float's last digits and a long text's end."""
    if isinstance(value, float):
        return f"{value:.{15 if abs(value) >= 1e5 else 6}g}"
    text = str(value)
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"


def _give_or_take(mean: float, std: float) -> str:
    """To two digits of `std`, and not to be broken across lines."""
    if not 0 < std < math.inf:
        return _estimate(mean)
    places = 1 - math.floor(math.log10(std))
    return f"{round(mean, places):,.12g}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{round(std, places):,.12g}"


def _plain(reason: str) -> str:
    """For a reader who has never heard of a kernel."""
    return reason.replace("the kernel", "the similarity between choices").replace("this kernel", "this model")


def _estimate(value: float, spread: float | None = None) -> str:
    """A number to three digits, or to as many as show two of `spread`."""
    extra = math.log10(abs(value)) - math.log10(spread) if value and spread and math.isfinite(value + spread) else 0.0
    return f"{float(f'{value:.{min(max(math.ceil(extra) + 2, 3), 12)}g}'):,.12g}"
