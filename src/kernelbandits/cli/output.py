"""Results go to standard output, and messages to standard error."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SCREENFUL = 200


def printable(text: str) -> str:
    """Users' text cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def answer(lines: Iterable[str], data: Any, as_json: bool) -> None:
    print(json.dumps(data) if as_json else printable("\n".join(lines)))


def put_table(names: Sequence[str], rows: Sequence[Sequence[object]], out: Path | None, *, draw: bool = True) -> None:
    """To a file, or as UTF-8 CSV to standard output. With `draw`, a terminal gets a short table drawn."""
    from kernelbandits.tables import write_table

    if out is not None:
        write_table(out, names, rows)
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
