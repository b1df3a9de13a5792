"""From text with a JSON object on each line to columns."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from .cells import Cell
from .errors import TableError, check_size
from .layout import Layout
from .named import Path, cell_of, layout_of

# It also matches after a comment or a fence, in an array and with Python's quotes, so that the error fits those.
_START = re.compile(r"""((#|//|```).*\n)?\s*(\[\s*)?\{\s*["'}]""")
_FORM = "Each line must hold one whole JSON object."


def is_json(text: str) -> bool:
    return _START.match(text) is not None


def read_lines(text: str, source: str, notes: list[str]) -> Layout:
    """A row has the number of its line."""
    check_size(source, text.count("\n"), 1)
    columns: dict[Path, list[Cell]] = {}
    numbers: list[int] = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.isspace():
            continue
        values = _values_in(line, f"{source}, line {number}")
        check_size(source, len(numbers) + 1, len(columns) + sum(path not in columns for path in values))
        for path in values:
            if path not in columns:
                columns[path] = [None] * len(numbers)
        for path, cells in columns.items():
            cells.append(values.get(path))
        numbers.append(number)
    return layout_of(columns, numbers, source, notes)


def _values_in(line: str, where: str) -> dict[Path, Cell]:
    if line.lstrip().startswith("["):
        raise TableError(f"{where}: this is an array. {_FORM}")
    try:
        record = json.loads(line.rstrip())
        if isinstance(record, dict):
            return dict(_flattened(record, ()))
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at")
        raise TableError(f"{where}: this is not JSON ({fault} at character {error.pos + 1}). {_FORM}") from None
    except (ValueError, RecursionError):
        raise TableError(f"{where}: a number is too long, or the values are nested too deeply.") from None
    raise TableError(f"{where}: this is a single value. {_FORM}")


def _flattened(record: dict[str, Any], path: Path) -> Iterator[tuple[Path, Cell]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*path, name))
        else:
            yield (*path, name), cell_of(value)
