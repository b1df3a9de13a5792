"""Results and corrections that are typed. They are read as a sheet's cells are, and recorded in one commit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import Field, Json

from kernelbandits._censored import to_json
from kernelbandits._phrases import counted, listed
from kernelbandits._templates import fill
from kernelbandits._wording import worded
from kernelbandits.io.sheets.account import notices_of
from kernelbandits.io.sheets.conditions import inactive_in
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.reward_scales import check_scales
from kernelbandits.io.tables.typed import TypedTable
from kernelbandits.server.fields import Body, Index, Values
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page.cards import MAX_CARDS
from kernelbandits.server.page.changes import Change, Effect, Question, standing
from kernelbandits.server.page.controls import FOR_CELLS
from kernelbandits.server.page.options import CellOptions
from kernelbandits.server.page.versions import Version, columns_of, details_in, differing, version_of
from kernelbandits.server.page.views import account
from kernelbandits.server.refusal import about
from kernelbandits.server.wording import Controls
from kernelbandits.study.incomplete import LEFT_BLANK
from kernelbandits.study.transaction import Transaction

_NOUNS: dict[Effect, str] = {"told": "result", "failed": "failure"}
_SENTENCES = {
    "amended": "Trial {id} is now {now}.",
    "retracted": "Trial {id} no longer counts. To restore it, show it and save it.",
    "restored": "Trial {id} is restored. It is {now}.",
    "unchanged": "Trial {id} stays as it is, {now}.",
}


class Typed(Body):
    """For some trials, the version that was `seen` of each, and the text of the fields that were filled in or edited.

    A blank field of a waiting trial says nothing. In a correction, it takes away the value that was there.
    If the trials `are_cards`, a metric's cell is None where it was recorded before, and so has no field.
    """

    ids: list[Index] = Field(min_length=1, max_length=MAX_CARDS)
    seen: list[Json[Values]]
    cells: dict[str, list[str | None]]
    are_cards: bool = False

    def lacks_field(self, column: str, row: int) -> bool:
        return self.are_cards and self.cells.get(column, [None] * len(self.ids))[row] is None


class Seen(Body):
    """A trial, at the version that a page showed."""

    id: Index
    seen: Json[Values]


class Blank(Body):
    """Some trials whose other metrics will not come."""

    ids: list[Index] = Field(min_length=1, max_length=MAX_CARDS)


class Reply(NamedTuple):
    """HTML for what was recorded, and by the trial's id for each question that holds a change back."""

    html: str
    questions: dict[str, str]


def record_typed(typed: Typed, options: CellOptions, study: HeldStudy) -> Reply:
    with about(None), worded(Controls(FOR_CELLS)):
        if not len(set(typed.ids)) == len(typed.ids) == len(typed.seen):
            raise ValueError("give each trial once, with the version that was seen of it")
        blanks = {header: [""] * len(typed.ids) for header in study.rewards.values()}
        cells = {header: [text or "" for text in texts] for header, texts in typed.cells.items()}
        table = TypedTable(study.id, typed.ids, blanks | cells, options.decimal, options.percent_option)
        details = [f"{name}={name}" for name in study.details.values() if name in typed.cells]
        # The details' columns are named, or counts of 1, 2 and 3 would pass for a numbering of the rows.
        job = Import(study, table, replace(options.for_import(), columns=details))
        changes = [_change_in(study, typed, job.results, row) for row in range(len(typed.ids))]

        def work(transaction: Transaction) -> list[Effect | Question]:
            check_scales(transaction, job.results)
            return _apply(changes, study, transaction)

        return _reply(study, changes, study.bandit.record(work, notices="thorough"), notices_of(job))


def record_change(change: Change, study: HeldStudy) -> Reply:
    """Of a button, which holds values that were read already."""
    with about(None), worded(Controls()):
        outcomes = study.bandit.record(lambda transaction: _apply([change], study, transaction), notices="thorough")
        return _reply(study, [change], outcomes, [])


def leave_blank(blank: Blank, study: HeldStudy) -> str:
    """Take their cards away, for everyone."""

    def work(transaction: Transaction) -> None:
        transaction.remember(LEFT_BLANK, [transaction.trial(id).id for id in blank.ids])

    with about(None):
        study.bandit.record(work)
    trials = f"trial{'s' * (len(blank.ids) > 1)} {listed(blank.ids)}"
    return account(study, [f"Left blank in {trials}. A result that comes after all goes in “Correct a result”."], [])


def _settings_in(study: HeldStudy, results: Results, row: int, seen: Version) -> Version:
    """Those that were typed, but for any that the others leave inactive."""
    fields = {name: field for name, field in results.fields.items() if name in study.parameters}
    filled = {name: field.value(row) for name, field in fields.items() if not field.is_blank(row)}
    inactive = inactive_in(study.space, seen | filled)
    return {name: field.required(row) for name, field in fields.items() if name not in inactive}


def _change_in(study: HeldStudy, typed: Typed, results: Results, row: int) -> Change:
    id, seen = typed.ids[row], typed.seen[row]
    edits = _settings_in(study, results, row, seen)
    columns = {
        metric: each for metric, each in results.rewards.items() if not typed.lacks_field(study.rewards[metric], row)
    }
    if any(column.outcomes[row] == "failed" for column in columns.values()):
        if len(columns) < len(results.rewards):
            raise ValueError(
                f"Trial {id} has other results, which a failure would discard. If this one will not come, press "
                "“Leave blank”. To mark the whole trial as failed, use “Correct a result”."
            )
        if edits:
            raise ValueError(f"Trial {id}: a failure keeps the settings that it has. Save the two changes in turn.")
        return Change(id=id, seen=seen, action="fail")
    for metric, column in columns.items():
        reward, n, sem = columns_of(study, metric)
        value = to_json(column.outcomes[row])
        if reward in typed.cells and (value is not None or reward in seen):
            edits |= {reward: value} if reward in seen else {reward: value, n: 1, sem: None}
        if (seen | edits).get(reward) is not None:
            edits |= details_in(study, results, row, metric)
    if typed.cells and not edits and not typed.cells.keys() & study.rewards.values():
        if inactive := [name for name in study.space.conditional if name in typed.cells]:
            raise ValueError(f"Trial {id}: {inactive[0]} applies only when {study.space.columns[inactive[0]].when}.")
        raise ValueError(f"Trial {id}: type its result too.")
    changed = {name for name in edits if name not in seen} | differing(edits, seen).keys()
    for metric, column in columns.items():  # a count means nothing beside someone else's n
        if column.are_totals and changed & (pair := set(columns_of(study, metric)[:2])):
            changed |= pair
    edits = {name: value for name, value in edits.items() if name in changed}
    is_restoring = not edits and seen.get(study.state) == "retracted"
    return Change(id=id, seen=seen, action="restore" if is_restoring else "edit", edits=edits)


def _apply(changes: Sequence[Change], study: HeldStudy, transaction: Transaction) -> list[Effect | Question]:
    outcomes = []
    for change in changes:
        try:
            outcomes.append(change.apply(study, transaction))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Trial {change.id}: {error}") from None
    return outcomes


def _reply(study: HeldStudy, changes: list[Change], outcomes: list[Effect | Question], notices: list[str]) -> Reply:
    counts = Counter(outcome for outcome in outcomes if isinstance(outcome, str))
    recorded = [counted(counts[effect], noun) for effect, noun in _NOUNS.items() if counts[effect]]
    summary = [f"Recorded {' and '.join(recorded)}."] if recorded else []
    if counts["amended"]:
        summary.append(f"Corrected {counted(counts['amended'], 'result')}.")
    questions = {}
    trials = study.bandit.trials
    for change, outcome in zip(changes, outcomes, strict=True):
        if isinstance(outcome, Question):
            questions[str(change.id)] = fill(__package__, "question.html", question=outcome)
        elif outcome in _SENTENCES:
            now = standing(study, version_of(study, trials[change.id]))
            summary.append(_SENTENCES[outcome].format(id=change.id, now=now))
    if summary and questions:
        summary.append(f"Not recorded until you answer the question beside it: trial {listed(list(questions))}.")
    return Reply(account(study, summary, notices) if summary else "", questions)
