"""The page and its parts as HTML, each of the study as a reader holds it."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from kernelbandits import Trial
from kernelbandits._templates import fill
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.figures import plain_name, totals_of
from kernelbandits.plot.report.shares import is_traffic_test
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page.asking import ask_fields
from kernelbandits.server.page.cards import MAX_WAITING, cards_of, counts_pulls, open_trials, sheet_to_fill
from kernelbandits.server.page.changes import Change
from kernelbandits.server.page.controls import FOR_CELLS, for_files
from kernelbandits.server.page.versions import STATES, Version, as_percentage, text_of, totals_in, version_of
from kernelbandits.server.reads import TableFormat, file_of
from kernelbandits.server.refusal import about
from kernelbandits.spaces import Value


class Part(NamedTuple):
    """As of one `version` of the study."""

    version: int
    html: str


def frame(served: Mapping[str, object], study: HeldStudy) -> str:
    """The page without its report. `served` has its title, its identity and the addresses `api` and `home`."""
    return fill(
        __package__,
        "live.html",
        is_traffic=is_traffic_test(study.bandit.overview()),
        asking=ask_fields(study),
        for_cells=FOR_CELLS,
        for_files=for_files(study),
        **served,
        **_of_waiting(study),
    )


def waiting(known: int, study: HeldStudy) -> Part | None:
    """The cards, and the fields for asking. None if the study is still at the `known` version."""
    if known == study.version:
        return None
    return Part(study.version, fill(__package__, "waiting.html", **_of_waiting(study)) + ask_fields(study))


def card(id: int, seen: Version, study: HeldStudy) -> str:
    """A trial's card as it was at some version, whether or not the trial still has one."""
    [card] = cards_of(study, [_trial(id, study)], seen)
    return fill(__package__, "card.html", card=card)


def correction(id: int, study: HeldStudy) -> str:
    """A form that holds what a trial has now."""
    trial = _trial(id, study)
    seen = version_of(study, trial)

    def shown(values: Mapping[str, Value]) -> dict[str, Value]:
        return {name: as_percentage(study, name, value) or value for name, value in values.items()}

    totals = _totals_to_correct(study, trial, seen)
    counted = (study.rewards[metric] for metric, model in study.setup.models.items() if totals or has_link(model))
    labels = {name: f"{name} ({'total' if name in totals else _kind_of_mean(study, name)})" for name in counted}
    return fill(
        __package__,
        "correction.html",
        labels=labels | {name: plain_name(study, name) for name in study.details.values()},
        totals=totals,
        n=study.details["n"],
        trial=trial,
        state=STATES.get(str(seen[study.state])),
        seen=json.dumps(seen),
        rewards=shown({header: seen.get(header) for header in study.rewards.values()}) | totals,
        params=shown({name: trial.params.get(name) for name in study.parameters if name not in study.vectors}),
        details=shown({study.details[role]: getattr(trial, role) for role in _details_to_correct(study, trial)}),
        retraction=Change(id=id, seen=seen, action="retract"),
    )


def account(study: HeldStudy, summary: Sequence[str], notices: Sequence[str], **preview: object) -> str:
    """What was recorded or would be, with what the library has remarked on meanwhile."""
    return fill(__package__, "account.html", summary=summary, notices=[*notices, *study.notices], preview=preview)


def sheet(format: TableFormat, study: HeldStudy) -> bytes:
    return file_of(study, sheet_to_fill(study), format)


def _trial(id: int, study: HeldStudy) -> Trial:
    with about(None, HTTPStatus.NOT_FOUND):
        return study.bandit.record(lambda transaction: transaction.trial(id), dry_run=True)


def _of_waiting(study: HeldStudy) -> dict[str, object]:
    pending, incomplete = open_trials(study)
    cards = cards_of(study, pending[-MAX_WAITING:] + incomplete)
    counts = {"count": len(pending), "shown": MAX_WAITING, "incomplete": len(incomplete)}
    return {"version": study.version, "cards": cards, **counts}


def _totals_to_correct(study: HeldStudy, trial: Trial, seen: Version) -> dict[str, str]:
    """The results that are shown as counts. It is all that can be or none, since one option says how they are read."""
    totals = totals_in(study, seen) if isinstance(trial.n, int) else {}
    counted = [study.rewards[metric] for metric in totals_of(study)] if totals else []
    if any(name in seen and name not in totals for name in counted):
        return {}
    return {name: text_of(totals[name]) if name in totals else "" for name in counted}


def _kind_of_mean(study: HeldStudy, column: str) -> str:
    metric = next(metric for metric, name in study.rewards.items() if name == column)
    return "rate, from 0 to 1" if study.setup.models[metric].likelihood == "bernoulli" else "average"


def _details_to_correct(study: HeldStudy, trial: Trial) -> list[str]:
    """Not those that differ by metric, which take a sheet."""
    has_one_error = not study.setup.metrics and not counts_pulls(study)
    roles = ["n", *(["sem"] if has_one_error else []), "block"]
    return [role for role in roles if not isinstance(getattr(trial, role), dict)]
