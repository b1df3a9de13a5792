"""Results go to standard output, and messages to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelbandits._phrases import abridged, printable

_SCREENFUL = 200


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def answer(lines: Iterable[str], data: Any, as_json: bool) -> None:
    print(_json_text(data) if as_json else printable("\n".join(lines)))


def _json_text(data: Any) -> str:
    """JSON has no NaN or infinity, so they become null."""
    try:
        return json.dumps(data, allow_nan=False)
    except ValueError:
        from kernelbandits.simulation.rows import jsonable

        return json.dumps(jsonable(data))  # which is too slow to be used on every long export


def put_table(
    names: Sequence[str],
    rows: Sequence[Sequence[object]],
    out: Path | None,
    source: Path | None = None,
    *,
    vectors: Mapping[str, int] | None = None,
    draw: bool = True,
) -> None:
    """To a file, which is as private as `source`, or as UTF-8 CSV to standard output.

    Each of the `vectors` gets a column for each number. With `draw`, a terminal gets them abridged, and a short table
    drawn.
    """
    from kernelbandits.io.sheets.writing import spread
    from kernelbandits.io.tables import write_table

    if vectors and out is None and draw and sys.stdout.isatty():
        rows = [list(map(abridged, row)) for row in rows]
    elif vectors:
        names, rows = spread(names, rows, vectors)
    if out is not None:
        write_table(out, names, rows, made_from=source)
    elif draw and sys.stdout.isatty() and len(rows) <= _SCREENFUL:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        table = Table(*(Column(Text(printable(name)), overflow="fold") for name in names), box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
        Console().print(table)
    elif sys.stdout.isatty():
        text = io.StringIO()
        shown = [[printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        write_table(text, list(map(printable, names)), shown)
        print(text.getvalue(), end="")
    else:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        write_table(sys.stdout, names, rows)
