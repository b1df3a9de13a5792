"""The one way in for users' tables."""

import os
from collections.abc import Iterable
from pathlib import Path

from kernelbandits._wording import named

from .decoding import decode, gunzipped
from .delimited import split
from .errors import MAX_BYTES, TableError
from .grid import Grid
from .json_lines import is_json, read_lines
from .layout import arrange
from .parquet import is_parquet, read_parquet
from .table import Table, notation_of
from .workbook import is_workbook, read_sheet


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    percent: str | None = None,
    expect: Iterable[str] = (),
    need_header: bool = True,
    data: bytes | None = None,
) -> Table:
    """Read a CSV, TSV, XLSX, XLS, ODS, JSON lines or Parquet file. Its contents decide the format, not its name.

    Args:
        path: The file.
        sheet: A sheet's name, or its position from 1.
        decimal: ``"point"`` or ``"comma"`` (or the mark itself), where cells such as ``1,234`` are ambiguous.
        encoding: The encoding of a text file, where it is not Unicode or Windows-1252.
        percent: ``"number"`` reads ``85%`` as 85. Any of `PERCENT_READINGS` lets it stand among plain numbers.
            ``"yield=number, purity=fraction"`` says so for those columns alone.
        expect: Column names that help to find the sheet and the header. They need not all be there.
        need_header: False accepts a table that starts with data, and names its columns ``column 1`` and so on.
        data: The file's contents, if they are at hand. `path` then only names it in messages.

    Raises:
        TableError: If the file is unreadable, ambiguous or too large.
    """
    source = os.fspath(path)
    notation = notation_of(source, decimal, percent)
    names = [expect] if isinstance(expect, str) else list(expect)
    data = gunzipped(_read_bytes(Path(path), source) if data is None else data, source)
    notes: list[str] = []
    extras: list[str] = []
    delimiter = None
    if is_workbook(data):
        title, grid, extras = read_sheet(data, source, sheet, names)
        source = f"{source}, sheet {title!r}"
    elif sheet is not None:
        raise TableError(f"{source}: this is not a workbook, so it has no sheets. Leave out {named('sheet')}.")
    elif is_parquet(data):
        return Table(source, read_parquet(data, source, notes), notation, notes, extras)
    elif is_json(text := decode(data, source, encoding, notes)):
        return Table(source, read_lines(text, source, notes), notation, notes, extras)
    else:
        rows, delimiter = split(text, source)
        grid = Grid(rows)
    layout = arrange(grid, source, names, notes, need_header=need_header, delimited=delimiter is not None)
    return Table(source, layout, notation._replace(semicolons=delimiter == ";"), notes, extras)


def _read_bytes(path: Path, source: str) -> bytes:
    try:
        if path.stat().st_size <= MAX_BYTES:
            with path.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)  # a pipe has no size to check beforehand
            if len(data) <= MAX_BYTES:
                return data
    except OSError as error:
        raise TableError(f"{source}: cannot be read ({error.strerror}).") from error
    raise TableError(f"{source}: larger than the limit of {MAX_BYTES >> 20} MiB.")
