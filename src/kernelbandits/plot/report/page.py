"""Fills the templates: the decision, the choices behind it, and the rest of the evidence."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from markupsafe import Markup

from kernelbandits import ArmsExhausted, Diagnosis, Trial
from kernelbandits._phrases import silenced
from kernelbandits._templates import fill
from kernelbandits.plot._scene import Scene
from kernelbandits.plot.report import contexts, shares
from kernelbandits.plot.report.choices import Choice, Values
from kernelbandits.plot.report.decision import Decision, among, best_for, decide, margin_of, passed_over
from kernelbandits.plot.report.figures import check_figure, figure_sections, front_figure
from kernelbandits.plot.report.notation import Band
from kernelbandits.plot.report.spending import spent
from kernelbandits.plot.report.subject import DELTA, Subject
from kernelbandits.plot.report.trials import Table, forecast_of, latest_trials, table_of
from kernelbandits.study.bandit import Bandit

MAX_CHOICES = 12  # in the ranking, of those that may be used
MAX_RULED_OUT = 5  # and of the others
MAX_FRONT = 200
MAX_INPUTS = 10  # whose importance is shown
MAX_PREVIEWED = 2000  # trials; a program runs a larger study, and the next trial would cost as much as all the rest


class Answer(NamedTuple):
    """The `decision` and the table of `choices`, as HTML. They are made together, so that they always agree."""

    decision: str
    choices: str


class _Check(NamedTuple):
    """Of one metric."""

    name: str
    diagnosis: Diagnosis
    figure: Markup
    suspects: Table


def render(bandit: Bandit, *, title: str, reward: str, context: Values | None = None) -> str:
    """The page, with no script and no link to anything outside it. Save it as UTF-8.

    Args:
        bandit: The study.
        title: The page's heading.
        reward: The reward's name.
        context: The context to report on. By default the page says what is best for whom.
    """
    subject = Subject(bandit, reward)
    parts = [*render_answer(subject, context, is_live=False), render_evidence(subject, context, is_live=False)]
    return fill(__package__, "page.html", title=title, parts=list(map(Markup, parts)))


def render_answer(subject: Subject, context: Values | None, *, is_live: bool) -> Answer:
    decision = decide(subject, context)
    values = _of_any_part(subject, context, is_live) | {"decision": decision, "Band": Band, "margin_of": margin_of}
    values |= {"best_for": best_for, "as_json": json.dumps, "picker": None}
    values |= {"passed_over": passed_over, "per": shares.per_count(subject)}
    if is_live and (shown := decision.context or subject.typical_context):
        values["picker"] = {"shown": shown, "options": contexts.options(subject, shown)}
    values |= _of_the_traffic(subject, decision)
    groups = _groups(decision)
    values |= {"groups": groups, "ranking": [each for _, group in groups for each in group], "max_front": MAX_FRONT}
    return Answer(*(fill(__package__, name, **values) for name in ("decision.html", "choices.html")))


def render_evidence(subject: Subject, context: Values | None, *, is_live: bool) -> str:
    """In a typical context, if the study has contexts and none is given."""
    bandit, diagnosis = subject.bandit, subject.diagnosis
    scene = Scene(bandit, context, DELTA)
    scene.label = subject.notation.aim
    front = bandit.front(delta=DELTA, context=scene.context) if len(subject.setup.objective) > 1 else None
    trials = bandit.trials
    checks = [
        _Check(
            name, each, check_figure(scene, name, each, is_live), table_of(subject, [trials[i] for i in each.suspects])
        )
        for name, each in (diagnosis.metrics or {scene.label: diagnosis}).items()
        if len(each.trials)
    ]
    shows_next = len(trials) <= MAX_PREVIEWED and not shares.is_traffic_test(subject.overview)
    upcoming = _next_trial(scene) if shows_next else None
    return fill(
        __package__,
        "evidence.html",
        scene=scene,
        shows_next=shows_next,
        next=upcoming,
        forecast=upcoming and upcoming.forecast and forecast_of(subject, upcoming),
        spent=spent(bandit, subject.goal),
        front_figure=front_figure(scene, front, is_live) if front else "",
        figures=figure_sections(scene, diagnosis, is_live),
        checks=checks,
        max_inputs=MAX_INPUTS,
        latest=latest_trials(subject),
        total=len(trials),
        **_of_any_part(subject, context, is_live),
    )


def _of_any_part(subject: Subject, context: Values | None, is_live: bool) -> dict[str, Any]:
    return {
        "subject": subject,
        "setup": subject.setup,
        "study": subject.overview,
        "notation": subject.notation,
        "diagnosis": subject.diagnosis,
        "is_picked": context is not None,
        "is_live": is_live,
        "level": f"{1 - DELTA:.0%}",
    }


def _of_the_traffic(subject: Subject, decision: Decision) -> dict[str, Any]:
    """The `traffic` has the shares in each context that the decision is for."""
    if not shares.is_traffic_test(subject.overview):
        return {"traffic": []}
    each = decision.contexts.each if decision.contexts else [decision.context]
    traffic = [(context, shares.shares_of(subject, context)) for context in each]
    reasons = []
    for finding, (_, own) in zip(decision.findings, traffic, strict=False):  # there are none before the first result
        reasons.append(shares.why_not_the_leader(finding, own))
        if finding.best:
            own[:] = [(finding.choice if one.point == finding.choice.point else one, share) for one, share in own]
    return {
        "traffic": traffic,
        "not_the_leader": next(filter(None, reasons), ""),
        "max_shares": shares.MAX_SHOWN,
        "floor": shares.floor_of(subject.overview),
    }


def _groups(decision: Decision) -> list[tuple[str, list[Choice]]]:
    """The first few choices of each kind, and the baseline, under their headings. For one context only."""
    if decision.contexts or not decision.findings:
        return []
    finding = decision.findings[0]

    def first(most: int, choices: list[Choice]) -> list[Choice]:
        named = [each.point for each in (finding.passed_over,) if each]
        return [each for place, each in enumerate(choices) if place < most or each.is_baseline or each.point in named]

    usable = first(MAX_CHOICES, [each for each in finding.ranking if not each.objections])
    ahead = first(MAX_RULED_OUT, [each for each in finding.ranking if each.is_passed_over])
    others = [each for each in finding.ranking if each.objections and not each.is_passed_over]
    groups = [("", usable)]
    if ahead:
        groups = [
            (f"The best of {among(finding)}", usable[:1]),
            ("Better estimates, but not sure enough to keep to the limits", ahead),
            ("Behind the leader", usable[1:]),
        ]
    groups.append(("Not recommended" if usable else "", first(MAX_RULED_OUT if usable else MAX_CHOICES, others)))
    return [(heading, choices) for heading, choices in groups if choices]


def _next_trial(scene: Scene) -> Trial | None:
    with suppress(ArmsExhausted), silenced():
        return scene.bandit.preview(scene.context)
    return None
