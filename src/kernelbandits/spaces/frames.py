"""Tables in and out, with pandas and Polars welcome and neither required."""

import importlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelbandits._checks import shown


class Labels(list[Any]):
    """A column of categories, even if they are numbers."""


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


def named_columns(table: Any, what: str, optional: Iterable[str] = ()) -> dict[str, Any] | None:
    """The columns of a frame, a mapping of columns or a list of mappings; None for anything else.

    A mapping in a list may lack the `optional` names, and is then taken to have None for them.
    """
    if is_frame(table):
        names = list(table.column_names if hasattr(type(table), "column_names") else table.columns)  # Arrow's
        if len(set(map(str, names))) < len(names):
            raise ValueError(f"{what} has two columns of one name among {shown.repr(names)}; rename one")
        columns = {str(name): _cells(table[name]) for name in names}
    elif isinstance(table, Mapping):
        columns = {str(name): _cells(column) for name, column in table.items()}
    elif isinstance(table, Sequence) and len(table) and all(isinstance(row, Mapping) for row in table):
        if blank := dict.fromkeys(optional):
            table = [blank | dict(row) for row in table]
        if odd := [i for i, row in enumerate(table) if row.keys() != table[0].keys()]:
            raise ValueError(f"{what}: row {odd[0]} has the keys {list(table[odd[0]])}, row 0 has {list(table[0])}")
        columns = {str(name): [row[name] for row in table] for name in table[0]}
    else:
        return None
    for name, column in columns.items():
        if not isinstance(column, list | range) and np.ndim(column) not in (1, 2):  # a row may be a vector
            raise TypeError(f"{what}: column {name!r} must be a list of values, got {shown.repr(column)}")
    if len({len(column) for column in columns.values()}) > 1:
        lengths = {name: len(column) for name, column in columns.items()}
        raise ValueError(f"{what} must have columns of one length, got {lengths}")
    return columns


def _cells(column: Any) -> Any:
    kind = getattr(column, "dtype", None)
    if getattr(kind, "name", None) == "category" and not kind.ordered:  # type: ignore[union-attr]
        return Labels(column.tolist())
    if isinstance(column, np.ma.MaskedArray):
        return column.tolist()  # with None where a cell is masked
    if hasattr(column, "to_numpy"):
        array = column.to_numpy()
        if array.dtype.kind in "biuf":
            return array
        return column.to_pylist() if hasattr(column, "to_pylist") else list(column)  # an array's dates lose their zone
    return list(column) if isinstance(column, tuple) else column


def is_index(value: Any) -> bool:
    """Whether this is a pandas Index."""
    return hasattr(value, "get_loc")


def index_digest(table: Any) -> int | None:
    """A digest of the labels of a pandas table's rows. None if it has none, or they are the rows' positions."""
    parts = table.values() if isinstance(table, Mapping) else [table]
    index = next((part.index for part in parts if is_index(getattr(part, "index", None))), None)
    if index is None:
        return None
    labels = index.tolist()
    return None if labels == list(range(len(labels))) else zlib.crc32(ascii(labels).encode())


def to_frame(columns: Mapping[str, Any], library: str, exact: Iterable[str] = ()) -> Any:
    """The columns as a frame of `library`, "pandas" or "polars". Those named in `exact` keep None and mixed types."""
    if library not in ("pandas", "polars"):
        raise ValueError(f"library must be 'pandas' or 'polars', got {library!r}")
    try:
        module = importlib.import_module(library)
    except ImportError:
        raise ImportError(f"this needs {library}: pip install {library}") from None
    if library == "pandas":
        mixed = {name for name in exact if len(set(map(type, columns[name]))) > 1}
        return module.DataFrame({n: module.Series(c, dtype=object) if n in mixed else c for n, c in columns.items()})
    series = []
    for name, column in columns.items():
        kinds = set(map(type, column)) - {type(None)} if isinstance(column, list) else set()
        common = module.Float64 if kinds == {int, float} else module.Object
        series.append(module.Series(name, column, dtype=common if len(kinds) > 1 else None))
    return module.DataFrame(series)
