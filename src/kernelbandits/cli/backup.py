"""`backup`."""

from typing import Annotated

from typer import Argument

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer


def backup(
    study: o.Location,
    copy: Annotated[str, Argument(metavar="COPY", help="The new SQLite file. Nothing is overwritten.")],
    as_json: o.Json = False,
) -> None:
    """Copy a study as of one moment, even while it is in use."""
    from kernelbandits.study.backup import back_up

    made = back_up(study, copy)
    answer([f"Copied {made.study} to {made.copy}, with {counted(made.trials, 'trial')}."], made._asdict(), as_json)
