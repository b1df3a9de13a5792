"""`tell` and `expire`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table, say

if TYPE_CHECKING:
    from kernelbandits.io.tables import Cell
    from kernelbandits.study.transaction import Transaction

_COUNTS = ("told", "failed", "amended", "changed", "blank", "duplicate", "off_list")


def tell(
    study: o.Location,
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="A filled-in sheet, past results or a log.")] = None,
    trial: Annotated[int | None, Option(metavar="ID", help="Tell one trial, without a table.")] = None,
    reward: Annotated[str | None, Option(metavar="Y", help="Its reward, or a bound in quotes, such as '>60'.")] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME=Y", help="One of its metrics, in place of --reward. Repeatable.")
    ] = None,
    failed: Annotated[bool, Option("--failed", help="It gave no result.")] = False,
    used: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="NAME=VALUE", help="A parameter's value as really used, or for blank cells. Repeatable."
        ),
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
            metavar="NAME=HEADER",
            help="The table's name for an input, the reward, n, sem, sd, block, trial, time, key or probability.",
        ),
    ] = None,
    mapped: o.Mapped = None,
    unit: Annotated[
        str | None, Option("--unit", metavar="[NAME=]UNIT", help="The unit of the study's rewards, or of column NAME.")
    ] = None,
    past: Annotated[bool, Option("--past", help="Ignore the table's ids: every row is a past result.")] = False,
    pending: Annotated[
        bool | None,
        Option(
            "--pending/--no-pending",
            help="Whether rows without ids answer the pending trials at their settings.",
            show_default=False,
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Every row without an id is a new result.")] = False,
    key: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that tells rows apart, such as a run's id. Repeatable; remembered."),
    ] = None,
    skip_unknown: Annotated[
        bool, Option("--skip-unknown", help="Skip a log's rewards whose keys no decision has.")
    ] = False,
    matches: Annotated[
        str | None, Option(metavar="skip|add", help="Whether rows that look like told results are those, or new.")
    ] = None,
    cumulative: Annotated[
        bool | None,
        Option(
            "--cumulative/--no-cumulative",
            help="Whether each count is the total so far. Remembered.",
            show_default=False,
        ),
    ] = None,
    dates: Annotated[str | None, Option(metavar="dmy|mdy", help="The order of day and month in 3/4/2031.")] = None,
    fill_down: Annotated[
        bool, Option("--fill-down", help="A blank among blocks or times stands for the cell above it.")
    ] = False,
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
    past results. Either every row is recorded or none is: a table is refused if it is not clear which of its rows the
    study has. Columns named n, sem, sd and block describe each result, and any others are kept as notes.

    A table with the columns key and probability is a log of decisions, in which each key counts once. Their rewards
    may come later, in a table that has only the key and the reward.
    """
    from kernelbandits.cli.session import Session
    from kernelbandits.cli.single import Single
    from kernelbandits.io.sheets.account import counts_of_log, notices_of, rows_as_read, summary_of, table_of
    from kernelbandits.io.sheets.details import Given, label_from
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.importing import Import
    from kernelbandits.io.sheets.options import ImportOptions
    from kernelbandits.io.sheets.values import time_from

    if metric and reward is not None:
        raise ValueError("give either --reward Y, or --metric NAME=Y for each metric")
    has_result = reward is not None or bool(metric)
    if table is not None and (trial is not None or has_result or failed):
        raise ValueError("give either a TABLE or --trial ID --reward Y. To name a table's column, use --column.")
    is_retiming = bool(amend and time and trial is not None and not (has_result or failed or used))
    if table is None and not is_retiming and (has_result == failed or (trial is None and (failed or not used))):
        raise ValueError("give a TABLE, or --trial ID with one of --reward Y and --failed, or --set with --reward Y")
    if trial is not None and (context or (time and not amend) or (failed and used)):
        raise ValueError("a trial keeps its context, its time unless you add --amend, and if it failed its parameters")
    if amend and (force or (table is None and trial is None)):
        raise ValueError("--amend corrects earlier results, so it needs a TABLE or --trial ID, and takes no --force")
    if n is not None and n < 1:
        raise ValueError(f"--n is a number of pulls, so it must be at least 1, got {n}")
    given = Given(n, sem, label_from(block), _notes(note or []), totals, fill_down)
    with Session(study) as session:
        rows, of_log = [], {}
        if table is None:
            single = Single(
                session.with_units(unit),
                trial,
                reward="failed" if failed else reward,
                metrics=metric or (),
                used=used or (),
                context=context or (),
                time=time_from(time),
                form=Format(sheet, decimal, encoding, percent),
                given=given,
                outside=outside,
                amend=bool(amend),
            )
            counts: Counter[str] = Counter([session.bandit.record(single.fill, dry_run=dry_run, notices="thorough")])
        else:
            options = ImportOptions(
                columns=column or (),
                mapped=mapped or (),
                used=used or (),
                context=context or (),
                time=time,
                unit=unit,
                given=given,
                past=past,
                force=force,
                outside=outside,
                amend=amend,
                pending=pending,
                key=key or (),
                matches=matches,
                cumulative=cumulative,
                dates=dates,
                skip_unknown=skip_unknown,
            )
            cells = Format(sheet, decimal, encoding, percent).read(table, options.expected(session))
            job = Import(session, cells, options)
            job.run(dry_run=dry_run)
            counts = job.counts
            of_log = counts_of_log(job) if job.results.is_log else {}
            rows = rows_as_read(job) if dry_run else []
            for line in notices_of(job):
                say(line)
        waiting = len(session.bandit.overview().pending)
        data = {name: counts[name] for name in _COUNTS} | of_log | {"pending": waiting, "dry_run": dry_run}
        summary = summary_of(counts, dry_run, table is not None, bool(of_log))
        answer(summary, data | ({"rows": rows} if dry_run else {}), as_json)
        if rows and not as_json:
            put_table(*table_of(session, rows), None, vectors=session.vectors)


def _notes(pairs: list[str]) -> "dict[str, Cell]":
    from kernelbandits.io.sheets.details import label_from

    notes: dict[str, Cell] = {}
    for name, has_sign, text in (pair.partition("=") for pair in pairs):
        if not has_sign or name.strip() in notes:
            raise ValueError(f"--note takes NAME=TEXT, with each name once, got {name + has_sign + text!r}")
        notes[name.strip()] = label_from(text)
    return notes


def expire(
    study: o.Location,
    ids: Annotated[list[int] | None, Argument(metavar="[ID]...", help="The trials.")] = None,
    every: Annotated[bool, Option("--all", help="Every pending trial.")] = False,
    as_json: o.Json = False,
) -> None:
    """Stop waiting for trials. A result that comes later still counts."""
    from kernelbandits.cli.session import Session

    def fill(transaction: "Transaction") -> list[int]:
        return [id for id in dict.fromkeys(ids or range(len(transaction.trials))) if transaction.expire(id)]

    if bool(ids) == every:
        raise ValueError("give either the trials' ids or --all")
    with Session(study) as session:
        expired = session.bandit.record(fill)
    answer([f"Expired {counted(len(expired), 'trial')}."], {"expired": expired}, as_json)
