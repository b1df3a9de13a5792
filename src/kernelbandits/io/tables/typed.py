"""Tables that were typed: into a form, with a row for each trial, or as a command's options."""

from collections.abc import Mapping, Sequence

from .cells import Cell, from_field
from .errors import TableError
from .layout import Layout
from .table import Table, notation_of
from .units import unit_in_name

SOURCE = "The results typed"
_OPTIONS = "The options"


class TypedTable(Table):
    """Its fields are read as those of a text file, and its messages name a row by its trial."""

    def __init__(
        self,
        id_name: str,
        ids: Sequence[int],
        fields: Mapping[str, Sequence[str]],
        decimal: str | None,
        percent: str | None,
    ) -> None:
        if any(len(column) != len(ids) for column in fields.values()):
            raise TableError(f"{SOURCE}: each column needs a field for each trial.")
        names = [id_name, *fields]
        texts = [list(map(str, ids)), *fields.values()]
        columns: list[list[Cell]] = [list(map(from_field, column)) for column in texts]
        layout = Layout(names, columns, list(ids), None, [], list(map(unit_in_name, names)))
        super().__init__(SOURCE, layout, notation_of(SOURCE, decimal, percent), [], [])

    def where(self, row: int | None = None, column: str | None = None) -> str:
        place = self.source if row is None else f"Trial {self.row_numbers[row]}"
        return place if column is None else f"{place}, {column}"


class OptionTable(Table):
    """One row of values from the command line. `options` holds the option and the text for each column's name."""

    def __init__(
        self, options: Mapping[str, tuple[str, str]], decimal: str | None = None, percent: str | None = None
    ) -> None:
        self._options = {name: option for name, (option, _) in options.items()}
        columns: list[list[Cell]] = [[from_field(text)] for _, text in options.values()]
        layout = Layout(list(options), columns, [1], None, [], [None] * len(options))
        super().__init__(_OPTIONS, layout, notation_of(_OPTIONS, decimal, percent), [], [])

    def where(self, row: int | None = None, column: str | None = None) -> str:
        return self.source if column is None else self._options[column]
