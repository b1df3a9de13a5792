"""XLS and OpenDocument workbooks, through calamine. It shows values only, and gives an error cell as a blank."""

import io
from collections.abc import Iterator
from typing import Any

from .cells import Cell, PerhapsPercentage, Row, from_sheet
from .errors import check_size


class CalamineBook:
    """See `workbook.Book`. With `has_percentages`, some cells may be shown as such, and there is no telling which."""

    def __init__(self, data: bytes, source: str, *, has_percentages: bool) -> None:
        from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

        self._book = load_workbook(io.BytesIO(data))
        self._source = source
        self._has_percentages = has_percentages
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.visible = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}

    def preview(self, title: str) -> Iterator[Row]:
        sheet = self._book.get_sheet_by_name(title)
        if sheet.end is None:
            return
        check_size(self._source, sheet.end[0] + 1, sheet.end[1] + 1)
        for number, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
            cells = list(map(self._convert, values))
            if cells.count(None) < len(cells):
                yield number, cells

    def rows(self, title: str) -> list[Row]:
        return list(self.preview(title))

    def extras(self) -> list[str]:
        return []

    def _convert(self, value: Any) -> Cell:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)
        if isinstance(value, float) and self._has_percentages and abs(value) < 1:
            return PerhapsPercentage(value)
        return from_sheet(value)
