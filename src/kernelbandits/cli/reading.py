"""`export` and `predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, put_table, say


def export(
    study: o.Location,
    out: o.Out = None,
    explain: o.Explain = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Write every trial, as CSV on standard output or to a file."""
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.overwriting import check_target
    from kernelbandits.io.sheets.records import record_of
    from kernelbandits.io.sheets.writing import export_of
    from kernelbandits.study.trials import as_exported

    with Session(study) as session:
        check_target(session, out, overwrite, "export")
        trials = session.bandit.trials
        if out is not None or not as_json:
            put_table(*export_of(session, trials, explain), out, session.file, vectors=session.vectors, draw=False)
        if as_json:
            answer([], [record_of(as_exported(trial), explain) for trial in trials], True)
        if out is not None:
            say(f"Wrote {counted(len(trials), 'trial')} to {out}.")


def predict(
    study: o.Location,
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="The points; by default every arm.")] = None,
    at: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="One point. Repeat for each.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="One metric, in place of the objective.")] = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    delta: o.Delta = 0.05,
    context: o.Context = None,
    time: o.Time = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    percent: o.Percent = None,
    as_json: o.Json = False,
) -> None:
    """Estimate the average reward of choices, with intervals."""
    from kernelbandits.cli.session import Session
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.overwriting import check_target
    from kernelbandits.io.sheets.records import record_of_prediction
    from kernelbandits.io.sheets.selection import points_in
    from kernelbandits.io.sheets.values import time_from, to_cell

    with Session(study) as session:
        check_target(session, out, overwrite, "predictions")
        space, columns = session.space, session.parameters
        if (table and at) or not (table or at or space.rows is not None):
            raise ValueError("give the points either as a TABLE or with --set NAME=VALUE")
        points = points_in(session, table, Format(sheet, decimal, encoding, percent)) if table else None
        points = [session.assignments(at, columns, "--set")] if at else points
        seen = session.context(context, or_latest=True)
        band = session.bandit.predict(points, delta=delta, context=seen, time=time_from(time), metric=metric)
    parts = session.predicted
    prediction = record_of_prediction(band)
    if out is not None or not as_json:
        rows = [
            [*(to_cell(column, point["params"].get(name)) for name, column in columns.items()), *map(point.get, parts)]
            for point in prediction["points"]
        ]
        put_table([*columns, *parts.values()], rows, out, session.file, vectors=session.vectors)
        say(
            "The intervals are guaranteed if the given model is true."
            if band.guaranteed
            else f"Not guaranteed: {band.reason}."
        )
    if as_json:
        answer([], prediction, True)
