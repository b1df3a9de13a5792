"""Where the decimal mark is a comma, a spreadsheet may take the point in a CSV file to group thousands."""

from decimal import Decimal

from kernelbandits.io.sheets.fields import AnyField, Field
from kernelbandits.io.tables.numerals import parse
from kernelbandits.spaces import Value

GROUP = 3  # digits; a point that has fewer after it is never taken so


def refuse_dropped_point(field: AnyField | None, row: int, asked: Value) -> None:
    """For a cell that is not what was asked, such as 125 for 0.125."""
    if not isinstance(field, Field) or not isinstance(asked, float):
        return
    exact = Decimal(repr(asked))
    decimals = -int(exact.as_tuple().exponent)
    cell = field.cells[row]
    numbers = filter(None, (parse(str(cell), mark) for mark in ".,"))
    if decimals >= GROUP and any(number.is_rounding_of(float(exact.scaleb(decimals))) for number in numbers):
        raise ValueError(
            f"{field.header} is {cell} where {asked!r} was asked, so a spreadsheet seems to have dropped the decimal "
            "point. Fill in the sheet as an Excel workbook in place of CSV"
        )
