"""Whether a number is one of a space's own values, but for the rounding of floats."""

import numpy as np

from kernelbandits._numeric import Floats

DOUBLE = 1e-13  # the relative error of some hundred operations on doubles
SINGLE = 2.0**-21  # and of a few on float32
MAX_SHARE = 0.01  # of the distance to the next value; an error any larger could be meant
LARGEST_SINGLE = float(np.finfo(np.float32).max)


def is_rounding(number: float, exact: float, spacing: float) -> bool:
    """Whether `number` stands for `exact`, whose nearest other value lies `spacing` away."""
    error = abs(number - exact)
    if error > MAX_SHARE * spacing or (number.is_integer() and exact.is_integer()):
        return False
    if error <= DOUBLE * max(abs(exact), spacing):  # the spacing, as 0.1 + 0.2 - 0.3 is not 0
        return True
    return error <= SINGLE * abs(exact) and (_is_single(number) or _is_single(exact))


def to_level(number: float, levels: Floats) -> float:
    """The one of some sorted, distinct `levels` that `number` stands for; failing that, the number."""
    above = int(levels.searchsorted(number))
    around = levels[max(above - 2, 0) : above + 2].tolist()
    if not around or number in around:
        return number
    nearest: float = min(around, key=lambda level: abs(level - number))
    spacing = min((abs(level - nearest) for level in around if level != nearest), default=abs(nearest))
    return nearest if is_rounding(number, nearest, spacing) else number


def to_levels(numbers: Floats, levels: Floats) -> Floats:
    """`to_level` for many numbers, of which only those beside a level are looked at one by one."""
    above = levels.searchsorted(numbers).clip(max=len(levels) - 1)
    errors = np.minimum(abs(levels[above] - numbers), abs(levels[above - 1] - numbers))
    close = (errors > 0) & (errors <= 2 * SINGLE * abs(numbers) + DOUBLE * (levels[-1] - levels[0]))
    matched = numbers.copy()
    matched[close] = [to_level(number, levels) for number in numbers[close].tolist()]
    return matched


def _is_single(number: float) -> bool:
    return abs(number) <= LARGEST_SINGLE and float(np.float32(number)) == number
