"""The page and its parts as HTML, each of the study as a reader holds it."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from kernelbandits import Trial
from kernelbandits._templates import fill
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.values import Kind
from kernelbandits.io.sheets.writing import sheet_of
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page.changes import Change
from kernelbandits.server.page.versions import STATES, as_percentage, version_of
from kernelbandits.server.reads import TableFormat, file_of
from kernelbandits.server.refusal import about
from kernelbandits.spaces import Value, Vector
from kernelbandits.spaces.columns import Categories
from kernelbandits.spaces.parameters import takes_others

MAX_WAITING = 100  # trials whose results can be typed; a 96-well plate, and more is a job for the sheet


class Part(NamedTuple):
    """As of one `version` of the study."""

    version: int
    html: str


def frame(served: Mapping[str, object], study: HeldStudy) -> str:
    """The page without its report. `served` has its title, its identity and the addresses `api` and `home`."""
    setup = study.setup
    contexts = {name: _context_field(kind) for name, kind in study.contexts.items()}
    has_clock = bool(setup.forgets or setup.expire_after or study.bandit.overview().timed)
    of_study = {**served, "seed": setup.seed, "contexts": contexts, "has_clock": has_clock}
    shareable = list(study.parameters) if len(study.parameters) > 1 else []
    return fill(__package__, "live.html", shareable=shareable, **of_study, **_of_waiting(study))


def _context_field(kind: Kind) -> dict[str, object]:
    """The `type` of a context's field. A list of choices ends with None, for a value that is missing."""
    if isinstance(kind, Vector):
        return {"type": "vector", "size": kind.size}
    if not isinstance(kind, Categories):
        return {"type": "number"}
    if takes_others(kind):
        return {"type": "id", "choices": [value for value in kind.values if value is not None]}
    choices = [(json.dumps(value), value) for value in kind.values]
    return {"type": "choice", "choices": choices if None in kind.values else [*choices, ("null", "(missing)")]}


def waiting(known: int, study: HeldStudy) -> Part | None:
    """None if the study is still at the `known` version."""
    if known == study.version:
        return None
    return Part(study.version, fill(__package__, "waiting.html", **_of_waiting(study)))


def report(known: int, study: HeldStudy) -> Part | None:
    """The same."""
    from kernelbandits.plot.report.page import render_findings  # so that only the slow reader imports Matplotlib

    return None if known == study.version else Part(study.version, render_findings(study.bandit, study.aim))


def card(id: int, study: HeldStudy) -> str:
    """The fields for a trial's result, whether or not it still waits for one."""
    return fill(__package__, "card.html", trial=_trial(id, study), **_of_cards(study))


def correction(id: int, study: HeldStudy) -> str:
    """A form that holds what a trial has now."""
    trial = _trial(id, study)
    seen = version_of(study, trial)

    def shown(values: Mapping[str, Value]) -> dict[str, Value]:
        return {name: as_percentage(study, name, value) or value for name, value in values.items()}

    return fill(
        __package__,
        "correction.html",
        trial=trial,
        state=STATES.get(str(seen[study.state])),
        seen=json.dumps(seen),
        rewards=shown({header: seen.get(header) for header in study.rewards.values()}),
        params=shown({name: trial.params.get(name) for name in study.parameters if name not in study.vectors}),
        details=shown({study.details[role]: getattr(trial, role) for role in _details_to_correct(study, trial)}),
        retraction=Change(id=id, seen=seen, action="retract"),
    )


def account(study: HeldStudy, summary: Sequence[str], notices: Sequence[str], **preview: object) -> str:
    """What was recorded or would be, with what the library has remarked on meanwhile."""
    remarks = [notice.replace(" (tell --amend)", "") for notice in study.notices]
    return fill(__package__, "account.html", summary=summary, notices=[*notices, *remarks], preview=preview)


def sheet(format: TableFormat, study: HeldStudy) -> bytes:
    return file_of(study, sheet_of(study, study.bandit.overview().pending, explain=True), format)


def _trial(id: int, study: HeldStudy) -> Trial:
    with about(None, HTTPStatus.NOT_FOUND):
        return study.bandit.record(lambda transaction: transaction.trial(id), dry_run=True)


def _of_waiting(study: HeldStudy) -> dict[str, object]:
    pending = study.bandit.overview().pending
    return {"version": study.version, "count": len(pending), "waiting": pending[-MAX_WAITING:], **_of_cards(study)}


def _of_cards(study: HeldStudy) -> dict[str, object]:
    roles = dict.fromkeys([*(["n"] if _counts_pulls(study) else []), *study.declared])
    return {
        "version_of": lambda trial: json.dumps(version_of(study, trial)),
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
