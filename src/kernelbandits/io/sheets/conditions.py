"""Which of a row's parameters are inactive, so that their cells are not read."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits.spaces import Arms, Box, Value
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.expressions.checking import Scope
from kernelbandits.spaces.expressions.expression import condition_from

Reader = Callable[[str, list[int], list[int]], Callable[[int], Value]]
"""Takes a parameter, the rows in which it is inactive, and those in which that is in doubt. Gives a function from a
row to its value, which raises ValueError or KeyError where there is none."""


def has_conditions(space: Arms | Box) -> bool:
    return isinstance(space, Box) and space.conditions is not None


def inactive_in(space: Arms | Box, values: Mapping[str, Any]) -> set[str]:
    """The parameters that these values do not show to be active.

    A value that is lacking or wrong activates nothing. It is for the caller to refuse.
    """
    inactive: set[str] = set()

    def read(name: str, rows: list[int], doubtful: list[int]) -> Callable[[int], Value]:
        if rows or doubtful:
            inactive.add(name)
        return lambda row: values[name]

    if has_conditions(space):
        read_in_order(space, 1, read)
    return inactive


def only_active(space: Arms | Box, values: Mapping[str, Any]) -> dict[str, Any]:
    inactive = inactive_in(space, values)
    return {name: value for name, value in values.items() if name not in inactive}


def read_in_order(space: Arms | Box, length: int, read: Reader) -> None:
    """Go through the parameters of some rows, each after those that its condition names.

    It is in doubt whether a parameter is active in a row that gives no value for one of those.
    """
    assert isinstance(space, Box) and space.conditions
    codes = np.full((length, len(space.columns)), MISSING)
    unknown: dict[str, Bools] = {}  # for the parameters that have any, the rows that leave its value open
    for name, position in space.conditions.order:
        column, in_doubt = space.columns[name], np.zeros(length, dtype=bool)
        if column.when and unknown:
            for parent in unknown.keys() & set(condition_from(column.when, Scope(space.columns, {}), name).names):
                in_doubt |= unknown[parent]
        is_active = np.zeros(length, dtype=bool)
        is_active[~in_doubt] = space.conditions.is_active(name, codes[~in_doubt])
        value_in = read(name, np.flatnonzero(~is_active & ~in_doubt).tolist(), np.flatnonzero(in_doubt).tolist())
        for row in np.flatnonzero(is_active).tolist():
            with suppress(KeyError, TypeError, ValueError):
                codes[row, position] = column.code(name, column.meant(name, value_in(row)), strict=False)
        if (lacking := in_doubt | (is_active & (codes[:, position] == MISSING))).any():
            unknown[name] = lacking
