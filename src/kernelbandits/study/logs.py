"""A table of past results, row by row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kernelbandits._checks import shown
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.frames import named_columns


def rows_of(
    table: Any, space: Arms | Box, context: Box | None, roles: Mapping[str, str | None], notes: Sequence[str] | None
) -> Iterator[dict[str, Any]]:
    """The arguments of `observe` for each row. `roles` names the column, if any, of the reward, the time and so on."""
    columns = named_columns(table, "table")
    if columns is None:
        raise TypeError(f"table must be a frame, a mapping of columns or a list of mappings, got {shown.repr(table)}")
    named = {role: name for role, name in roles.items() if name is not None}
    noted = [notes] if isinstance(notes, str) else [] if notes is None else list(notes)
    for role, name in [*named.items(), *(("each of notes", name) for name in noted)]:
        if not isinstance(name, str):
            raise TypeError(f"{role} must be the name of a column, got {shown.repr(name)}")
    chosen = list(space.columns)
    seen = list(context.columns) if context else []
    others = [*seen, *named.values(), *noted]
    if isinstance(space, Arms):
        lacking = space.descriptors.lacking(chosen, columns, others=bool(columns.keys() - {*chosen, *others}))
        chosen = [name for name in chosen if name in columns or name in lacking]
    if missing := [name for name in [*chosen, *others] if name not in columns]:
        raise ValueError(f"table has no column {missing[0]!r}; its columns are {list(columns)}")

    def cells(names: Sequence[str], row: int) -> dict[str, Any]:
        return {name: columns[name][row] for name in names}

    for row in range(len(next(iter(columns.values())))):
        arguments = {role: columns[name][row] for role, name in named.items()}
        yield arguments | {
            "point": cells(chosen, row),
            "context": cells(seen, row) or None,
            "notes": cells(noted, row) or None,
        }
