"""Replicates that stand side by side, as `yield 1`, `yield 2` and `yield 3`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from kernelbandits.io.tables import Cell, Table
from kernelbandits.io.tables.cells import fold

_NUMBERED = r"[ _.-]*\(?(rep(licate)?|run|r|#)?[ _.#-]*\d{1,3}\)?"


def replicates_in(table: Table, reward: str) -> list[str]:
    """The columns that are named as the reward with a number, if there are several. A unit may follow the number."""
    stem, bracket, unit = fold(reward).partition(" (")
    pattern = re.compile(
        f"{re.escape(fold(reward))}{_NUMBERED}|{re.escape(stem)}{_NUMBERED}{re.escape(bracket + unit)}"
    )
    found = [name for name in dict.fromkeys(table.names) if pattern.fullmatch(fold(name))]
    return found if len(found) > 1 else []


def stacked_metrics(table: Table, groups: Sequence[Sequence[str]]) -> Table:
    """Make a row of each replicate, for several metrics of one column or more each, which become the last columns.

    The first replicates of all the metrics share a row, and so do the second. A metric with one column is in the first.
    """
    stacks = []
    for group in groups:
        stacked = table.stacked(group)
        cells: dict[int, list[Cell]] = defaultdict(list)
        for number, cell in zip(stacked.row_numbers, stacked.as_saved(stacked.names[-1])[-1], strict=True):
            cells[number].append(cell)
        stacks.append([cells[number] for number in table.row_numbers])
    depths = [max(map(len, replicates)) for replicates in zip(*stacks, strict=True)]
    columns = {
        tuple(group): [
            cell for own, depth in zip(stack, depths, strict=True) for cell in own + [None] * (depth - len(own))
        ]
        for group, stack in zip(groups, stacks, strict=True)
    }
    return table.rearranged([row for row, depth in enumerate(depths) for _ in range(depth)], columns)
