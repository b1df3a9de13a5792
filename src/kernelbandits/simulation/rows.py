"""Tables held as lists of rows, turned into text or JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

Rows = list[dict[str, Any]]
Tables = list[tuple[str, Rows]]


def as_text(rows: Rows) -> str:
    """Aligned columns, numbers to the right. Nothing is cut or wrapped."""
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        cells = [name.replace("_", " "), *map(_cell, values)]
        pad = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in (cells[0], "-" * width, *cells[1:])])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value:.3g}"
    if type(value) is int:
        return f"{value:,}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def jsonable(value: Any) -> Any:
    """Plain JSON values: null for NaN and infinities, and the text of anything that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
