"""A card for each trial whose results can be typed: those that wait, and those that lack some of their metrics."""

import json
from typing import NamedTuple

from kernelbandits import Trial
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.writing import Rows, sheet_of
from kernelbandits.server.page.versions import Version, columns_of, in_words, version_of
from kernelbandits.spaces import Value
from kernelbandits.study.incomplete import incomplete
from kernelbandits.study.trial_arrays import as_date

MAX_WAITING = 100  # trials whose results can be typed; a 96-well plate, and more is a job for the sheet
MAX_CARDS = 2 * MAX_WAITING  # with as many that lack a metric


class Card(NamedTuple):
    """Of a trial at the version `seen`, as JSON.

    Attributes:
        recorded: The results that it has, in words.
        rewards: The columns of those that it lacks.
        details: What the other fields start with, by their columns.
        forecast_of: The objective, if the study has one by name.
    """

    trial: Trial
    seen: str
    date: str | None
    recorded: str
    rewards: list[str]
    details: dict[str, Value]
    forecast_of: str | None


def open_trials(study: Schema) -> tuple[list[Trial], list[Trial]]:
    """Those that are waiting, and those that lack some of their metrics."""
    overview = study.bandit.overview()
    return overview.pending, incomplete(overview, MAX_WAITING)


def cards_of(study: Schema, trials: list[Trial], seen: Version | None = None) -> list[Card]:
    is_timed = study.bandit.overview().timed
    return [_card(study, trial, seen or version_of(study, trial), is_timed) for trial in trials]


def _card(study: Schema, trial: Trial, seen: Version, is_timed: bool) -> Card:
    told = {metric: name for metric, name in study.rewards.items() if name in seen}
    counts = [seen.get(columns_of(study, metric)[1]) for metric in told]
    usual = {"n": counts[0] if counts else 1, "block": seen.get(study.details["block"]) if told else None}
    roles = dict.fromkeys([*(["n"] if counts_pulls(study) else []), *study.declared])
    return Card(
        trial=trial,
        seen=json.dumps(seen),
        date=as_date(trial.time) if is_timed else None,
        recorded=in_words(study, {name: seen[name] for name in told.values()}, of=seen),
        rewards=[name for name in study.rewards.values() if name not in seen],
        details={study.details[role]: usual.get(role) for role in roles},
        forecast_of=study.setup.goal.objectives[0].text.replace("`", "") if study.setup.objective else None,
    )


def sheet_to_fill(study: Schema) -> Rows:
    """A row for each open trial. As on a card, the results that it has are only mentioned, so none is read again."""
    pending, incomplete = open_trials(study)
    names, rows = sheet_of(study, pending + incomplete, explain=True)
    for row, card in zip(rows[len(pending) :], cards_of(study, incomplete), strict=True):
        cells = dict.fromkeys(study.rewards.values()) | {study.explanation["reason"]: f"Recorded: {card.recorded}"}
        row[:] = (dict(zip(names, row, strict=True)) | cells).values()
    return names, rows


def counts_pulls(study: Schema) -> bool:
    return any(map(has_link, study.setup.models.values()))
