"""`arms`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table

if TYPE_CHECKING:
    from kernelbandits.study.transaction import Transaction


def arms(
    study: o.Location,
    add: Annotated[Path | None, Option(metavar="TABLE", help="Add this table's new rows as arms.")] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="COLUMN", help="With --add: a column to take just as it is written. Repeatable."),
    ] = None,
    retire: Annotated[Path | None, Option(metavar="TABLE", help="Never again offer arms that match a row.")] = None,
    retire_where: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Never again offer arms with this value. Repeatable.")
    ] = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """List a study's arms, or add or retire some."""
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.new_arms import add_new
    from kernelbandits.io.sheets.selection import arms_of, arms_to_add, select
    from kernelbandits.io.sheets.values import to_cell

    with Session(study) as session:
        space, form = arms_of(session, "arms"), Format(sheet, decimal, encoding, percent)
        points = arms_to_add(session, add, form, inputs or ()) if add else []
        mask = select(session, retire, retire_where, form, "--retire-where")

        def fill(transaction: "Transaction") -> dict[str, int]:
            retired = [] if mask is None else transaction.retire_arms(mask.nonzero()[0])
            return {"added": len(add_new(session, transaction, points)), "retired": len(retired)}

        if points or mask is not None:
            counts = session.bandit.record(fill)
            answer([f"Added {counted(counts['added'], 'arm')} and retired {counts['retired']:,}."], counts, as_json)
            return
        retired = session.bandit.overview().retired
    numbers = range(len(space))
    if as_json:
        answer([], [{"arm": arm, "params": space[arm], "retired": arm in retired} for arm in numbers], True)
    else:
        kinds = session.parameters
        rows = [[i, *(to_cell(kinds[n], v) for n, v in space[i].items()), i in retired] for i in numbers]
        names = [session.unused("arm", "arm_"), *kinds, session.unused("retired", "arm_")]
        put_table(names, rows, None, vectors=session.vectors)
