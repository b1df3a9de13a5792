"""More candidates than the rows of a sheet: every combination of its values, or ranges around them."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import product
from typing import Any

from kernelbandits.spaces import Arms, Choice, Integer, Real, Value

MAX_COMBINATIONS = 100_000  # beyond which ranges serve better, as they need not be listed
_MOST_DECIMALS = 3  # with more, the numbers were not set by hand, and so need no step
_WIDE = 100  # the ratio of a range's ends from which a log scale is proposed


def all_of(lists: Mapping[str, Sequence[Value]]) -> Arms:
    """Every combination of the values of some settings."""
    return _combined([[{name: value} for value in values] for name, values in lists.items()])


def combinations(arms: Arms) -> Arms:
    """Every combination of the arms' values. A name keeps its descriptors, as a ligand does its cone angle."""
    table = arms.table()
    groups: list[set[str]] = []
    for name in table:
        group = {name, *arms.descriptors.evident(name)}
        groups = [each for each in groups if not each & group] + [group.union(*(g for g in groups if g & group))]
    factors = []
    for names in ([name for name in table if name in group] for group in groups):
        rows = {repr(row): row for row in zip(*(table[name] for name in names), strict=True)}
        factors.append([dict(zip(names, row, strict=True)) for row in rows.values()])
    combined = _combined(factors).table()
    return Arms({name: combined[name] for name in table})


def _combined(factors: Sequence[Sequence[Mapping[str, Any]]]) -> Arms:
    if (count := math.prod(map(len, factors))) > MAX_COMBINATIONS:
        raise ValueError(
            f"The values make {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}. Use ranges in their place."
        )
    return Arms([{name: value for part in parts for name, value in part.items()} for parts in product(*factors)])


def range_around(values: Sequence[Value]) -> Real | Integer | Choice:
    """The least that holds a column's values, in steps of their last decimal."""
    numbers = [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]
    if not numbers or len(numbers) + values.count(None) < len(values):
        return Choice(list(dict.fromkeys(values)))
    low, high = min(numbers), max(numbers)
    is_wide = low > 0 and high >= _WIDE * low
    if all(isinstance(number, int) for number in numbers):
        return Integer(int(low), int(high), log=is_wide)
    decimals = max(-int(Decimal(repr(number)).as_tuple().exponent) for number in set(numbers))
    has_steps = 0 < decimals <= _MOST_DECIMALS and low < high and not is_wide
    return Real(low, high, log=is_wide, step=round(10.0**-decimals, decimals) if has_steps else None)
