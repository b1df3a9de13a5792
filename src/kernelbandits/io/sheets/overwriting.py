"""Which files a table may be written over."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from kernelbandits._phrases import listed
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.scales import Scale
from kernelbandits.io.sheets.schema import Schema, is_check
from kernelbandits.io.sheets.writing import spread
from kernelbandits.io.tables import Table, read_table, write_table
from kernelbandits.io.tables.table import PERCENT_READINGS

if TYPE_CHECKING:
    from kernelbandits.io.sheets.importing import Import

Output = Literal["sheet", "export", "predictions", "allocation"]

_FOREIGN = "exists and is not a sheet of this study. Move it"
_DISAGREES = "holds cells that the study does not have as they stand. Move it"


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0" or path.name.endswith(("-journal", "-wal", "-shm"))


def refuse_database(path: Path) -> None:
    if is_database(path):
        raise ValueError(f"--out {path} is a study or another database. Choose another name.")


def check_target(schema: Schema, path: Path | None, overwrite: bool, writing: Output) -> None:
    """Refuse a file that cannot be written, or that holds anything which the study could not write again.

    A sheet replaces only a table of this study's trials, and earlier predictions give way only to new ones.
    """
    if path is None or (path.exists() and not path.is_file() and not path.is_dir()):
        return
    refuse_database(path)
    if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"--out {path} is {'a folder' if path.is_dir() else 'read-only'}. Choose another name.")
    if path.exists() and path.stat().st_size and not overwrite and (loss := _loss(schema, path, writing)):
        raise ValueError(f"{path} {loss}, choose another name, or add --overwrite.")
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".") as folder:
            write_table(Path(folder, path.name), [schema.id], [])
    except OSError as error:
        raise ValueError(f"{path}: cannot be written ({error.strerror}).") from None
    except ValueError as error:
        raise ValueError(str(error).replace(str(Path(folder, path.name)), str(path))) from None


def _loss(schema: Schema, path: Path, writing: Output) -> str | None:
    """Why the file must stay, or None. Its % signs may have been told under any reading."""
    reason = _loss_as_read(schema, path, writing, None)
    if reason == _DISAGREES and any(_loss_as_read(schema, path, writing, each) is None for each in PERCENT_READINGS):
        return None
    return reason


def _loss_as_read(schema: Schema, path: Path, writing: Output, percent: str | None) -> str | None:
    from kernelbandits.io.sheets.importing import NEWS, Import  # slow to import, and seldom wanted here

    try:
        table = read_table(path, percent=percent, expect=[schema.id, *schema.inputs, schema.reward])
    except ValueError:
        return _FOREIGN
    predicted = [*schema.parameters, *schema.predicted.values()] if writing == "predictions" else []
    if predicted and list(table.names) == spread(predicted, [], schema.vectors)[0]:
        lost = list(table.extras)
    elif schema.reward not in table or (writing == "sheet" and schema.id not in table):
        return _FOREIGN
    else:
        try:
            # Its units may have been told with --unit, before studies remembered that.
            written = {
                name: Scale(table.unit(name)) for name in (*schema.inputs, *schema.rewards.values()) if name in table
            }
            assuming = schema.assuming(written)
            job = Import(assuming, table, ImportOptions())
            job.run(dry_run=True)
            if any(job.counts[effect] for effect in NEWS):
                return "holds results that the study has not been told. Run tell on it first"
            lost = _not_held(schema, job.results.table, job, writing)
        except ValueError:
            return _DISAGREES
    return f"holds what the study does not: {listed(lost)}. Move it" if lost else None


def _not_held(schema: Schema, table: Table, job: "Import", writing: Output) -> list[str]:
    """What would be lost with a table, all of whose results the study has."""
    results = job.results
    trials = schema.bandit.trials
    lost = [f"the column {name!r}" for name in job.noted if not (results.states and name == schema.time)]
    for row, taken in sorted(job.effects.items()):
        if taken.trial is not None:  # a setting that is changed counts only along with a result
            held = trials[taken.trial].state == "told" or not results.changes(row, taken.inputs)
        elif taken.effect == "blank":  # a run that is planned, unless it is an allocation that was never filled in
            held = writing == "allocation" and results.notes.of(row).keys() == {schema.share}
        else:
            held = True
        is_half_filled = taken.effect == "blank" and results.details.is_filled(row) and not results.states
        if not held or is_half_filled or not (results.checks[row] is None or is_check(results.checks[row])):
            lost.append(f"row {table.row_numbers[row]}")
    fuller = [f"the column {header!r}" for header in results.detail_columns] if job.counts["fuller"] else []
    return [*lost, *fuller, *table.extras]
