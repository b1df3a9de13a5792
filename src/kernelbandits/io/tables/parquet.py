"""From a Parquet file to columns."""

import re
from collections.abc import Iterator
from typing import Any

from .cells import Cell, Float32
from .errors import MAX_CELLS, MAX_UNPACKED_BYTES, TableError, check_size
from .layout import Layout
from .named import Path, cell_of, layout_of

_INDEX = re.compile(r"__index_level_\d+__")  # as pandas saves an index that has no name


def is_parquet(data: bytes) -> bool:
    """The byte after the magic number tells it from a text file whose first column is PAR1."""
    return data.startswith(b"PAR1\x15")


def read_parquet(data: bytes, source: str, notes: list[str]) -> Layout:
    """Rows are numbered from 1."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise TableError(f"{source}: a Parquet file needs the extra 'parquet': pip install pyarrow") from None
    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        _check_metadata(metadata, source)
        leaves = map(metadata.schema.column, range(metadata.num_columns))
        # Read as dictionaries, long texts that repeat are held once.
        texts = [leaf.path for leaf in leaves if leaf.logical_type.type == "STRING"]
        table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read(use_threads=False)
        columns: dict[Path, list[Cell]] = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            for path, leaf in () if _INDEX.fullmatch(name) else _flattened(column, (name,)):
                if path in columns:
                    raise TableError(f"{source}: two columns are named {name!r}. Rename one.")
                columns[path] = [cell for chunk in leaf.chunks for cell in _cells(chunk)]
    except TableError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise TableError(f"{source}: the Parquet file is damaged or cannot be read ({error}).") from None
    return layout_of(columns, list(range(1, table.num_rows + 1)), source, notes)


def _check_metadata(metadata: Any, source: str) -> None:
    """Each number of a list counts as a cell."""
    check_size(source, metadata.num_rows, metadata.num_columns)
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    if sum(group.column(index).num_values for group in groups for index in range(group.num_columns)) > MAX_CELLS:
        raise TableError(f"{source}: more than the limit of {MAX_CELLS:,} cells, with the items of its lists.")
    if sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES:
        raise TableError(f"{source}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20:,} MiB.")


def _flattened(column: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    import pyarrow as pa

    if pa.types.is_struct(column.type):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from _flattened(inner, (*path, field.name))
    else:
        yield path, column


def _cells(array: Any) -> list[Cell]:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_dictionary(kind):
        values = _cells(array.dictionary)
        return [None if index is None else values[index] for index in array.indices.to_pylist()]
    if pa.types.is_float32(kind):  # by way of its shortest text, or 0.1 would be 0.10000000149
        return [None if text in (None, "nan") else Float32(text) for text in array.cast(pa.string()).to_pylist()]
    if pa.types.is_timestamp(kind):  # Python's dates have no nanoseconds
        array = array.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    return list(map(cell_of, array.to_pylist()))
