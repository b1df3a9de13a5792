"""XLSX workbooks, through openpyxl, which shows a cell's format and formula as well as its value."""

import io
import re
import shutil
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.parsers import expat

from .cells import Cell, ErrorValue, Row, Uncalculated, Verbatim
from .errors import check_size
from .grid import Grid, Merge, cell_from

_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF]|D[89A-F][0-9A-F]{2})_")
_NEVER_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_ATTACHMENTS = {"comment": "comments", "xl/drawings/drawing": "charts or pictures"}
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/")
_TRANSITIONAL = rb"http://schemas.openxmlformats.org/\1/2006/"
_HEAD_BYTES = 2**20  # of a part, which hold its namespaces, or all of a list of relationships


class XlsxBook:
    """See `workbook.Book`."""

    def __init__(self, data: bytes, source: str) -> None:
        self._data = _as_transitional(data)
        self._source = source
        self._book = self._load(data_only=False)
        self._has_formulas = False
        self.visible = {sheet.title: sheet.sheet_state == "visible" for sheet in self._book.worksheets}

    def _load(self, *, data_only: bool) -> Any:
        from openpyxl import load_workbook

        return load_workbook(io.BytesIO(self._data), read_only=True, keep_links=False, data_only=data_only)

    def preview(self, title: str) -> Iterator[Row]:
        from openpyxl.cell.read_only import EMPTY_CELL

        for number, stored in self._stored(self._book[title]):
            cells = [None if cell is EMPTY_CELL else _convert(cell) for cell in stored]
            if cells.count(None) < len(cells):
                yield number, cells

    def grid(self, title: str) -> Grid:
        return Grid(self._rows(title), *self._merged_and_hidden(title))

    def _rows(self, title: str) -> list[Row]:
        rows = list(self.preview(title))
        formulas = {number: cells for number, cells in rows if Uncalculated in map(type, cells)}
        if not formulas:
            return rows
        self._has_formulas = True
        for index, values in self._saved_values(title, formulas).items():
            for number, value in values.items():
                formulas[number][index] = value
        return [row for row in rows if any(cell is not None for cell in row[1])]

    def extras(self) -> list[str]:
        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            members = " ".join(archive.namelist()).lower()
        attached = [what for part, what in _ATTACHMENTS.items() if part in members]
        return attached + (["formulas"] if self._has_formulas else [])

    def _merged_and_hidden(self, title: str) -> tuple[list[Merge], list[range]]:
        """openpyxl drops both when it streams a sheet. By now it has refused any XML that declares entities."""
        from openpyxl.utils import range_boundaries

        merges: list[Merge] = []
        hidden: list[range] = []
        number = 0

        def visit(tag: str, attributes: dict[str, str]) -> None:
            nonlocal number
            if tag.endswith("/main row"):
                number = int(float(attributes.get("r", number + 1)))
                if attributes.get("hidden") in ("1", "true") or attributes.get("ht") == "0":
                    hidden.append(range(number, number + 1))
            elif tag.endswith("/main mergeCell"):
                left, top, right, bottom = range_boundaries(attributes["ref"])
                merges.append(Merge(range(top, bottom + 1), range(left - 1, right)))

        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = visit
        with self._book[title]._get_source() as stream:
            parser.ParseFile(stream)
        return merges, hidden

    def _saved_values(self, title: str, formulas: dict[int, list[Cell]]) -> dict[int, dict[int, Cell]]:
        """The values of formulas, by column and row. openpyxl gives either, so the sheet is read again."""
        columns: dict[int, dict[int, Cell]] = {}
        for number, stored in self._stored(self._load(data_only=True)[title]):
            for index, cell in enumerate(formulas.get(number, ())):
                # A formula whose value is empty text has no value either, but has the type "str".
                saved = stored[index]
                if isinstance(cell, Uncalculated) and (saved.value is not None or saved.data_type == "str"):
                    columns.setdefault(index, {})[number] = _convert(saved)
        if not self._awaits_calculation():
            return columns
        return {index: values for index, values in columns.items() if set(values.values()) != {0}}

    def _awaits_calculation(self) -> bool:
        """A program that cannot calculate, such as pandas, saves 0 for each formula and asks Excel to do it."""
        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            books = (name for name in archive.namelist() if name.endswith("workbook.xml"))
            return any(_NEVER_CALCULATED.search(archive.read(name)) for name in books)

    def _stored(self, sheet: Any) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # the declared size is often wrong, in either direction
        count = width = 0
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if cells:
                count, width = count + 1, max(width, len(cells))
                check_size(self._source, count, width)
                yield number, cells
            elif number % 1024 == 0:
                check_size(self._source, number, 1)


def _as_transitional(data: bytes) -> bytes:
    """Strict Open XML has other namespaces than the usual kind, which is the only one that openpyxl reads."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "_rels/.rels" not in archive.namelist() or not _STRICT.search(archive.read("_rels/.rels")):
            return data
        converted = io.BytesIO()
        with zipfile.ZipFile(converted, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for name in archive.namelist():
                with archive.open(name) as old, copy.open(name, "w", force_zip64=True) as new:
                    new.write(_STRICT.sub(_TRANSITIONAL, old.read(_HEAD_BYTES)))
                    shutil.copyfileobj(old, new)
    return converted.getvalue()


def _convert(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "f":
        return Uncalculated(getattr(value, "text", value) or "=")
    if cell.data_type == "e" and value:
        return ErrorValue(value)
    if isinstance(value, str):
        value = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
        if cell.has_style and cell.style_array.quotePrefix:
            return Verbatim(value) or None
    return cell_from(value, cell.number_format if cell.has_style else "")
