"""An uploaded sheet is previewed, and then recorded only if it would still do what the preview showed."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from kernelbandits._censored import Reading, to_json
from kernelbandits._phrases import listed
from kernelbandits._templates import fill
from kernelbandits._wording import worded
from kernelbandits.io.sheets.account import may_all_be_new, notices_of, rows_as_read, summary_of, table_of
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.figures import for_metric, plain_name
from kernelbandits.io.sheets.importing import NEWS, Import
from kernelbandits.io.sheets.schema import inputs_of
from kernelbandits.io.sheets.values import time_from
from kernelbandits.io.sheets.writing import Rows
from kernelbandits.io.tables import Table
from kernelbandits.server.fields import Key
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.page.cards import MAX_WAITING
from kernelbandits.server.page.changes import fault_of
from kernelbandits.server.page.controls import FOR_CELLS, for_files
from kernelbandits.server.page.options import FileOptions
from kernelbandits.server.page.versions import STATES, Version, details_in, differing, in_words, version_of
from kernelbandits.server.page.views import account
from kernelbandits.server.refusal import about
from kernelbandits.server.wording import Controls
from kernelbandits.storage import StorageError
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trial_arrays import as_date

MAX_PREVIEWED = 500  # rows that are shown; the summary counts them all
MAX_DOUBTS = 20  # a screenful
OUTDATED = "The study has changed since the preview, so nothing was recorded."
_EFFECTS = {
    "told": "New result",
    "failed": "Failed",
    "amended": "Corrects",
    "duplicate": "Already there",
    "blank": "No result",
    "awaited": "Awaits its result",
    "joined": "Result in another row",
    "expired": "No result in time",
    "skipped": "Skipped",
}


class Reply(NamedTuple):
    """`html` is a preview or some questions, unless the sheet `is_recorded`. The questions may settle a `refusal`."""

    html: str
    is_recorded: bool = False
    refusal: str | None = None


class Conflict(NamedTuple):
    """A trial's result and the sheet's, in words."""

    id: int
    theirs: str
    mine: str


class _Outdated(Exception):
    """The sheet would no longer do what its preview showed."""


class Upload(FileOptions):
    """Without a `plan`, it asks for a preview, whose button sends the same again with the `plan` and an `attempt`.

    Attributes:
        name: The file's own.
        keep: The trials that keep their results, whatever the sheet says.
        plan: A digest of what the preview found that the sheet would do.
        attempt: An idempotency key, so that the sheet counts once if the reply is lost and the button is pressed again.
    """

    name: str = "the sheet"
    keep: list[int] = []  # noqa: RUF012 (pydantic copies it)
    plan: str | None = None
    attempt: Key = "upload"

    def answer(self, data: bytes, study: HeldStudy) -> Reply:
        with about(None), worded(Controls([*FOR_CELLS, *for_files(study)])):
            if self.time == "now":  # which must be the same moment when the sheet is recorded
                self.time = repr(time_from(self.time))
            form = Format(self.sheet, self.decimal, self.encoding, self.percent_option)
            table = form.read(Path(self.name), self.for_import().expected(study), data)
            if self.plan is None:
                return self._ask_first(study, table)
            with suppress(_Outdated):
                return Reply(self._record(study, table), is_recorded=True)
            return Reply(self._ask_again(study, table))

    def _job(self, study: HeldStudy, table: Table, *, amend: bool = False) -> Import:
        job = Import(study, table, replace(self.for_import(), amend=amend or self.amend))
        kept = set(self.keep)
        for row, id in enumerate(job.ids):
            if id in kept:
                job.results.outcomes[row] = None
        return job

    def _preview(self, study: HeldStudy, table: Table, *, news: str | None = None) -> str:
        job = self._job(study, table)
        plan = study.bandit.record(lambda transaction: _plan(job, study, transaction), dry_run=True)
        names, rows = _as_read(study, job)
        has_effect = any(job.counts[effect] for effect in (*NEWS, "amended", "noted"))
        ticket = {"plan": plan, "attempt": secrets.token_urlsafe(), **({"time": self.time} if self.time else {})}
        kept = [f"Left out, so that the study's result is kept: trial {listed(self.keep)}."] if self.keep else []
        return account(
            study,
            _summary(job, dry_run=True),
            [*kept, *notices_of(job)],
            news=news,
            repeats=_repeats(job),
            doubts=[] if self.outside else list(islice(_doubts(study, job), MAX_DOUBTS)),
            source=table.source,
            names=names,
            rows=rows,
            total=len(job.effects),
            ticket=json.dumps(ticket) if has_effect else None,
        )

    def _record(self, study: HeldStudy, table: Table) -> str:
        def tell(transaction: Transaction) -> range:
            if _plan(job, study, transaction) != self.plan:
                raise _Outdated
            return range(0)

        try:
            job = self._job(study, table)
            study.bandit.record(
                lambda transaction: transaction.once(self.attempt, str(self.plan), lambda: tell(transaction)),
                notices="thorough",
            )
        except StorageError:
            raise
        except ValueError:
            raise _Outdated from None  # the preview met no such error, and the next one will show it
        if not job.counts:
            return account(study, ["This sheet was recorded at the first attempt."], [])
        return account(study, _summary(job, dry_run=False), notices_of(job))

    def _ask_first(self, study: HeldStudy, table: Table) -> Reply:
        try:
            return Reply(self._preview(study, table))
        except ValueError as error:
            if conflicts := self._conflicts(study, table):
                return Reply(fill(__package__, "conflicts.html", conflicts=conflicts, news=None), refusal=str(error))
            raise

    def _ask_again(self, study: HeldStudy, table: Table) -> str:
        if conflicts := self._conflicts(study, table):
            return fill(__package__, "conflicts.html", conflicts=conflicts, news=OUTDATED)
        try:
            return self._preview(study, table, news=OUTDATED)
        except ValueError as error:
            raise ValueError(f"{OUTDATED}\n{error}") from None

    def _conflicts(self, study: HeldStudy, table: Table) -> list[Conflict]:
        """The results that the sheet would replace, if its rows name their trials and are few enough to ask about."""
        try:
            job = self._job(study, table, amend=True)
            job.run(dry_run=True)
        except ValueError:
            return []
        rows = {job.ids[row]: row for row, taken in job.effects.items() if taken.effect == "amended"}
        if len(rows) > MAX_WAITING or None in rows:
            return []
        conflicts = [_conflict(study, job, row, id) for id, row in rows.items() if id is not None]
        return conflicts if all(each.theirs != each.mine for each in conflicts) else []  # else the words cannot show it


def _summary(job: Import, *, dry_run: bool) -> list[str]:
    return summary_of(job.counts, dry_run, True, job.results.is_log, may_be_new=may_all_be_new(job))


def _repeats(job: Import) -> str | None:
    if not (rows := list(dict.fromkeys(job.results.table.row_numbers[row] for row in job.repeats))):
        return None
    these = f"Rows {listed(rows)}" if len(rows) > 1 else f"Row {rows[0]}"
    return (
        f"{these} would count twice: the study already has results for the same settings and the same day or id. "
        "Unless these are further results, undo your choice under “How to read results”."
    )


def _as_read(study: HeldStudy, job: Import) -> Rows:
    """Each row's effect and its results come first, so that they are in view however narrow the page is."""
    rows = rows_as_read(job, MAX_PREVIEWED)
    dates = {row["time"]: as_date(row["time"]) for row in rows if row["time"] is not None}
    totals = [metric for metric, column in job.results.rewards.items() if column.are_totals]
    for row in rows:
        row["effect"] = _EFFECTS.get(row["effect"], row["effect"])
        if all(dates.values()):
            row["time"] = dates.get(row["time"])
        row |= _as_counted(study, row, totals)
    names, cells = table_of(study, rows)
    first = [0, 1, *map(names.index, study.rewards.values())]
    order = first + [place for place in range(len(names)) if place not in first]
    if all(id is None for id in job.ids):  # then its settings and its day say which a row is
        order.sort(key=lambda place: names[place] == study.id)
    order = [place for place in order if any(row[place] is not None for row in cells)]
    return [plain_name(study, names[place]) for place in order], [[row[place] for place in order] for row in cells]


def _as_counted(study: HeldStudy, row: dict[str, Any], totals: list[str]) -> dict[str, Any]:
    """A row's reward and n, with the `totals` as in "176 of 4,185". An n that the metrics share is there once."""
    rewards = {metric: for_metric(row["reward"], metric) for metric in study.rewards}
    counts = {metric: for_metric(row.get("n"), metric) for metric in rewards if rewards[metric] is not None}
    said = set()
    for metric, n in counts.items():
        if metric in totals and n:
            total = float(f"{rewards[metric] * n:.13g}")
            is_share = total.is_integer() and 0 <= total <= n
            rewards[metric] = f"{total:,.13g}" + f" {'of' if is_share else 'from'} {n:,}" * (n not in said)
            said.add(n)
    unsaid = {study.rewards[metric]: n for metric, n in counts.items() if n and n not in said}
    is_shared = len(set(counts.values())) == 1
    return {"reward": rewards, "n": next(iter(unsaid.values()), None) if is_shared else unsaid or None}


def _plan(job: Import, study: HeldStudy, transaction: Transaction) -> str:
    """Fill the transaction. Gives a digest of how each row is read, and of the earlier trials that would be written to.

    The ids of new trials are left out, since other traffic moves them. So are the windows that a log closes.
    """
    earlier = len(transaction.trials)
    job.fill(transaction)
    digest = hashlib.sha256()
    for row in rows_as_read(job):
        digest.update(ascii(row).encode())
    for event in () if job.results.is_log else transaction.events:
        if (id := getattr(event, "trial", earlier)) < earlier:
            trial = transaction.trials[id]
            digest.update(ascii((id, version_of(study, trial), trial.notes)).encode())
    return digest.hexdigest()


def _doubts(study: HeldStudy, job: Import) -> Iterator[str]:
    """A sentence for each setting of a trial that the sheet would move outside the declared values."""
    trials = study.bandit.trials
    for taken in job.effects.values():
        if taken.trial is not None and taken.effect in ("told", "amended"):
            for name, value in differing(taken.inputs, inputs_of(trials[taken.trial])).items():
                if name in study.parameters and (fault := fault_of(study, name, value)):
                    yield f"Trial {taken.trial}: {fault}"


def _conflict(study: HeldStudy, job: Import, row: int, id: int) -> Conflict:
    trial, results = study.bandit.trials[id], job.results
    now = version_of(study, trial)
    mine: Version = {}
    for metric, column in results.rewards.items():
        if isinstance(value := column.outcomes[row], Reading):
            mine |= {study.rewards[metric]: to_json(value)} | details_in(study, results, row, metric)
    mine |= differing(job.effects[row].inputs, inputs_of(trial))
    theirs = {name: now[name] for name in mine or study.rewards.values() if name in now}
    return Conflict(
        id,
        in_words(study, theirs, brief=True) if trial.state == "told" else f"it {STATES[trial.state]}",
        "failure" if results.outcomes[row] == "failed" else in_words(study, mine, brief=True),
    )
