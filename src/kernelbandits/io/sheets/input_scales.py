"""A number with a unit or a % sign as the value of an input, and what that shows of how the input is written."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from kernelbandits import Trial
from kernelbandits._wording import advice, sentences, use
from kernelbandits.io.sheets.scales import MOST_A_FRACTION, Scale, rows_with_unit, unit_shown
from kernelbandits.io.tables import MISSING, Number, Table
from kernelbandits.io.tables.table import percent_advice
from kernelbandits.io.tables.units import IN_PERCENT, PERCENT, Unit
from kernelbandits.spaces import Integer, Real, Vector
from kernelbandits.spaces.columns import Categories, Column, Numbers


def input_on_scale(table: Table, row: int, header: str, column: Column, own: Unit | None, known: bool) -> Number | None:
    """A cell as a value of a numeric input. `own` is the study's unit, and `known` as `known_unit` gave it."""
    number = table.number(row, header, percent="fraction")
    if number is None or not number.value:
        return number
    if not known and not _holds(column, number):
        raise ValueError(
            f"{table.where(row, header)}: {table.cells(header)[row]!r} lies outside the study's values, which have no "
            "unit. Write it as a plain number, in the unit that the study uses."
        )
    if table.is_percentage(row, header):
        if own in (PERCENT, IN_PERCENT):
            return number if own == PERCENT else number.shifted(2)
        return _first_percentage(table, row, header, column, number)
    if own == PERCENT and not _is_level(column, number):
        fraction = number.shifted(-2)
        if _is_level(column, fraction) or (_holds(column, fraction) and not _holds(column, number)):
            return fraction  # 5, where the arms were 5% and 10%
    return number


def _first_percentage(table: Table, row: int, header: str, column: Column, fraction: Number) -> Number:
    """Where the study has seen no % sign on an input, its declared levels or range may show what one means."""
    whole = fraction.shifted(2)
    of_fractions = _ends(column)[1] <= MOST_A_FRACTION
    if _is_level(column, fraction):
        return fraction
    if _is_level(column, whole) and not of_fractions:
        return whole
    if (reading := table.percent_in(header)) is not None:
        return whole if reading == "number" else fraction
    if of_fractions and not _is_level(column, whole) and (_holds(column, fraction) or not _holds(column, whole)):
        return fraction
    low, high = _ends(column)
    why = f"the study's values run from {low:g} to {high:g}" if high < math.inf else "this input has no range"
    raise ValueError(
        sentences(f"{table.where(row, header)}: {whole.value:g}% is ambiguous, as {why}.", percent_advice())
    )


def check_input(
    table: Table, header: str, name: str, column: Column | Vector, known: Scale, trials: Sequence[Trial]
) -> Scale:
    """What a table's column shows of how an input is written. A change from what is `known` is refused.

    A column that holds one of the study's own values for the input is on the study's scale, however it is written.
    """
    if isinstance(column, Categories | Vector):
        return Scale()

    def is_familiar(rows: Iterable[int]) -> bool:
        held = _values_held(name, column, trials)
        return not held or any(_is_among(table.number(row, header, missing=MISSING), held) for row in rows)

    if (unit := table.unit(header)) and not known.unit and not is_familiar(rows := rows_with_unit(table, header)):
        otherwise = advice(", or if they are in {} too, {}", unit, use("unit", f"{name}={unit}", verb="use tell"))
        raise ValueError(
            f"{table.where(rows[0], header)}: this is in {unit}, and the study's other values have no unit. Write it "
            f"as a plain number in their unit{otherwise}."
        )
    distinct = list({form: row for row, form in enumerate(table.forms(header))}.values())
    shown = Scale(unit_shown(table, header))
    if known.percent is None:
        for row in distinct:
            if table.is_percentage(row, header) and (fraction := table.number(row, header, percent="fraction")):
                if not fraction.value:
                    continue
                is_fraction = _first_percentage(table, row, header, column, fraction) == fraction
                return shown._replace(percent="fraction" if is_fraction else "number")
    elif known.percent == "fraction" and not known.plain:
        plain = [row for row in distinct if not table.is_percentage(row, header)]
        doubtful = [row for row in plain if _fits_both_ways(column, table.number(row, header, missing=MISSING))]
        if doubtful and table.percent_in(header) == "fraction":
            return shown._replace(plain="literal")
        if doubtful and not is_familiar(doubtful):
            otherwise = advice(", or {} to read 0.5 as 50%", use("percent", "fraction"))
            raise ValueError(
                f"{table.where(doubtful[0], header)}: {table.cells(header)[doubtful[0]]} has no % sign, and the "
                f"study's other values had one. Write the sign{otherwise}."
            )
    return shown


def _values_held(name: str, column: Column, trials: Sequence[Trial]) -> list[float]:
    inputs = (trial.params | (trial.context or {}) for trial in trials if trial.state != "retracted")
    used = {value for each in inputs if isinstance(value := each.get(name), int | float)}
    return sorted(used.union(column.levels.tolist() if isinstance(column, Numbers) else ()))


def _is_among(number: Number | None, values: list[float]) -> bool:
    """Zero is the same in most units, and a single digit is a rounding of too much to count as one."""
    if number is None or not number.value:
        return False
    at = bisect_left(values, number.value)
    nearest = values[max(at - 1, 0) : at + 1]
    return number.value in nearest or (number.digits > 1 and any(map(number.is_rounding_of, nearest)))


def _fits_both_ways(column: Column, number: Number | None) -> bool:
    """Whether a plain number could be a fraction, and could be a percentage that lacks its sign."""
    if number is None or not number.value:
        return False
    return all(_holds(column, each) and not _is_level(column, each) for each in (number, number.shifted(-2)))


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
