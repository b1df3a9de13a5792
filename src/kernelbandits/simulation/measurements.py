"""A table of real measurements as an environment."""

from collections.abc import Sequence

from kernelbandits.io.tables import MISSING, Cell, Table
from kernelbandits.simulation.environment import Environment
from kernelbandits.spaces import Arms


def from_table(table: Table, reward: str, ignore: Sequence[str], sign: float, notes: list[str]) -> Environment:
    """Rows with equal inputs are one arm's measurements. Every column but `reward` and `ignore` is an input."""
    left_out = {table.find(name) for name in (reward, *ignore)}
    inputs = [name for name in table.names if name not in left_out]
    if not inputs:
        raise ValueError(f"{table.source}: no column is left as an input.")
    columns = [table.values(name) for name in inputs]
    arms: dict[tuple[Cell, ...], list[float]] = {}
    for row, value in enumerate(table.numbers(reward, missing=MISSING)):
        if value is not None:
            point = tuple(column[row] for column in columns)
            if None in point:
                place = table.where(row, inputs[point.index(None)])
                raise ValueError(f"{place}: an input is blank. Fill it in, or list the column under ignore.")
            arms.setdefault(point, []).append(sign * value)
    if len(arms) < 2:
        raise ValueError(f"{table.source}: at least 2 distinct rows need a value of {reward!r}, found {len(arms)}.")
    used = sum(map(len, arms.values()))
    skipped = f" Skipped {len(table) - used:,} rows with no reward." if used < len(table) else ""
    notes.append(f"{table.source}: {len(arms):,} arms from {used:,} rows, with inputs {', '.join(inputs)}.{skipped}")
    notes.extend([*table.notes, *filter(None, map(table.why_text, inputs))])
    space = Arms({name: [point[index] for point in arms] for index, name in enumerate(inputs)})
    return Environment.from_measurements(space, list(arms.values()))
