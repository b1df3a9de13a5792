"""Merged cells. A file stores their value once, at the top left, and a reader sees it in each of them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from .cells import Cell, Row, filled_cells, fold, is_measurement
from .errors import MAX_CELLS, MAX_COLUMNS, TableError
from .grid import Merge
from .trimming import stands_for_unit

Merged = dict[Merge, Cell]
Copies = dict[int, bool]
"""The rows in which a column only repeats a merged cell, and for each whether that cell starts in a row above."""


def merged_values(rows: list[Row], merges: Sequence[Merge], source: str) -> Merged:
    """The value of each merged cell that is not blank. What lies hidden under a merged cell is removed from `rows`."""
    numbers = [number for number, _ in rows] if merges else []
    merged: Merged = {}
    area = 0
    for merge in merges:
        first, end = bisect_left(numbers, merge.rows.start), bisect_left(numbers, merge.rows.stop)
        area += (end - first) * len(merge.columns)
        if area > MAX_CELLS or merge.columns.stop > MAX_COLUMNS:
            raise TableError(f"{source}: its merged cells pass the limit on a table's size. Unmerge them.")
        for number, cells in rows[first:end]:
            for index in range(merge.columns.start, min(merge.columns.stop, len(cells))):
                if (number, index) != (merge.rows.start, merge.columns.start):
                    cells[index] = None
                elif cells[index] is not None:
                    merged[merge] = cells[index]
    return merged


def header_tiers(rows: list[Row], start: int, merged: Merged, expect: Sequence[str]) -> range:
    """The places in `rows` of all the tiers of a header, of which one is at `start`.

    A tier above has a name that is merged down into the header, or an expected name merged across columns. A tier
    below holds only units, and the parts of names that are merged across columns.
    """
    number, expected = rows[start][0], set(map(fold, expect))
    tops = [
        merge.rows.start
        for merge, value in merged.items()
        if number in merge.rows
        or (merge.rows.stop == number and len(merge.columns) > 1 and fold(str(value)) in expected)
    ]
    first = bisect_left(rows, min(tops, default=number), key=itemgetter(0))
    end = start + 1
    while end < len(rows) and _is_lower_tier(rows[end], rows[end - 1][0], merged):
        end += 1
    return range(first, end)


def _is_lower_tier(row: Row, above: int, merged: Merged) -> bool:
    number, cells = row
    reaching = [merge for merge in merged if above in merge.rows]
    groups = [
        merge.columns for merge in reaching if len(filled_cells(cells[merge.columns.start : merge.columns.stop])) > 1
    ]
    others = [
        cell for index, cell in enumerate(cells) if cell is not None and not any(index in group for group in groups)
    ]
    is_joined = bool(groups) or any(number in merge.rows for merge in reaching)
    return is_joined and all(stands_for_unit(str(cell)) for cell in others)


def joined_header(tiers: list[Row], merged: Merged, expect: Sequence[str]) -> tuple[list[Cell], list[Cell]]:
    """The name of each column under a header with merged cells, and the cells that give units.

    A column is named by its lowest tier. The tiers above are put in front if that is no name on its own, as under
    `yield` merged over `1`, `2` and `3`.
    """
    width = max(len(cells) for _, cells in tiers)
    columns: list[list[Cell]] = [[cells[i] if i < len(cells) else None for _, cells in tiers] for i in range(width)]
    places = {number: place for place, (number, _) in enumerate(tiers)}
    for merge, value in merged.items():
        if merge.rows.start in places:
            columns += [[None] * len(tiers) for _ in range(len(columns), merge.columns.stop)]
            for index in merge.columns:
                columns[index][places[merge.rows.start]] = value
    parts = list(map(filled_cells, columns))
    above = Counter(each[-2] for each in parts if len(each) > 1)  # under one name, A, B and C are no units
    units = [
        each.pop() if len(each) > 1 and above[each[-2]] == 1 and stands_for_unit(str(each[-1])) else None
        for each in parts
    ]
    lowest = Counter(each[-1] for each in parts if each)
    expected = set(map(fold, expect))

    def name(cells: list[Cell]) -> Cell:
        if len(cells) < 2:
            return cells[0] if cells else None
        needs_group = lowest[cells[-1]] > 1 or is_measurement(cells[-1]) or fold(str(cells[-2])) in expected
        return " ".join(map(str, cells[-2:])) if needs_group else cells[-1]

    return list(map(name, parts)), units


def headings(body: list[Row], header: list[Cell], merged: Merged) -> set[int]:
    """The rows that hold only a text merged across the whole table, such as "Week 2"."""
    named = [index for index, cell in enumerate(header) if cell is not None]
    if not merged or len({header[index] for index in named}) < 2:
        return set()
    wide = {
        merge.rows.start
        for merge, value in merged.items()
        if isinstance(value, str) and named[0] in merge.columns and named[-1] in merge.columns
    }
    return {number for number, cells in body if number in wide and len(filled_cells(cells)) == 1}


def fill(columns: dict[int, list[Cell]], numbers: list[int], merged: Merged) -> dict[int, Copies]:
    """Write merged values into the columns, which are given by their places in the file. `numbers` are their rows'."""
    copies: dict[int, Copies] = {index: {} for index in columns}
    places = list(columns)
    for merge, value in merged.items():
        rows = range(bisect_left(numbers, merge.rows.start), bisect_left(numbers, merge.rows.stop))
        if not rows or numbers[rows.start] != merge.rows.start:
            continue  # it starts in a title, the header or another row that is not data
        for index in places[bisect_left(places, merge.columns.start) : bisect_left(places, merge.columns.stop)]:
            for row in rows:
                columns[index][row] = value
                if (row, index) != (rows.start, merge.columns.start):
                    copies[index][row] = row > rows.start
    return copies
