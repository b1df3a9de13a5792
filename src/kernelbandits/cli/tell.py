"""`tell` and `expire`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kernelbandits._phrases import counted, listed, settings
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table, say

if TYPE_CHECKING:
    from kernelbandits.cli.session import Session
    from kernelbandits.sheets.importing import Import
    from kernelbandits.study.draft import Draft
    from kernelbandits.tables import Cell

_COUNTS = ("told", "failed", "amended", "changed", "blank", "duplicate", "off_list")
_CHANGES_SHOWN = 20  # a screenful; the summary counts them all


def tell(
    study: o.Location,
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="A filled-in sheet, or past results.")] = None,
    trial: Annotated[int | None, Option(metavar="ID", help="Tell one trial, without a table.")] = None,
    reward: Annotated[str | None, Option(metavar="Y", help="Its reward.")] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME=Y", help="One of its metrics, in place of --reward. Repeatable.")
    ] = None,
    failed: Annotated[bool, Option("--failed", help="It gave no result.")] = False,
    used: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter's value as really used. Repeatable.")
    ] = None,
    n: Annotated[int | None, Option("--n", metavar="N", help="The number of pulls behind the reward.")] = None,
    sem: Annotated[float | None, Option(metavar="E", help="The reward's standard error.")] = None,
    block: Annotated[str | None, Option(metavar="LABEL", help="The day, plate or the like of these results.")] = None,
    note: Annotated[list[str] | None, Option(metavar="NAME=TEXT", help="To keep with the trial. Repeatable.")] = None,
    totals: o.Totals = None,
    amend: Annotated[
        bool | None,
        Option(
            "--amend/--no-amend", help="Whether results that differ from earlier ones correct them.", show_default=False
        ),
    ] = None,
    context: o.Context = None,
    time: o.Time = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=HEADER", help="The table's name for an input, the reward, n, sem, sd, block, trial or time."
        ),
    ] = None,
    mapped: Annotated[
        list[str] | None,
        Option(
            "--map", metavar="CELL=VALUE", help="Read a reward such as n.d. as a number, failed or blank. Repeatable."
        ),
    ] = None,
    unit: Annotated[
        str | None, Option("--unit", metavar="UNIT", help="The unit of the study's rewards, for cells such as 45 mg.")
    ] = None,
    past: Annotated[bool, Option("--past", help="Ignore the table's ids: every row is a past result.")] = False,
    force: Annotated[bool, Option("--force", help="Add past results even if the study has the same.")] = False,
    outside: Annotated[bool, Option("--outside", help="Accept past results outside the declared values.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show each row as it is read, and record nothing.")] = False,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """Record results, from a table or one at a time.

    A blank reward stays pending, and the word "failed" in its place marks a trial as failed. Rows without ids are
    past results. Either every row is recorded or none is, and no result counts twice. Columns named n, sem, sd and
    block describe each result, and any others are kept as notes.
    """
    from kernelbandits.cli.session import Session
    from kernelbandits.cli.single import Single
    from kernelbandits.sheets.details import Given, label_from
    from kernelbandits.sheets.fields import Format
    from kernelbandits.sheets.importing import Import
    from kernelbandits.sheets.results import Results
    from kernelbandits.sheets.rewards import FAILED
    from kernelbandits.sheets.values import number_from, time_from
    from kernelbandits.tables.units import Unit

    if metric and reward is not None:
        raise ValueError("give either --reward Y, or --metric NAME=Y for each metric")
    has_result = reward is not None or bool(metric)
    if table is not None and (trial is not None or has_result or failed):
        raise ValueError("give either a TABLE or --trial ID --reward Y. To name a table's column, use --column.")
    if table is None and (has_result == failed or (trial is None and (failed or not used))):
        raise ValueError("give a TABLE, or --trial ID with one of --reward Y and --failed, or --set with --reward Y")
    if trial is not None and (context or time or (failed and used)):
        raise ValueError("a trial keeps the context and time of its ask, and a failed one its parameters too")
    if amend and (force or (table is None and trial is None)):
        raise ValueError("--amend corrects earlier results, so it needs a TABLE or --trial ID, and takes no --force")
    if n is not None and n < 1:
        raise ValueError(f"--n is a number of pulls, so it must be at least 1, got {n}")
    given = Given(n, sem, label_from(block), _notes(note or []), totals)
    with Session(study) as session:
        params, when = session.assignments(used, session.parameters, "--set"), time_from(time)
        rows = []
        if table is None:
            seen = session.context(context) if trial is None else None
            value = None if reward is None or reward.lower() in FAILED else number_from(reward, "--reward")
            if value is not None and len(session.rewards) > 1:
                raise ValueError(f"this study has several metrics; give each as in --metric {session.reward}={reward}")
            values = _metrics(session, metric) if metric else {} if value is None else {session.setup.goal.lead: value}
            single = Single(session.setup, trial, values, params, seen, when, given, outside, bool(amend))
            counts = Counter([session.bandit.record(single.fill, dry_run=dry_run, notices="thorough")])
        else:
            headers, replicates = _headers(session, column or [])
            expect = [headers.get(name, name) for name in (*session.inputs, *session.rewards.values(), session.id)]
            read = Format(sheet, decimal, encoding, percent).read(table, expect)
            fixed = params | session.assignments(context, session.contexts, "--context")
            in_unit = Unit(after=unit) if unit else None
            results = Results(session, read, headers, fixed, when, mapped, in_unit, given, replicates)
            job = Import(session, results, past=past, force=force, outside=outside, amend=amend)
            job.run(dry_run=dry_run)
            counts = job.counts
            rows = _as_read(job) if dry_run else []
            for line in _notices(job):
                say(line)
        pending = len(session.bandit.overview().pending)
        data = {name: counts[name] for name in _COUNTS} | {"pending": pending, "dry_run": dry_run}
        answer(_summary(counts, dry_run, table is not None), data | ({"rows": rows} if dry_run else {}), as_json)
        if rows and not as_json:
            _show(session, rows)


def _headers(session: "Session", pairs: list[str]) -> tuple[dict[str, str], list[str]]:
    """The table's names for the study's columns, from --column; and the reward's columns, if it has several."""
    from kernelbandits.sheets.schema import BY_METRIC
    from kernelbandits.sheets.values import split

    names = [
        *session.inputs,
        *session.rewards.values(),
        session.id,
        session.state,
        session.time,
        *session.details.values(),
    ]
    names += [session.detail_header(role, metric) for metric in session.setup.goal.named for role in BY_METRIC]
    may_repeat = session.reward if len(session.rewards) == 1 else None
    roles = {role: name for role, name in session.details.items() if role not in names}
    headers: dict[str, str] = {}
    rewards: dict[str, None] = {}
    for name, header in (split(pair, [*names, *roles], "--column") for pair in pairs):
        name = roles.get(name, name)
        if name == may_repeat:
            rewards[header] = None
        if headers.setdefault(name, header) != header and name != may_repeat:
            raise ValueError(f"--column gives {name} two columns, {headers[name]!r} and {header!r}.")
    return headers, list(rewards) if len(rewards) > 1 else []


def _metrics(session: "Session", pairs: list[str]) -> dict[str, float]:
    from kernelbandits.sheets.values import number_from, split

    by_header = {header: metric for metric, header in session.rewards.items()}
    given = [split(pair, list(by_header), "--metric") for pair in pairs]
    if len(dict(given)) < len(given):
        raise ValueError("--metric takes each name once")
    return {by_header[name]: number_from(text, f"--metric {name}") for name, text in given}


def _notes(pairs: list[str]) -> "dict[str, Cell]":
    from kernelbandits.sheets.details import label_from

    notes: dict[str, Cell] = {}
    for name, has_sign, text in (pair.partition("=") for pair in pairs):
        if not has_sign or name.strip() in notes:
            raise ValueError(f"--note takes NAME=TEXT, with each name once, got {name + has_sign + text!r}")
        notes[name.strip()] = label_from(text)
    return notes


def _notices(job: "Import") -> list[str]:
    from kernelbandits.sheets.details import IN_WORDS

    results = job.results
    absent = [name for name in job.schema.inputs if name not in results.fields and name not in results.fixed]
    notices = job.changes[:_CHANGES_SHOWN]
    if absent and any(reading.trial is None and reading.inputs for reading in job.readings.values()):
        notices.append(f"Taken from the arms of the same name: {listed(absent)}.")
    if results.replicates:
        notices.append(f"Read as replicates, each a result of its own: {listed(results.replicates)}.")
    if results.detail_columns:
        notices.append(
            f"Read {listed([f'{name!r} as {IN_WORDS[role]}' for name, role in results.detail_columns.items()])}."
        )
    for metric, column in results.rewards.items():
        if column.are_totals:
            notices.append(f"Each {job.schema.rewards[metric]!r} was read as a total over its n pulls.")
    if lacking := [name for metric, name in job.schema.rewards.items() if metric not in results.rewards]:
        notices.append(f"There is no column for {listed(lacking)}.")
    if results.unread:
        notices.append(f"Not read by the model, but kept as notes: {listed(results.unread)}.")
    return notices


def _as_read(job: "Import") -> list[dict[str, Any]]:
    results = job.results
    return [
        {
            "row": results.table.row_numbers[row],
            **job.readings[row]._asdict(),
            "reward": None if outcome == "failed" else outcome,
            "time": results.time(row),
            **results.details_of(row),
        }
        for row, outcome in enumerate(results.outcomes)
    ]


def _show(session: "Session", rows: list[dict[str, Any]]) -> None:
    inputs = list(session.inputs)
    last = {"time": session.time} if any(row["time"] is not None for row in rows) else {}
    last |= {role: name for role, name in session.details.items() if any(role in row for row in rows)}
    first = [session.unused("row", "table_"), session.unused("effect", "table_"), session.id]
    names = [*first, *inputs, *session.rewards.values(), *last.values()]

    def cells_of(row: dict[str, Any]) -> list[Any]:
        told = row["reward"]
        rewards = [told.get(metric) if isinstance(told, dict) else told for metric in session.rewards]
        others = [settings(cell) if isinstance(cell, dict) else cell for cell in map(row.get, last)]
        return [row["row"], row["effect"], row["trial"], *map(row["inputs"].get, inputs), *rewards, *others]

    cells = list(map(cells_of, rows))
    put_table(names, cells, None)


def _summary(counts: Counter[str], dry_run: bool, from_table: bool) -> list[str]:
    failures = f" and {counted(counts['failed'], 'failure')}" if counts["failed"] else ""
    recorded = f"{'Would record' if dry_run else 'Recorded'} {counted(counts['told'], 'result')}{failures}."
    corrected = f"{'Would correct' if dry_run else 'Corrected'} {counted(counts['amended'], 'result')}."
    if not from_table:
        others = {"duplicate": "The study already has this.", "noted": "The notes are new.", "amended": corrected}
        return [others.get(next(iter(counts)), recorded)]
    notes = {
        "changed": "At other settings than asked: {}.",
        "off_list": "At points that are not among the arms, which inform the model but are never offered: {}.",
        "blank": "Without a result: {}.",
        "duplicate": "Already in the study: {}. If rows without ids are new replicates, add --force.",
        "fuller": "With an n, an error or a block that the study lacks: {}. To add those, add --amend.",
        "noted": "With new notes on an earlier trial: {}.",
    }
    lines = [recorded, corrected] if counts["amended"] else [recorded]
    return lines + [note.format(counted(counts[name], "row")) for name, note in notes.items() if counts[name]]


def expire(
    study: o.Location,
    ids: Annotated[list[int] | None, Argument(metavar="[ID]...", help="The trials.")] = None,
    every: Annotated[bool, Option("--all", help="Every pending trial.")] = False,
    as_json: o.Json = False,
) -> None:
    """Stop waiting for trials. A result that comes later still counts."""
    from kernelbandits.cli.session import Session

    def fill(draft: "Draft") -> list[int]:
        return [id for id in dict.fromkeys(ids or range(len(draft.trials))) if draft.expire(id)]

    if bool(ids) == every:
        raise ValueError("give either the trials' ids or --all")
    with Session(study) as session:
        expired = session.bandit.record(fill)
    answer([f"Expired {counted(len(expired), 'trial')}."], {"expired": expired}, as_json)
