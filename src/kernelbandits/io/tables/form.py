"""The fields of a form as a table, so that they are read as a sheet's cells are."""

from collections.abc import Mapping, Sequence

from .cells import Cell
from .layout import Layout
from .table import Table, notation_of
from .units import unit_in_name


class FormTable(Table):
    """Its messages name a cell by its column and, if there are several rows, by the row's entry in `labels`."""

    def __init__(
        self,
        source: str,
        columns: Mapping[str, Sequence[Cell]],
        labels: Sequence[str] = ("",),
        decimal: str | None = None,
        percent: str | None = None,
    ) -> None:
        self._labels = labels
        names, numbers = list(columns), list(range(1, len(labels) + 1))
        layout = Layout(names, list(map(list, columns.values())), numbers, None, [], list(map(unit_in_name, names)))
        super().__init__(source, layout, notation_of(source, decimal, percent), [], [])

    def where(self, row: int | None = None, column: str | None = None) -> str:
        label = "" if row is None else self._labels[row]
        return ", ".join(filter(None, [label, column])) or self.source
