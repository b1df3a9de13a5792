"""Results that a table gives only as bounds: as `>60` in the cell, or with `>` in a column beside it."""

from collections.abc import Collection, Iterable

from kernelbandits._censored import side_marked
from kernelbandits.io.tables import MISSING, Table
from kernelbandits.io.tables.cells import bound_in, fold
from kernelbandits.io.tables.units import is_quantity
from kernelbandits.spaces.goal import REWARD
from kernelbandits.study.trials import bound_column

_EXACT = MISSING | {"="}


def is_bound(text: str) -> bool:
    """Whether text is a sign such as `>` before a number, which may have a unit or a % sign."""
    side, limit = bound_in(text)
    return bool(side) and is_quantity(limit)


def limits_in(table: Table, header: str, words: Collection[str]) -> tuple[Table, dict[int, int]]:
    """The table with each bound in a column replaced by its limit, and the side of each by its row.

    The `words` are cells, in lower case, that the user has given another meaning.
    """
    cells = table.cells(header)
    texts = (cell for cell in set(cells) if isinstance(cell, str) and not cell[:1].isdigit())
    bounds = {text: bound_in(text) for text in texts if is_bound(text) and text.lower() not in words}
    if not bounds:
        return table, {}
    found = {row: bounds[cell] for row, cell in enumerate(cells) if isinstance(cell, str) and cell in bounds}
    limits = {row: limit for row, (_, limit) in found.items()}
    return table.with_cells(header, limits), {row: side for row, (side, _) in found.items()}


def signs_header(table: Table, header: str, name: str, inputs: Iterable[str], *, is_alone: bool) -> str | None:
    """That of the column that marks the bounds among some results, as `to_frame` writes it.

    The study calls the results `name`, and the table `header`. They are `is_alone` if the table has no others.
    A column with no sign in it is the lab's own.
    """
    names = [bound_column(header), bound_column(name)]
    if fold(header) == REWARD or (is_alone and REWARD not in table):
        names.append(bound_column(None))
    taken = set(map(fold, inputs))
    for own in (f"trial_{each}" if fold(each) in taken else each for each in names):
        if own in table and any(map(side_marked, set(table.cells(own)))):
            return table.find(own)
    return None


def sides_marked(table: Table, header: str) -> dict[int, int]:
    """By row, those in a column of signs."""
    sides = {}
    for row, cell in enumerate(table.cells(header)):
        if side := side_marked(cell):
            sides[row] = side
        elif cell is not None and str(cell).lower() not in _EXACT:
            raise ValueError(
                f"{table.where(row, header)}: this column marks bounds, so a cell must be >, < or blank, "
                f"got {str(cell)[:80]!r}."
            )
    return sides
