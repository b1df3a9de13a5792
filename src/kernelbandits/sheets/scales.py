"""Whether a table writes numbers on the study's scale: 85% may stand for 85 or for 0.85, and 2 h is not 2 min."""

import shlex
from collections.abc import Mapping, Sequence
from statistics import median

from kernelbandits.spaces import Integer, Real
from kernelbandits.spaces.columns import Column, Numbers
from kernelbandits.tables import Number, Table
from kernelbandits.tables.table import PERCENT_ADVICE
from kernelbandits.tables.units import PERCENT, Unit, split_unit

MOST_A_FRACTION = 1.5  # measured shares pass 100% a little
LEAP = 10  # nearer, as a ratio, to the hundredfold than to the same
FAR_LEAP = 25  # more than results that are all on one scale tend to fall


def known_unit(table: Table, header: str, own: Unit | None) -> bool:
    """Whether a column's numbers are bare or in the study's `own` unit. One in another unit is refused."""
    written = table.unit(header)
    stated = written or table.stated_unit(header)
    if own and stated and stated.name != own.name:
        place = table.where(_first_with_unit(table, header) if written else None, header)
        raise ValueError(f"{place}: this is in {stated}, and the study counts in {own}. Convert the column.")
    return written is None or own is not None


def _first_with_unit(table: Table, header: str) -> int | None:
    return next((row for row, cell in enumerate(table.cells(header)) if split_unit(str(cell))), None)


def input_on_scale(table: Table, row: int, header: str, column: Column, own: Unit | None, known: bool) -> Number | None:
    """A cell as a value of a numeric input. `own` is the study's unit, and `known` as `known_unit` gave it."""
    number = table.number(row, header)
    if number is None or not number.value:
        return number
    if not known and not _holds(column, number):
        raise ValueError(
            f"{table.where(row, header)}: {table.cells(header)[row]!r} lies outside the study's values, which have no "
            "unit. Write the column as plain numbers, in the unit that the study uses."
        )
    if table.is_percentage(row, header):
        fraction = number.shifted(-2) if table.percent == "number" else number
        return fraction if own == PERCENT else _percentage(table, row, header, column, fraction)
    if own == PERCENT and not _holds(column, number) and _holds(column, number.shifted(-2)):
        return number.shifted(-2)  # 5, where the arms were 5% and 10%
    if table.may_be_percentage(row, header) and not _holds(column, number) and _holds(column, number.shifted(2)):
        return _percentage(table, row, header, column, number)
    return number


def _percentage(table: Table, row: int, header: str, column: Column, fraction: Number) -> Number:
    whole = fraction.shifted(2)
    of_fractions = _ends(column)[1] <= MOST_A_FRACTION
    if _is_level(column, fraction):
        return fraction
    if _is_level(column, whole) and not of_fractions:
        return whole
    if table.percent is not None:
        return whole if table.percent == "number" else fraction
    if of_fractions and not _is_level(column, whole) and (_holds(column, fraction) or not _holds(column, whole)):
        return fraction
    low, high = _ends(column)
    raise ValueError(
        f"{table.where(row, header)}: {whole.value:g}% is ambiguous, as the study's values run from {low:g} to "
        f"{high:g}. {PERCENT_ADVICE}"
    )


def _ends(column: Column) -> tuple[float, float]:
    if isinstance(column, Numbers):
        return column.ends
    assert isinstance(column, Real | Integer)
    return column.low, column.high


def _holds(column: Column, number: Number) -> bool:
    low, high = _ends(column)
    return low <= number.value <= high


def _is_level(column: Column, number: Number) -> bool:
    return isinstance(column, Numbers) and _holds(column, number) and column.meant("", number.value) in column.levels


def check_rewards(table: Table, header: str, rewards: Mapping[int, float], earlier: Sequence[float]) -> None:
    """Refuse a table's rewards, by row, if they and the study's `earlier` ones look like two ways to write a share."""
    sizes = {row: abs(reward) for row, reward in rewards.items() if reward}
    old = [abs(reward) for reward in earlier if reward]
    if table.percent == "fraction" or not sizes:
        return
    first = next(iter(sizes))
    doubtful = {row: size for row, size in sizes.items() if table.may_be_percentage(row, header)}
    others = old + [size for row, size in sizes.items() if row not in doubtful]
    among_tens = doubtful and others and LEAP * max(doubtful.values()) <= median(others) <= 100 * MOST_A_FRACTION
    if among_tens or (doubtful and table.percent is not None):
        row = next(iter(doubtful))
        raise ValueError(
            f"{table.where(row, header)}: {rewards[row]:g} may be shown as {100 * rewards[row]:g}%, which this kind of "
            "file does not reveal. Save it as .xlsx, or add --percent fraction to take the numbers as they are."
        )
    if table.percent is not None or not old:
        return
    beside = f"beside the study's results of {min(earlier):g} to {max(earlier):g}"
    largest = max(sizes.values())
    if table.is_percentage(first, header):
        if max(old) > MOST_A_FRACTION * max(1, largest) or min(old) > FAR_LEAP * largest:
            raise ValueError(
                f"{table.where(first, header)}: {100 * rewards[first]:g}% is ambiguous {beside}. {PERCENT_ADVICE}"
            )
    elif min(earlier) >= 0 and _were_percentages(old, list(sizes.values())):
        row = max(sizes, key=sizes.__getitem__)
        raise ValueError(
            f"{table.where(row, header)}: {rewards[row]:g} is ambiguous {beside}, which may have had a % sign. "
            "Add --percent implied to read 85 as 0.85, or --percent fraction to take the numbers as they are."
        )


def _were_percentages(old: list[float], new: list[float]) -> bool:
    """Whether several earlier results are all shares, and most new ones fit their hundredfold better."""
    if set(old) <= set(new):  # a log that has grown, and shows them as plain numbers
        return False
    shares = len(old) > 1 and min(old) < 1 and max(old) <= MOST_A_FRACTION
    return shares and median(new) >= max(LEAP * max(old), MOST_A_FRACTION) and max(new) <= 100 * MOST_A_FRACTION


def check_reward_unit(table: Table, header: str, rewards: Mapping[int, float], earlier: Sequence[float]) -> None:
    """Refuse rewards in a unit that the study does not know, unless all have it and they include the earlier ones."""
    cells = table.cells(header)
    marked = [row for row in rewards if split_unit(str(cells[row]))]
    bare = any(reward and not split_unit(str(cells[row])) for row, reward in rewards.items())
    if marked and (bare or not set(earlier) <= set(rewards.values())):
        unit = table.unit(header)
        raise ValueError(
            f"{table.where(marked[0], header)}: this is in {unit}, and the study's other results have no unit. "
            f"If they are in {unit} too, add --unit {shlex.quote(str(unit))}. If not, convert the cell."
        )
