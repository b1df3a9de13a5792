"""`allocate`."""

from typing import Annotated

from typer import Option

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table, say


def allocate(
    study: o.Location,
    floor: Annotated[float, Option(metavar="F", help="The least share of each arm, such as 0.01.")] = 0.0,
    out: o.Out = None,
    block: Annotated[
        str | None, Option(metavar="LABEL", help="The period that the shares are for; by default today's date.")
    ] = None,
    overwrite: o.Overwrite = False,
    context: o.Context = None,
    time: o.Time = None,
    as_json: o.Json = False,
) -> None:
    """Write each arm's share of the traffic, as a sheet to fill in with counts."""
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.overwriting import check_target
    from kernelbandits.io.sheets.records import records_of_shares
    from kernelbandits.io.sheets.shares import new_period, sheet_of_shares
    from kernelbandits.io.sheets.values import time_from

    with Session(study) as session:
        check_target(session, out, overwrite, "allocation")
        seen = session.context(context)
        allocation = session.bandit.allocation(floor=floor, context=seen, time=time_from(time))
        arms = records_of_shares(session.bandit, allocation)
        block = new_period(session) if block is None else block or None
        if out is not None or not as_json:
            table = sheet_of_shares(session, [(seen, arms)], block)
            put_table(*table, out, session.file, vectors=session.vectors)
    if as_json:
        answer([], arms, True)
    if out is not None:
        kind = "total" if session.setup.labels.get("totals") else "mean"
        say(
            f"Wrote {counted(len(arms), 'share')} to {out}. Fill in {session.details['n']!r} and the {kind} "
            f"{session.to_fill_in}, then run tell on it."
        )
