"""`ask`."""

from typing import Annotated

from typer import Option

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table, say


def ask(
    study: o.Location,
    n: Annotated[int | None, Option("-n", metavar="N", min=1, help="How many trials; 1 by default.")] = None,
    same: Annotated[
        list[str] | None, Option(metavar="NAME", help="A parameter that has one value in the whole batch. Repeatable.")
    ] = None,
    out: o.Out = None,
    pending: Annotated[bool, Option("--pending", help="Ask nothing new: list the pending trials again.")] = False,
    explain: o.Explain = False,
    overwrite: o.Overwrite = False,
    context: o.Context = None,
    time: o.Time = None,
    available: o.Available = None,
    only: o.Only = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """Suggest what to try next, as a sheet to fill in."""
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.overwriting import check_target
    from kernelbandits.io.sheets.records import record_of
    from kernelbandits.io.sheets.selection import select
    from kernelbandits.io.sheets.values import name_among, time_from
    from kernelbandits.io.sheets.writing import sheet_of
    from kernelbandits.io.tables.units import PERCENT, unit_in_name

    if pending and (n or same or context or time or available or only):
        raise ValueError(
            "--pending asks for nothing new, so it takes no -n, --same, --context, --time, --available or --only"
        )
    with Session(study) as session:
        check_target(session, out, overwrite, "sheet")
        if pending:
            trials = session.bandit.overview().pending
        else:
            mask = select(session, available, only, Format(sheet, decimal, encoding, percent), "--only")
            seen, when = session.context(context), time_from(time)
            shared = [name_among(name, session.parameters, "--same") for name in same] if same else None
            trials = session.bandit.ask_batch(n or 1, context=seen, available=mask, time=when, same=shared)
        if out is not None or not as_json:
            try:
                put_table(*sheet_of(session, trials, explain), out, session.file, vectors=session.vectors)
            except ValueError as error:
                raise ValueError(f"{error} The trials are kept: get them with ask --pending.") from None
        if as_json:
            answer([], [record_of(trial, explain) for trial in trials], True)
        if out is not None:
            say(f"Wrote {counted(len(trials), 'trial')} to {out}. Fill in {session.to_fill_in}, then run tell on it.")
        unnamed = {name: unit for name, unit in session.units.items() if unit != PERCENT and not unit_in_name(name)}
        if units := [f"{name} in {unit}" for name, unit in unnamed.items()]:
            say(f"The study counts {', '.join(units)}.")
        if (repeats := len(trials) - len({repr(trial.params) for trial in trials})) and not pending:
            say(f"The batch holds {counted(repeats, 'replicate')}. A study made with --no-repeats has none.")
        if (earlier := len(session.bandit.overview().pending) - len(trials)) > 0:
            say(f"Still pending from before: {counted(earlier, 'trial')}. See ask --pending.")
