"""Write a table so that a spreadsheet, and the reader, get back the same values."""

import csv
import math
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from kernelbandits._files import replacing

from .cells import Cell, Verbatim, needs_guard
from .errors import MAX_COLUMNS, TableError

_XLSX_ROWS = 1_048_576
_XLSX_CHARACTERS = 32_767
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_NEEDS_QUOTES = re.compile(r'[,;|\t"\r\n]')
# Where the decimal mark is a comma, a spreadsheet takes such a point to group thousands, and opens 0.125 as 125.
_THREE_DECIMALS = re.compile(r"\.\d{3}(?!\d)")
_UNWRITABLE = {".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".parquet", ".json", ".gz"}


def write_table(
    target: str | os.PathLike[str] | TextIO,
    names: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    made_from: Path | None = None,
) -> None:
    """Write XLSX (``.xlsx``), TSV (``.tsv``, ``.tab``) or else CSV; a text stream gets CSV.

    A file is replaced whole or not at all. None and NaN become blank cells. Pass numbers as numbers:
    a string is kept as text, even ``"1.5"``. A bound is written as ``>60.0``. Whoever may not read the file
    ``made_from`` may not read the table.

    Raises:
        TableError: If the file cannot be written, or the table does not fit the format.
    """
    if not isinstance(target, str | os.PathLike):
        _write_text(target, _fit_for_text(_cells(names, rows, "output"), "output"), ",")
        return
    path, suffix = Path(target), Path(target).suffix.lower()
    if suffix in _UNWRITABLE:
        raise TableError(f"{path}: cannot write {suffix} files. Use .csv, .tsv or .xlsx.")
    table = _cells(names, rows, str(path))
    try:
        with replacing(path, made_from) as file:
            _write_file(file, table, suffix, str(path))
    except OSError as error:
        hint = " If it is open in a spreadsheet program, close it." if isinstance(error, PermissionError) else ""
        raise TableError(f"{path}: cannot be written ({error.strerror}).{hint}") from error


def _write_file(path: Path, table: Iterable[list[Cell]], suffix: str, source: str) -> None:
    if suffix == ".xlsx":
        _write_workbook(path, table, source)
        return
    rows = _fit_for_text(table, source)
    # Excel needs a byte-order mark to recognise UTF-8; plain ASCII is left plain for other programs.
    plain = all(cell.isascii() for cells in rows for cell in cells if isinstance(cell, str))
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as stream:
        _write_text(stream, rows, "\t" if suffix in (".tsv", ".tab") else ",")


def _cells(names: Sequence[str], rows: Iterable[Sequence[object]], source: str) -> Iterator[list[Cell]]:
    yield list(names)
    for number, row in enumerate(rows, 2):
        if len(row) != len(names):
            raise TableError(f"{source}, row {number}: {len(row)} cells for {len(names)} columns.")
        yield [_cell(value) for value in row]


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        real = float(value)
        return real if math.isfinite(real) else None if math.isnan(real) else str(real)
    return str(value)


def _fit_for_text(table: Iterable[list[Cell]], source: str) -> list[list[Cell]]:
    """The rows, if a text file can hold them so that they are read back."""
    rows, longest = list(table), csv.field_size_limit() - 1  # room for a guarding apostrophe
    for number, cells in enumerate(rows, 1):
        for name, cell in zip(rows[0], cells, strict=True):
            if isinstance(cell, str) and len(cell) > longest:
                raise TableError(f"{source}, row {number}, column {name!r}: a cell holds {longest:,} characters.")
            if isinstance(cell, str) and (odd := _NOT_TEXT.search(cell)):
                raise TableError(f"{source}, row {number}, column {name!r}: text cannot hold {odd[0]!r}. Use .xlsx.")
    return rows


def _write_text(stream: TextIO, table: Iterable[list[Cell]], delimiter: str) -> None:
    for cells in table:
        stream.write(delimiter.join(map(_field, cells)) + "\n")


def _guarded(text: str) -> bool:
    return needs_guard(f"'{text}" if isinstance(text, Verbatim) else text)


def _field(cell: Cell) -> str:
    """Unlike ``csv.writer``, quotes every possible delimiter, so that no locale's spreadsheet splits a cell."""
    if not isinstance(cell, str):
        return "" if cell is None else _THREE_DECIMALS.sub(r"\g<0>0", repr(cell))
    text = f"'{cell}" if _guarded(cell) else cell
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_workbook(path: Path, table: Iterable[list[Cell]], source: str) -> None:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    rows = list(table)
    if len(rows) > _XLSX_ROWS or len(rows[0]) > MAX_COLUMNS:
        raise TableError(f"{source}: a sheet holds {_XLSX_ROWS:,} rows and {MAX_COLUMNS:,} columns. Use .csv.")
    for number, cells in enumerate(rows, 1):
        if any(isinstance(cell, str) and len(_escape(cell)) > _XLSX_CHARACTERS for cell in cells):
            raise TableError(f"{source}, row {number}: a cell holds {_XLSX_CHARACTERS:,} characters. Use .csv.")
    with path.open("wb") as stream:
        book = Workbook(write_only=True)
        sheet = book.create_sheet("Sheet1")
        sheet.freeze_panes = "A2"
        for index, name in enumerate(rows[0], 1):
            sheet.column_dimensions[get_column_letter(index)].width = min(max(len(str(name)) + 2, 12), 40)
        for cells in rows:
            sheet.append([_sheet_cell(sheet, cell) for cell in cells])
        book.save(stream)


def _escape(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _sheet_cell(sheet: Any, value: Cell) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, _escape(value))
        cell.data_type = "s"
        if _guarded(value):
            cell.quotePrefix = True
    else:
        cell = WriteOnlyCell(sheet, repr(value))  # given a number, openpyxl would write only 16 digits
        cell.data_type = "n"
    return cell
