"""`arms`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, counted, put_table

if TYPE_CHECKING:
    from kernelbandits.study.history import Event, History


def arms(
    study: o.Location,
    add: Annotated[Path | None, Option(metavar="TABLE", help="Add this table's new rows as arms.")] = None,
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
    from kernelbandits.cli.fields import Format
    from kernelbandits.cli.selection import arms_of, points_in, select
    from kernelbandits.cli.session import Session
    from kernelbandits.cli.values import to_cell
    from kernelbandits.study import events

    with Session(study) as session:
        space, form = arms_of(session, "arms"), Format(sheet, decimal, encoding, percent)
        points = points_in(session, add, form) if add else []
        mask = select(session, retire, retire_where, form, "--retire-where")
        counts = {"added": 0, "retired": 0}

        def decide(history: "History") -> "list[Event]":
            found = ((events.point_of(history, point, "a new arm", strict=False), point) for point in points)
            fresh = list({repr(where): point for where, point in found if not isinstance(where, int)}.values())
            gone = [] if mask is None else events.retire_arms(history, mask.nonzero()[0])
            counts.update(added=len(fresh), retired=len(gone[0][1]) if gone else 0)
            return gone + (events.add_arms(history, fresh) if fresh else [])

        if points or mask is not None:
            session.study.commit(decide)
            answer([f"Added {counted(counts['added'], 'arm')} and retired {counts['retired']:,}."], counts, as_json)
            return
    retired, numbers = session.history.retired, range(len(space))
    if as_json:
        answer([], [{"arm": arm, "params": space[arm], "retired": arm in retired} for arm in numbers], True)
    else:
        rows = [[i, *(to_cell(space.columns[n], v) for n, v in space[i].items()), i in retired] for i in numbers]
        put_table([session.unused("arm", "arm_"), *space.columns, session.unused("retired", "arm_")], rows, None)
