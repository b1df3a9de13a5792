"""How a study's columns are written: 85% may stand for 85 or for 0.85, and 2 h is not 2 min.

A study remembers a `Scale` for each column, from `new` and from the first table or option that shows it.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from kernelbandits.io.tables import Table
from kernelbandits.io.tables.units import IN_PERCENT, PERCENT, Unit, split_unit, unit_in_name
from kernelbandits.study.transaction import Transaction

TOPIC = "scales"  # of the study's memos, and of its labels for what `new` saw
MOST_A_FRACTION = 1.5  # measured shares pass 100% a little


class Scale(NamedTuple):
    """What is known of how one column is written. A part that no table or option has shown yet is None.

    Attributes:
        percent: Whether the study holds ``85%`` as the "fraction" 0.85 or as the "number" 85.
        plain: Whether it holds ``85`` as the "literal" 85, or as 0.85 because a % sign is "implied".
    """

    unit: Unit | None = None
    percent: Literal["fraction", "number"] | None = None
    plain: Literal["literal", "implied"] | None = None

    @property
    def reading(self) -> str | None:
        """The value of --percent that this amounts to, once numbers may come both with and without the sign."""
        if self.plain == "implied":
            return "implied"
        return self.percent if self.plain or self.percent == "number" else None

    @property
    def unit_or_percent(self) -> Unit | None:
        return self.unit or (self.percent and (PERCENT if self.percent == "fraction" else IN_PERCENT))

    def updated(self, later: "Scale") -> "Scale":
        return Scale(self.unit or later.unit, later.percent or self.percent, later.plain or self.plain)

    def record(self, name: str) -> dict[str, Any]:
        """As JSON."""
        return {"column": name, "unit": self.unit and list(self.unit), "percent": self.percent, "plain": self.plain}


def scale_of(name: str, labels: Mapping[str, Any], memos: Iterable[Mapping[str, Any]]) -> Scale:
    """What a study remembers of a column."""
    for record in reversed([*labels.get(TOPIC, ()), *memos]):
        if record["column"] == name:
            return Scale(record["unit"] and Unit(*record["unit"]), record["percent"], record["plain"])
    around = labels.get("units", {}).get(name)
    unit = Unit(*around) if around else unit_in_name(name)
    return Scale(percent="fraction") if unit == PERCENT else Scale(unit)


def remembered(transaction: Transaction, name: str) -> Scale:
    return scale_of(name, transaction.setup.labels, transaction.memos(TOPIC))


def remember(transaction: Transaction, name: str, shown: Scale) -> None:
    """Store what a table or an option shows of a column, if it is new."""
    known = remembered(transaction, name)
    if known.unit and shown.unit and known.unit.name != shown.unit.name:  # another process has just stored it
        raise ValueError(f"{name} is given in {shown.unit}, and the study counts in {known.unit}. Convert it.")
    if known.updated(shown) != known:
        transaction.remember(TOPIC, known.updated(shown).record(name))


def unit_shown(table: Table, header: str) -> Unit | None:
    """In a column's cells, its name or a row of units."""
    return table.unit(header) or table.stated_unit(header)


def known_unit(table: Table, header: str, own: Unit | None) -> bool:
    """Whether a column's numbers are bare or in the study's `own` unit. One in another unit is refused."""
    written, stated = table.unit(header), unit_shown(table, header)
    if own and stated and stated.name != own.name:
        place = table.where(rows_with_unit(table, header)[0] if written else None, header)
        raise ValueError(f"{place}: this is in {stated}, and the study counts in {own}. Convert it to {own}.")
    return written is None or own is not None


def rows_with_unit(table: Table, header: str) -> list[int]:
    cells = table.cells(header)
    quantities = {cell for cell in set(cells) if isinstance(cell, str) and split_unit(cell)}
    return [row for row, cell in enumerate(cells) if cell in quantities]


def scale_shown(table: Table, header: str, rows: Iterable[int], reading: str | None) -> Scale:
    """How these rows of a column of results are written, if they are read as --percent `reading` says."""
    if reading == "implied":
        return Scale(unit_shown(table, header), "fraction", "implied")
    signs = {table.is_percentage(row, header) for row in rows}
    return Scale(
        unit_shown(table, header),
        None if True not in signs else "number" if reading == "number" else "fraction",
        "literal" if False in signs else None,
    )
