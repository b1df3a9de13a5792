"""The page and its parts as HTML, each of the study as a reader holds it."""

import json
from http import HTTPStatus
from typing import NamedTuple

from kernelbandits import Trial
from kernelbandits.model import has_link
from kernelbandits.reports.templates import fill
from kernelbandits.service.follower import HeldStudy
from kernelbandits.service.reads import TableFormat, file_of
from kernelbandits.service.refusal import about
from kernelbandits.sheets.writing import sheet_of
from kernelbandits.spaces.columns import Categories
from kernelbandits.study.trials import last_reward

MAX_WAITING = 100  # trials whose results can be typed; a 96-well plate, and more is a job for the sheet


class Part(NamedTuple):
    """As of one `version` of the study."""

    version: int
    html: str


def frame(title: str, study: HeldStudy) -> str:
    """The page without its report."""
    setup = study.setup
    contexts = {
        name: [(json.dumps(value), value) for value in column.values] if isinstance(column, Categories) else None
        for name, column in study.contexts.items()
    }
    has_clock = bool(setup.forgets or setup.expire_after or study.bandit.overview().timed)
    return fill(__package__, "live.html", title=title, contexts=contexts, has_clock=has_clock, **_of_waiting(study))


def waiting(known: int, study: HeldStudy) -> Part | None:
    """None if the study is still at the `known` version."""
    if known == study.version:
        return None
    return Part(study.version, fill(__package__, "waiting.html", **_of_waiting(study)))


def report(known: int, study: HeldStudy) -> Part | None:
    """The same."""
    from kernelbandits.reports.study.page import render_findings  # so that only the slow reader imports Matplotlib

    return None if known == study.version else Part(study.version, render_findings(study.bandit, study.aim))


def correction(id: int, study: HeldStudy) -> str:
    """A form that holds what a trial has now."""
    with about(None, HTTPStatus.NOT_FOUND):
        trial: Trial = study.bandit.record(lambda draft: draft.trial(id), dry_run=True)
    told = last_reward(trial)
    rewards = {header: told.get(metric) if isinstance(told, dict) else told for metric, header in study.rewards.items()}
    details = {study.details[role]: getattr(trial, role) for role in _details_to_correct(study, trial)}
    return fill(__package__, "correction.html", trial=trial, rewards=rewards, details=details)


def sheet(format: TableFormat, study: HeldStudy) -> bytes:
    return file_of(sheet_of(study, study.bandit.overview().pending, explain=True), format)


def _of_waiting(study: HeldStudy) -> dict[str, object]:
    pending = study.bandit.overview().pending
    roles = dict.fromkeys([*(["n"] if _counts_pulls(study) else []), *study.declared])
    return {
        "version": study.version,
        "count": len(pending),
        "waiting": pending[-MAX_WAITING:],
        "forecast_of": study.setup.goal.objectives[0].text if study.setup.objective else None,
        "rewards": list(study.rewards.values()),
        "details": {study.details[role]: "1" if role == "n" else "" for role in roles},
    }


def _counts_pulls(study: HeldStudy) -> bool:
    return any(map(has_link, study.setup.models.values()))


def _details_to_correct(study: HeldStudy, trial: Trial) -> list[str]:
    """Not those that differ by metric, which take a sheet."""
    has_one_error = not study.setup.metrics and not _counts_pulls(study)
    roles = ["n", *(["sem"] if has_one_error else []), "block"]
    return [role for role in roles if not isinstance(getattr(trial, role), dict)]
