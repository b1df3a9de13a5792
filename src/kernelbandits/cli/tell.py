"""`tell` and `expire`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kernelbandits._phrases import counted, listed
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table, say

if TYPE_CHECKING:
    from kernelbandits.cli.session import Session
    from kernelbandits.sheets.importing import Import
    from kernelbandits.spaces import Value
    from kernelbandits.study.draft import Draft

_COUNTS = ("told", "failed", "changed", "blank", "duplicate", "off_list")
_CHANGES_SHOWN = 20  # a screenful; the summary counts them all


def tell(
    study: o.Location,
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="A filled-in sheet, or past results.")] = None,
    trial: Annotated[int | None, Option(metavar="ID", help="Tell one trial, without a table.")] = None,
    reward: Annotated[str | None, Option(metavar="Y", help="Its reward.")] = None,
    failed: Annotated[bool, Option("--failed", help="It gave no result.")] = False,
    used: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter's value as really used. Repeatable.")
    ] = None,
    context: o.Context = None,
    time: o.Time = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=HEADER", help="The table's name for an input, the reward, trial or time."),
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
    past results. Either every row is recorded or none is, and no result counts twice.
    """
    from kernelbandits.cli.session import Session
    from kernelbandits.sheets.fields import Format
    from kernelbandits.sheets.importing import Import
    from kernelbandits.sheets.results import FAILED, Results
    from kernelbandits.sheets.values import number_from, time_from
    from kernelbandits.tables.units import Unit

    if table is not None and (trial is not None or reward is not None or failed):
        raise ValueError("give either a TABLE or --trial ID --reward Y. To name a table's column, use --column.")
    if table is None and ((reward is not None) == failed or (trial is None and (failed or not used))):
        raise ValueError("give a TABLE, or --trial ID with one of --reward Y and --failed, or --set with --reward Y")
    if trial is not None and (context or time or (failed and used)):
        raise ValueError("a trial keeps the context and time of its ask, and a failed one its parameters too")
    with Session(study) as session:
        params, when = session.assignments(used, session.parameters, "--set"), time_from(time)
        rows = []
        if table is None:
            seen = session.context(context) if trial is None else None
            value = None if reward is None or reward.lower() in FAILED else number_from(reward, "--reward")
            counts = _tell_one(session, trial, value, params, seen, when, outside, dry_run)
        else:
            headers = _headers(session, column or [])
            expect = [headers.get(name, name) for name in (*session.inputs, session.reward, session.id)]
            read = Format(sheet, decimal, encoding, percent).read(table, expect)
            fixed = params | session.assignments(context, session.contexts, "--context")
            results = Results(session, read, headers, fixed, when, mapped, Unit(after=unit) if unit else None)
            job = Import(session, results, past=past, force=force, outside=outside)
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


def _headers(session: "Session", pairs: list[str]) -> dict[str, str]:
    """The table's names for the study's columns, from --column."""
    from kernelbandits.sheets.values import split

    names = [*session.inputs, session.reward, session.id, session.state, session.time]
    headers: dict[str, str] = {}
    for name, header in (split(pair, names, "--column") for pair in pairs):
        if headers.setdefault(name, header) != header:
            advice = " For replicates side by side, run tell once for each column, with --force."
            raise ValueError(
                f"--column gives {name} two columns, {headers[name]!r} and {header!r}."
                f"{advice if name == session.reward else ''}"
            )
    return headers


def _notices(job: "Import") -> list[str]:
    results = job.results
    absent = [name for name in job.schema.inputs if name not in results.fields and name not in results.fixed]
    notices = job.changes[:_CHANGES_SHOWN]
    if absent and any(reading.trial is None and reading.inputs for reading in job.readings.values()):
        notices.append(f"Taken from the arms of the same name: {listed(absent)}.")
    if results.unread:
        notices.append(f"Not read: {listed(results.unread)}.")
    return notices


def _as_read(job: "Import") -> list[dict[str, Any]]:
    results = job.results
    return [
        {
            "row": results.table.row_numbers[row],
            **job.readings[row]._asdict(),
            "reward": outcome if isinstance(outcome, float) else None,
            "time": results.time(row),
        }
        for row, outcome in enumerate(results.outcomes)
    ]


def _show(session: "Session", rows: list[dict[str, Any]]) -> None:
    inputs = list(session.inputs)
    last = {"reward": session.reward} | ({"time": session.time} if any(row["time"] is not None for row in rows) else {})
    names = [session.unused("row", "table_"), session.unused("effect", "table_"), session.id, *inputs, *last.values()]
    cells = [
        [row["row"], row["effect"], row["trial"], *map(row["inputs"].get, inputs), *map(row.get, last)] for row in rows
    ]
    put_table(names, cells, None)


def _tell_one(
    session: "Session",
    trial: int | None,
    reward: float | None,
    params: "dict[str, Value]",
    context: "dict[str, Value] | None",
    time: float | None,
    outside: bool,
    dry_run: bool,
) -> Counter[str]:
    def fill(draft: "Draft") -> bool:
        if trial is None:
            draft.observe(params, reward, context, time, outside)
            return True
        try:
            return draft.fail(trial) if reward is None else draft.tell(trial, reward, params or None)
        except ValueError as error:
            raise ValueError(str(error).replace("(observe)", "with --set and --reward, without --trial")) from None

    is_new = session.bandit.record(fill, dry_run=dry_run)
    return Counter(["duplicate" if not is_new else "failed" if reward is None else "told"])


def _summary(counts: Counter[str], dry_run: bool, from_table: bool) -> list[str]:
    failures = f" and {counted(counts['failed'], 'failure')}" if counts["failed"] else ""
    lines = [f"{'Would record' if dry_run else 'Recorded'} {counted(counts['told'], 'result')}{failures}."]
    notes = {
        "changed": "At other settings than asked: {}.",
        "off_list": "At points that are not among the arms, which inform the model but are never offered: {}.",
        "blank": "Without a result: {}.",
        "duplicate": "Already in the study: {}. If rows without ids are new replicates, add --force.",
    }
    if not from_table:
        return ["The study already has this."] if counts["duplicate"] else lines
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
