"""XLS workbooks, through xlrd."""

import io
import struct
from collections.abc import Iterator
from typing import Any

from .cells import Cell, ErrorValue, Row, Uncalculated, Verbatim
from .errors import check_size
from .grid import Grid, Merge, cell_from, whole_if_exact

# Spreadsheet programs write this stream, and the libraries that save formulas without calculating them do not.
_SUMMARY_STREAM = "\x05SummaryInformation".encode("utf-16-le")
_FORMULA_RECORD, _END_RECORD = 0x0006, 0x000A


class XlsBook:
    """See `workbook.Book`."""

    def __init__(self, data: bytes, source: str) -> None:
        import xlrd

        self._book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
        )
        self._source = source
        self._was_calculated = _SUMMARY_STREAM in data
        # The public `Sheet.visibility` would load every sheet.
        states = zip(self._book.sheet_names(), self._book._sheet_visibility, strict=True)
        self.visible = {title: state == 0 for title, state in states}

    def preview(self, title: str) -> Iterator[Row]:
        sheet = self._book.sheet_by_name(title)
        try:
            check_size(self._source, sheet.nrows, sheet.ncols)
            for index in range(sheet.nrows):
                cells = list(map(self._convert, sheet.row(index)))
                if cells.count(None) < len(cells):
                    yield index + 1, cells
        finally:
            self._book.unload_sheet(title)

    def grid(self, title: str) -> Grid:
        sheet = self._book.sheet_by_name(title)
        rows = dict(self.preview(title))
        for row, column in [] if self._was_calculated else self._uncalculated(sheet):
            rows.setdefault(row + 1, [None] * sheet.row_len(row))[column] = Uncalculated()
        return Grid(
            sorted(rows.items()),
            [Merge(range(top + 1, end + 1), range(left, right)) for top, end, left, right in sheet.merged_cells],
            [range(row + 1, row + 2) for row, info in sheet.rowinfo_map.items() if info.hidden],
        )

    def extras(self) -> list[str]:
        return []

    def _uncalculated(self, sheet: Any) -> list[tuple[int, int]]:
        """The formulas of the columns in which every formula has a placeholder, 0 or empty text, for its value."""
        formulas = list(self._formulas(sheet))
        calculated = {column for row, column in formulas if sheet.cell_value(row, column)}
        return [(row, column) for row, column in formulas if column not in calculated]

    def _formulas(self, sheet: Any) -> Iterator[tuple[int, int]]:
        """The row and the column of each formula. xlrd gives only their values, so this walks the sheet's records."""
        kind, position = None, self._book._sh_abs_posn[sheet.number]
        while kind != _END_RECORD:
            kind, length = struct.unpack_from("<HH", self._book.mem, position)
            if kind == _FORMULA_RECORD:
                yield struct.unpack_from("<HH", self._book.mem, position + 4)
            position += 4 + length

    def _convert(self, cell: Any) -> Cell:
        import xlrd

        if cell.ctype in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
            return None
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return ErrorValue(xlrd.error_text_from_code.get(cell.value, "#VALUE!"))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        style = self._book.xf_list[cell.xf_index]
        number_format = self._book.format_map[style.format_key].format_str or ""
        if cell.ctype == xlrd.XL_CELL_DATE:
            return self._date(cell.value, number_format)
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return cell_from(whole_if_exact(cell.value), number_format)
        return (Verbatim(cell.value) or None) if style.lotus_123_prefix else cell_from(cell.value, number_format)

    def _date(self, serial: float, number_format: str) -> Cell:
        """Converted by openpyxl, so that a date, a time or a duration is the same text as in XLSX."""
        from openpyxl.styles.numbers import is_timedelta_format
        from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

        epoch = MAC_EPOCH if self._book.datemode else WINDOWS_EPOCH
        try:
            return cell_from(from_excel(serial, epoch, timedelta=is_timedelta_format(number_format)))
        except (OverflowError, ValueError):
            return ErrorValue("#VALUE!")
