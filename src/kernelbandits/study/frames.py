"""A data frame of past results, read into rows. Its cells are values already, and every row is a new result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kernelbandits._checks import shown
from kernelbandits.spaces import Arms
from kernelbandits.spaces.frames import named_columns
from kernelbandits.spaces.goal import REWARD, Goal
from kernelbandits.study.rows import Row, record_row
from kernelbandits.study.transaction import Transaction


def record_frame(transaction: Transaction, rows: Iterable[Row], outside: bool) -> None:
    for number, row in enumerate(rows):
        try:
            record_row(transaction, row, outside=outside)
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {number} of the table: {error}") from None


def rows_of(table: Any, goal: Goal, roles: Mapping[str, Any], notes: Sequence[str] | None) -> Iterator[Row]:
    """`roles` names the column, if any, of the reward, the time and so on; or one for each of some metrics."""
    space, context = goal.space, goal.context
    columns = named_columns(table, "table")
    if columns is None:
        raise TypeError(f"table must be a frame, a mapping of columns or a list of mappings, got {shown.repr(table)}")
    named = {role: name for role, name in roles.items() if name is not None}
    if goal.named and (named["reward"] == REWARD or isinstance(named["reward"], Mapping)):
        renamed = named["reward"] if isinstance(named["reward"], Mapping) else {}
        named["reward"] = {name: name for name in goal.named if name in columns} | dict(renamed) or {
            goal.primary_metric: goal.primary_metric
        }
    noted = [notes] if isinstance(notes, str) else [] if notes is None else list(notes)
    used = [
        (role, each)
        for role, name in named.items()
        for each in (name.values() if isinstance(name, Mapping) else [name])
    ]
    for role, name in [*used, *(("each of notes", name) for name in noted)]:
        if not isinstance(name, str):
            raise TypeError(f"{role} must be the name of a column, got {shown.repr(name)}")
    chosen = list(space.columns)
    seen = list(context.columns) if context else []
    others = [*seen, *(name for _, name in used), *noted]
    if isinstance(space, Arms):
        lacking = space.descriptors.lacking(chosen, columns, others=bool(columns.keys() - {*chosen, *others}))
        chosen = [name for name in chosen if name in columns or name in lacking]
    if missing := [name for name in [*chosen, *others] if name not in columns]:
        raise ValueError(f"table has no column {missing[0]!r}; its columns are {list(columns)}")

    def cells(names: Sequence[str], row: int) -> dict[str, Any]:
        return {name: columns[name][row] for name in names}

    def argument(name: str | Mapping[str, str], row: int) -> Any:
        return (
            columns[name][row]
            if isinstance(name, str)
            else {metric: columns[each][row] for metric, each in name.items()}
        )

    for row in range(len(next(iter(columns.values())))):
        details = {role: argument(name, row) for role, name in named.items()}
        yield Row(
            reward=details.pop("reward"),
            params=cells(chosen, row),
            context=cells(seen, row) or None,
            time=details.pop("time", None),
            details=details,
            notes=cells(noted, row) or None,
        )
