"""Vectors in tables and options: a list in one cell, or a column for each number. In memory each is one list."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

from kernelbandits._checks import shown
from kernelbandits.io.tables import MISSING, Table, TableError
from kernelbandits.io.tables.cells import fold
from kernelbandits.spaces.vectors import numbered_among

_BRACKETS = ("[]", "()", "{}")
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int)\d+\(([^()]*)\)")  # as Python prints a list of them
_LIST = re.compile(r"\[\s*(np\.\w+\()?[-+]?\.?\d.*\]", re.DOTALL)


def vector_from(text: str, size: int | None, what: str) -> list[float | None] | None:
    """Numbers with commas, semicolons or spaces between them, perhaps in brackets. None stands for what is missing."""
    text = _NUMPY_SCALAR.sub(r"\1", text.replace("−", "-").strip())
    if not text or text.lower() in MISSING:
        return None
    body = text[1:-1].strip() if text[0] + text[-1] in _BRACKETS else text
    words = body.replace(",", ".").split(";") if ";" in body else body.split("," if "," in body else None)
    numbers = [_number(word, what) for word in words]
    if size is not None and len(numbers) != size:
        raise ValueError(f"{what} must have {size:,} numbers, got {len(numbers):,}")
    return _unless_missing(numbers)


def _number(word: str, what: str) -> float | None:
    try:
        if math.isfinite(number := float(word)):
            return number
    except ValueError:
        pass
    if (word := word.strip()).lower() in MISSING:
        return None
    cause = ", so it was cut short when it was written" if word in ("...", "…") else ""
    raise ValueError(f"{what} must be a list of finite numbers such as [0.1, 0.2], and holds {shown.repr(word)}{cause}")


def _unless_missing(numbers: list[float | None]) -> list[float | None] | None:
    return None if numbers and numbers.count(None) == len(numbers) else numbers


def is_list_column(table: Table, header: str) -> bool:
    """Whether all of its cells that are filled are lists of numbers in square brackets. `[2,2]bipyridine` is none."""
    cells = [cell for cell in table.cells(header) if cell is not None and str(cell).lower() not in MISSING]
    return bool(cells) and all(isinstance(cell, str) and _LIST.fullmatch(cell) for cell in cells)


def headers_of(table: Table, name: str, size: int, others: Collection[str] = ()) -> list[str]:
    """The numbered columns of a vector, or else its list column; none if it has neither. `others` are not its own."""
    taken = set(map(fold, others)) - {fold(name)}
    try:
        found = numbered_among([each for each in map(fold, table.names) if each not in taken], fold(name), size)
    except ValueError as error:
        raise TableError(f"{table.source}: {error}.") from None
    return [table.find(header) for header in found or [name] if header in table]


def vectors_in(table: Table, headers: Sequence[str], size: int | None) -> list[Any]:
    """The vector of each row, or None where all of it is blank."""
    if len(headers) > 1 or (size == 1 and not is_list_column(table, headers[0])):
        columns = [table.numbers(header, missing=MISSING) for header in headers]
        return [_unless_missing(list(numbers)) for numbers in zip(*columns, strict=True)]
    read: dict[object, Any] = {None: None}
    cells = table.cells(headers[0])
    for row, cell in enumerate(cells):
        if cell not in read:
            read[cell] = vector_from(str(cell), size, f"{table.where(row, headers[0])}: the vector")
            size = size if read[cell] is None else len(read[cell])
    return [read[cell] for cell in cells]
