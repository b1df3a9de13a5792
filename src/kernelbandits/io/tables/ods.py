"""OpenDocument spreadsheets, read as a stream of XML.

A file may say that a row or a cell repeats a million times. Sheets are therefore kept as runs of equal cells, and the
size limits are checked before a run is expanded.
"""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element

from .cells import ERROR_VALUES, Cell, ErrorValue, Percentage, Row, Uncalculated
from .errors import MAX_COLUMNS, check_size
from .grid import TEXT_FORMAT, Grid, Merge, cell_from, whole_if_exact

_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")
_MOST_SPACES = 255  # in one run, which a few bytes could otherwise make gigabytes long


class _Rows(NamedTuple):
    """Equal rows: their numbers, and each run of equal cells that are not blank, with its columns."""

    numbers: range
    runs: list[tuple[range, Cell]]


@dataclass
class _Sheet:
    """`column_styles` holds the style of each column's cells that name none."""

    length: int = 0
    rows: list[_Rows] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    hidden: list[range] = field(default_factory=list)
    column_styles: list[str | None] = field(default_factory=list)


class OdsBook:
    """See `workbook.Book`."""

    def __init__(self, data: bytes, source: str) -> None:
        self._source = source
        self._sheets: dict[str, _Sheet] = {}
        self._text_styles: set[str | None] = set()
        self._hidden_styles: set[str | None] = set()
        self.visible: dict[str, bool] = {}
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in ["styles.xml", "content.xml"] if "styles.xml" in archive.namelist() else ["content.xml"]:
                with archive.open(name) as stream:
                    self._parse(stream)

    def preview(self, title: str) -> Iterator[Row]:
        count = width = 0
        for numbers, runs in self._sheets[title].rows:
            count, width = count + len(numbers), max(width, runs[-1][0].stop)
            check_size(self._source, count, width)
            cells: list[Cell] = [None] * runs[-1][0].stop
            for columns, cell in runs:
                cells[columns.start : columns.stop] = [cell] * len(columns)
            for number in numbers:
                yield number, cells.copy()

    def grid(self, title: str) -> Grid:
        return Grid(list(self.preview(title)), self._sheets[title].merges, self._sheets[title].hidden)

    def extras(self) -> list[str]:
        return []

    def _parse(self, stream: IO[bytes]) -> None:
        from defusedxml.ElementTree import iterparse

        parents: list[Element] = []
        sheet, open_tables = _Sheet(), 0  # a cell may hold a table of its own, which is no part of the sheet
        for event, element in iterparse(stream, ("start", "end")):
            if event == "start":
                parents.append(element)
                open_tables += element.tag == _TABLE + "table"
                continue
            parents.pop()
            if element.tag == _TABLE + "table":
                open_tables -= 1
                if parents[-1].tag == _OFFICE + "spreadsheet":
                    title = element.get(_TABLE + "name", f"Sheet{len(self._sheets) + 1}")
                    self._sheets[title] = sheet
                    self.visible[title] = element.get(_TABLE + "style-name") not in self._hidden_styles
                sheet = sheet if open_tables else _Sheet()
            elif element.tag == _TABLE + "table-row" and open_tables == 1:
                self._add_row(sheet, element)
                parents[-1].remove(element)
            elif element.tag == _TABLE + "table-column" and open_tables == 1:
                count = min(_count(element, "number-columns-repeated"), MAX_COLUMNS - len(sheet.column_styles))
                sheet.column_styles += [element.get(_TABLE + "default-cell-style-name")] * count
            elif element.tag in (_NUMBER + "text-style", _STYLE + "style"):
                self._add_style(element)

    def _add_style(self, style: Element) -> None:
        name = style.get(_STYLE + "name", "")
        inherited = style.get(_STYLE + "data-style-name") or style.get(_STYLE + "parent-style-name")
        if style.tag == _NUMBER + "text-style" or inherited in self._text_styles:
            self._text_styles.add(name)
        if any(properties.get(_TABLE + "display") == "false" for properties in style):
            self._hidden_styles.add(name)

    def _add_row(self, sheet: _Sheet, row: Element) -> None:
        numbers = range(sheet.length + 1, sheet.length + 1 + _count(row, "number-rows-repeated"))
        sheet.length += len(numbers)
        runs: list[tuple[range, Cell]] = []
        columns = range(0)
        for element in row:
            columns = range(columns.stop, columns.stop + _count(element, "number-columns-repeated"))
            style = element.get(_TABLE + "style-name") or row.get(_TABLE + "default-cell-style-name")
            if style is None and columns.start < len(sheet.column_styles):
                style = sheet.column_styles[columns.start]
            if (cell := _convert(element, style in self._text_styles)) is not None:
                runs.append((columns, cell))
                height, width = _count(element, "number-rows-spanned"), _count(element, "number-columns-spanned")
                if height * width > 1:
                    top, left = numbers.start, columns.start
                    sheet.merges.append(Merge(range(top, top + height), range(left, left + width)))
        if runs:
            sheet.rows.append(_Rows(numbers, runs))
            if row.get(_TABLE + "visibility", "visible") != "visible":
                sheet.hidden.append(numbers)


def _count(element: Element, attribute: str) -> int:
    return max(1, int(element.get(_TABLE + attribute, 1)))


def _convert(element: Element, has_text_format: bool) -> Cell:
    kind, formula = element.get(_OFFICE + "value-type"), element.get(_TABLE + "formula")
    paragraphs = element.findall(_TEXT + "p")  # those of a comment lie deeper
    shown = "\n".join(map(_text_of, paragraphs))
    # Only LibreOffice marks an error as such. Other programs store the value 0, and show the error's name.
    if element.get(_CALC_TYPE) == "error" or (formula and (shown in ERROR_VALUES or shown.startswith("Err:"))):
        return ErrorValue(shown or "#VALUE!")
    if formula and kind is None and not paragraphs:
        return Uncalculated(formula.removeprefix("of:"))
    if kind == "float" and shown in ("TRUE", "FALSE"):  # as LibreOffice converts them from Excel's files
        return shown == "TRUE"
    if kind in ("float", "currency", "percentage"):
        if (value := element.get(_OFFICE + "value")) is None:
            return Uncalculated(formula.removeprefix("of:")) if formula else cell_from(shown)
        return Percentage(value) if kind == "percentage" else whole_if_exact(float(value))
    if kind == "boolean":
        return element.attrib[_OFFICE + "boolean-value"].lower() in ("true", "1")
    if kind == "date":
        return cell_from(datetime.datetime.fromisoformat(element.attrib[_OFFICE + "date-value"]))
    if kind == "time":
        return cell_from(_time_from(element.attrib[_OFFICE + "time-value"]))
    return cell_from(element.get(_OFFICE + "string-value") or shown, TEXT_FORMAT if has_text_format else "")


def _text_of(element: Element) -> str:
    if element.tag == _TEXT + "s":
        return " " * min(int(element.get(_TEXT + "c", 1)), _MOST_SPACES)
    own = {_TEXT + "tab": "\t", _TEXT + "line-break": "\n"}.get(element.tag, element.text or "")
    return own + "".join(_text_of(child) + (child.tail or "") for child in element)


def _time_from(text: str) -> datetime.time | datetime.timedelta:
    """An ISO 8601 duration, as a time of day if it can be one."""
    if (match := _DURATION.fullmatch(text)) is None:
        raise ValueError(f"{text!r} is not a time")
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
    span = datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds) * (-1 if match[1] else 1)
    return span if span.days else (datetime.datetime.min + span).time()
