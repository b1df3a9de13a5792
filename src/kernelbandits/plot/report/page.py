"""Fills the template."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from kernelbandits import ArmsExhausted, Diagnosis, Trial
from kernelbandits._censored import limit_of, side_of
from kernelbandits._phrases import abridged, as_changes, silenced
from kernelbandits._templates import fill, give_or_take
from kernelbandits.plot._scene import Scene
from kernelbandits.plot.report.pictures import picture_of_check, picture_of_front, pictures
from kernelbandits.plot.report.replicates import replicated
from kernelbandits.plot.report.spending import spent
from kernelbandits.study.bandit import Bandit
from kernelbandits.study.trials import as_exported, detail_columns, note_names, reward_columns

DELTA = 0.05
MAX_ROWS, MAX_CELLS = 1000, 10_000  # in a table of trials
MAX_NOTES = 20  # columns of it
TOP_TRIALS = 10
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
    return fill(__package__, "page.html", title=title, is_live=False, **_findings(bandit, reward, context))


def render_findings(bandit: Bandit, reward: str) -> str:
    """The same below its heading, in a typical context, for a page that keeps it up to date."""
    return fill(__package__, "findings.html", is_live=True, **_findings(bandit, reward, None))


def _findings(bandit: Bandit, reward: str, context: Mapping[str, Any] | None) -> dict[str, Any]:
    scene = Scene(bandit, context, DELTA)
    scene.label = reward.replace("`", "") if scene.setup.objective else reward  # they only quote names
    return {
        "scene": scene,
        "setup": scene.setup,
        "reward": scene.label,
        "context": _as_shown(scene, scene.context),
        "typical": context is None,
        "level": f"{1 - DELTA:.0%}",
        "max_rows": MAX_ROWS,
        "max_inputs": MAX_INPUTS,
        "columns_of": partial(_columns, scene),
        **_of_the_choices(scene),
        **_of_the_model(scene),
        **_of_the_trials(scene),
    }


def _of_the_choices(scene: Scene) -> dict[str, Any]:
    bandit = scene.bandit
    front = bandit.front(delta=DELTA, context=scene.context) if len(scene.setup.objective) > 1 else None
    has_lift = scene.best and scene.setup.baseline is not None
    lift = bandit.lift(delta=DELTA, context=scene.context) if has_lift else None
    shares = (lift.relative, lift.relative_lower, lift.relative_upper) if lift else (None,)
    certificate = bandit.certificate(DELTA, context=scene.context) if scene.best and scene.best.guaranteed else None
    return {
        "best": scene.best,
        "certificate": certificate if certificate and certificate.guaranteed else None,
        "advice": bandit.advice(context=scene.context) if scene.best else None,
        "is_beyond_limit": scene.best and math.isinf(scene.best.upper if scene.setup.sign > 0 else scene.best.lower),
        "lift": lift,
        "relative_lift": None if None in shares else as_changes(*shares),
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
    ranking = list(diagnosis.importance) if setup.goal.objectives[0].affine else []
    is_drawn = len(scene.rewards) and len(setup.objective) <= 1
    return {"diagnosis": diagnosis, "checks": checks, "drawn": pictures(scene, ranking) if is_drawn else None}


def _of_the_trials(scene: Scene) -> dict[str, Any]:
    setup = scene.setup
    trials = list(map(as_exported, scene.bandit.trials))
    scored = [trial for trial in trials if trial.reward is not None and setup.goal.is_plain]
    scored = [trial for trial in scored if setup.sign * side_of(trial.reward) >= 0]  # the rest may be as bad as any
    width = len(_columns(scene, trials[-MAX_ROWS:]))
    return {
        "counts": Counter(trial.state for trial in trials),
        "total": len(trials),
        "top_trials": heapq.nlargest(TOP_TRIALS, scored, key=lambda trial: setup.sign * limit_of(trial.reward or 0.0)),
        "latest": trials[::-1][: min(MAX_ROWS, MAX_CELLS // width)],
        "replicated": replicated(scene, MAX_REPLICATED),
        "spent": spent(scene.bandit, setup.goal),
    }


def _next_trial(scene: Scene) -> Trial | None:
    try:
        with silenced():
            return scene.bandit.preview(scene.context)
    except ArmsExhausted:
        return None


def _as_shown(scene: Scene, context: Mapping[str, Any] | None) -> dict[str, Any]:
    """None is a missing value, unless a `Choice` lists it."""
    columns = scene.setup.context.columns if scene.setup.context else {}
    return {
        name: "missing" if value is None and None not in getattr(columns.get(name), "values", ()) else value
        for name, value in (context or {}).items()
    }


def _columns(scene: Scene, trials: Sequence[Trial]) -> list[tuple[str, list[Any]]]:
    """Of a table of trials, each with its heading. None may be a category, and an inactive parameter is blank."""
    goal = scene.setup.goal
    columns: list[tuple[str, list[Any]]] = [("Trial", [trial.id for trial in trials])]
    columns += [("Time", [trial.time for trial in trials])] if scene.timed else []
    columns.append(("State", [trial.state for trial in trials]))
    points = [abridged(trial.params | _as_shown(scene, trial.context)) for trial in trials]
    columns += [
        (name, [point.get(name, "") for point in points]) for name in (*scene.space.inputs, *(scene.context or ()))
    ]
    own_label = goal.label if goal.objective else scene.label
    optional: list[tuple[str, list[Any]]] = [
        (name if goal.named else own_label, told) for name, told in reward_columns(trials, goal.metrics).items()
    ]
    optional += [
        (f"{metric or ''} {name}".strip(), cells)
        for (name, metric), cells in detail_columns(trials, goal.named).items()
    ]
    if any(trial.reason for trial in trials):
        optional.append(("Forecast", [trial.forecast and give_or_take(*trial.forecast) for trial in trials]))
        optional.append(("Why chosen", [trial.reason for trial in trials]))
    optional += [(name, [trial.notes.get(name) for trial in trials]) for name in note_names(trials)[:MAX_NOTES]]
    return columns + [(name, ["" if cell is None else cell for cell in cells]) for name, cells in optional]
