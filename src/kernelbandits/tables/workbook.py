"""From an XLSX workbook to the rows of one sheet."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from .cells import Cell, Row, Uncalculated, Verbatim, fold, trim
from .errors import MAX_UNPACKED_BYTES, TableError, check_size
from .layout import SEARCH_ROWS, count_matches

_MAX_RATIO = 100  # real workbooks unpack to 5 to 30 times their size
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def read_sheet(data: bytes, source: str, sheet: str | int | None, expect: Sequence[str]) -> tuple[list[Row], str]:
    """The rows that are not empty, and the name of their sheet."""
    try:
        _check_archive(data, source)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which are not read
            title, rows = _read(data, source, sheet, expect)
    except (TableError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
        raise TableError(f"{source}: the workbook is damaged ({error}). Save it again as .xlsx or .csv.") from error
    return rows, title


def _check_archive(data: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = set(archive.namelist())
        unpacked = sum(member.file_size for member in archive.infolist())
    if "[Content_Types].xml" not in names or "xl/workbook.bin" in names or "word/document.xml" in names:
        what = "an OpenDocument file (.ods)" if "content.xml" in names else "an archive, but no XLSX workbook"
        raise TableError(f"{source}: this is {what}. Save the table as .xlsx or .csv.")
    limit = min(MAX_UNPACKED_BYTES, max(32 * 2**20, _MAX_RATIO * len(data)))
    if unpacked > limit:
        raise TableError(
            f"{source}: unpacks to {unpacked >> 20:,} MiB, past the limit of {limit >> 20:,} MiB "
            "for a workbook of its size. Save the sheet as .csv."
        )


def _read(data: bytes, source: str, sheet: str | int | None, expect: Sequence[str]) -> tuple[str, list[Row]]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    chosen = _guess(book.worksheets, source, expect) if sheet is None else _named(book.worksheets, source, sheet)
    rows = list(_rows(chosen, source))
    # openpyxl gives either formulas or their saved values, so a sheet with formulas is read twice.
    formulas = {number: cells for number, cells in rows if Uncalculated in map(type, cells)}
    if formulas:
        values = load_workbook(io.BytesIO(data), read_only=True, keep_links=False, data_only=True)
        for number, saved in _stored(values[chosen.title], source):
            for index, cell in enumerate(formulas.get(number, ())):
                # A formula whose value is empty text has no value either, but has the type "str".
                if isinstance(cell, Uncalculated) and (
                    saved[index].value is not None or saved[index].data_type == "str"
                ):
                    formulas[number][index] = _convert(saved[index])
        rows = [row for row in rows if any(cell is not None for cell in row[1])]
    return chosen.title, rows


def _named(sheets: list[Any], source: str, wanted: str | int) -> Any:
    for sheet in sheets:
        if isinstance(wanted, str) and fold(sheet.title) == fold(wanted):
            return sheet
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    raise TableError(f"{source}: there is no sheet {wanted!r}. Give --sheet one of: {_titles(sheets)}.")


def _guess(sheets: list[Any], source: str, expect: Sequence[str]) -> Any:
    """The only visible sheet with a table, or the only one with the most expected columns."""
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(visible) == 1:
        return visible[0]
    scores = []
    for sheet in visible:
        head = [cells for _, cells in islice(_rows(sheet, source), SEARCH_ROWS)]
        matches = max((count_matches(cells, expect) for cells in head), default=0)
        tabular = sum(len(cells) - cells.count(None) > 1 for cells in head) > 1
        scores.append((matches, tabular, bool(head)))
    best = [sheet for sheet, score in zip(visible, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and any(max(scores)):
        raise TableError(f"{source}: several sheets could be meant. Choose one with --sheet: {_titles(best)}.")
    return best[0]


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _stored(sheet: Any, source: str) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # the declared size is often wrong, in either direction
    count = width = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if cells:
            count, width = count + 1, max(width, len(cells))
            check_size(source, count, width)
            yield number, cells
        elif number % 1024 == 0:
            check_size(source, number, 1)


def _rows(sheet: Any, source: str) -> Iterator[Row]:
    from openpyxl.cell.read_only import EMPTY_CELL

    for number, stored in _stored(sheet, source):
        cells = [None if cell is EMPTY_CELL else _convert(cell) for cell in stored]
        if cells.count(None) < len(cells):
            yield number, cells


def _convert(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "f":
        return Uncalculated(getattr(value, "text", value) or "=")
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
        return (Verbatim(text) if cell.has_style and cell.style_array.quotePrefix else trim(text)) or None
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value)
