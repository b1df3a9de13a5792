"""Decide, from the other cells of a table, whether ``1,234`` has a decimal mark or a thousands separator."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from .cells import Cell, Verbatim, bound_in
from .numerals import parse
from .units import split_unit


class Marks:
    """What a table's unambiguous cells prove, gathered when first needed."""

    def __init__(self, columns: list[list[Cell]], *, semicolons: bool) -> None:
        self._columns = columns
        self._semicolons = semicolons
        self._evidence: dict[int | None, _Evidence] = {}
        self._is_plain: dict[tuple[str, int], bool] = {}

    def decimal_for(self, separator: str, column: int) -> str | None:
        """The decimal mark for an ambiguous cell with this separator; None if it stays in doubt."""
        own = self._of(column)
        if own.decimal == {separator}:
            return separator
        whole = self._of(None)
        if not whole.decimal:
            return "." if separator == "." and not self._semicolons else None
        return _settle(separator, own) or _settle(separator, whole)

    def is_never_in_doubt(self, separator: str, column: int) -> bool:
        """Whether in all of a column this separator can only be a decimal mark."""
        if (separator, column) not in self._is_plain:
            other = "," if separator == "." else "."
            cells = (bound_in(cell)[1] for cell in set(self._columns[column]) if isinstance(cell, str))
            numerals = ((split_unit(cell) or (cell,))[0] for cell in cells if separator in cell)
            self._is_plain[separator, column] = not any(parse(numeral, other) for numeral in numerals)
        return self._is_plain[separator, column]

    def _of(self, column: int | None) -> "_Evidence":
        if column not in self._evidence:
            self._evidence[column] = _gather(chain(*self._columns) if column is None else self._columns[column])
        return self._evidence[column]


class _Evidence(NamedTuple):
    """The marks that unambiguous cells use for decimals, and for thousands."""

    decimal: set[str]
    thousands: set[str]


def _gather(cells: Iterable[object]) -> _Evidence:
    """Collect what these cells prove about the two marks."""
    evidence = _Evidence(set(), set())
    for cell in cells:
        if not isinstance(cell, str) or isinstance(cell, Verbatim):
            continue
        if "," not in cell and cell.count(".") <= ("." in evidence.decimal):
            continue  # nothing new to learn, as from most cells
        for mark, other in (".,", ",."):
            news = (mark in cell and mark not in evidence.decimal) or (
                other in cell and other not in evidence.thousands
            )
            if news and parse(cell, mark) and not parse(cell, other):
                evidence.decimal.add(mark)
                if other in cell:
                    evidence.thousands.add(other)
    return evidence


def _settle(separator: str, evidence: _Evidence) -> str | None:
    """The decimal mark with which to read a cell like ``1,234``, or None if the evidence leaves doubt.

    A wrong guess of thousands is off by a factor of 1000, so it takes a cell such as ``1,234.5`` as proof.
    """
    if evidence.decimal == {separator}:
        return separator
    if len(evidence.decimal) == 1 and separator in evidence.thousands:
        return next(iter(evidence.decimal))
    return None
