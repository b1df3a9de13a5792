"""The error that tables raise, and the size limits."""

MAX_BYTES = 512 * 2**20
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_ROWS = 2_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 30_000_000


class TableError(ValueError):
    """A table cannot be read or written. The message says where, and what settles it."""


class NotANumberError(TableError):
    """A cell holds something else where a number is wanted."""


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a rectangle of cells that is past a limit."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells (rows × columns, empty ones included)"),
    ):
        if count > limit:
            raise TableError(f"{source}: more than the limit of {limit:,} {unit}. Copy what is needed to a new file.")
