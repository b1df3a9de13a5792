"""`backup`."""

from typing import Annotated

from typer import Argument

from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, counted


def backup(
    study: o.Location,
    copy: Annotated[str, Argument(metavar="COPY", help="The new SQLite file. Nothing is overwritten.")],
    as_json: o.Json = False,
) -> None:
    """Copy a study as of one moment, even while it is in use."""
    from contextlib import closing

    from kernelbandits.storage import Journal

    # By its journal, as a study with a user's own policy cannot be opened here as a bandit.
    with closing(Journal.open(study)) as original:
        original.copy(copy)
    with closing(Journal.open(copy)) as verified:
        trials = sum(event[0] in ("ask", "observe") for event in verified.read(0))
    data = {"study": original.location, "copy": verified.location, "trials": trials}
    answer([f"Copied {original.location} to {verified.location}, with {counted(trials, 'trial')}."], data, as_json)
