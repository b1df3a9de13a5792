"""Files and frames of logs, as partitions that Arrow reads batch by batch."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from kernelbandits._censored import Bound, from_json
from kernelbandits._checks import shown
from kernelbandits.spaces.columns import Categories, is_absent
from kernelbandits.spaces.frames import is_frame, named_columns
from kernelbandits.spaces.goal import Goal
from kernelbandits.study.frames import ARM

ROWS_IN_A_PARTITION = 2**19  # at least, unless a file ends; a task of Dask's should take about a second
FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".jsonl": "json", ".ndjson": "json", ".json": "json"}
_FOR_SHEETS = "A file that a person or a spreadsheet has saved is read by `kernelbandits tell`"


def arrow() -> Any:
    try:
        import pyarrow.compute
        import pyarrow.csv
        import pyarrow.json
        import pyarrow.parquet
    except ImportError:
        raise ImportError("logs in files need the extra 'parquet': pip install pyarrow") from None
    return pyarrow


class Partition(Protocol):
    """Some rows of a log."""

    @property
    def name(self) -> str:
        """For messages."""

    @property
    def first(self) -> int:
        """The number of its first row in the file or the frame of that name."""

    def headers(self) -> list[str]: ...

    def batches(self, columns: list[str], rows: int) -> Iterator[Any]:
        """Arrow's record batches, of so many rows at most."""


class RowGroups(NamedTuple):
    """Of a Parquet file."""

    name: str
    first: int
    path: str
    groups: list[int]

    def headers(self) -> list[str]:
        with reading(self.name):
            return arrow().parquet.read_schema(self.path).names  # type: ignore[no-any-return]

    def batches(self, columns: list[str], rows: int) -> Iterator[Any]:
        with reading(self.name), arrow().parquet.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16) as file:
            yield from file.iter_batches(rows, self.groups, columns, use_threads=False)


class InMemory(NamedTuple):
    """An Arrow table."""

    table: Any
    name: str = "the log"
    first: int = 0

    @classmethod
    def of(cls, frame: Any, name: str = "the log", optional: Iterable[str] = ()) -> "InMemory":
        """A mapping in a list may lack the `optional` names."""
        pa = arrow()
        with reading(name):
            if is_frame(frame):
                return cls(_without_views(pa.table(_frame_with_bounds_as_text(frame))), name)
            if (columns := named_columns(frame, "log", optional)) is None:
                raise TypeError(f"log must be Parquet files or a frame, got {shown.repr(frame)}")
            cells = {key: list(c) if getattr(c, "ndim", 1) > 1 else _bounds_as_text(c) for key, c in columns.items()}
            return cls(pa.table(cells), name)

    def headers(self) -> list[str]:
        return self.table.column_names  # type: ignore[no-any-return]

    def batches(self, columns: list[str], rows: int) -> Iterator[Any]:
        return iter(self.table.select(columns).to_batches(rows))  # type: ignore[no-any-return]


def partitions_of(log: Any, optional: Iterable[str] = ()) -> list[Any]:
    """Each is a `Partition`, or one that Dask has yet to compute."""
    arrow()
    if hasattr(log, "to_delayed"):
        dask = sys.modules["dask"]
        parts = enumerate(log.to_delayed())
        return [dask.delayed(InMemory.of)(part, f"partition {number} of the log") for number, part in parts]
    paths = [log] if isinstance(log, str | os.PathLike) else log
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str | os.PathLike) for path in paths):
        return [InMemory.of(log, optional=optional)]
    files = {file.resolve(): file for path in paths for file in _files_at(os.fspath(path))}
    return [partition for file in files.values() for partition in _row_groups(file)]


def table_from(path: str | os.PathLike[str], goal: Goal, key: str | None) -> Any:
    """A whole file as a table, by its name's ending. In CSV, keys and categories of text stay text."""
    name, format = os.fspath(path), FORMATS.get(Path(path).suffix.lower())
    if format is None:
        raise ValueError(f"{name} must end in .csv, .jsonl or .parquet. {_FOR_SHEETS}")
    pa = arrow()
    if format != "csv":
        with reading(name):
            return pa.parquet.read_table(path) if format == "parquet" else pa.json.read_json(path)
    types = dict.fromkeys([*_text_columns(goal.columns), *filter(None, [key])], pa.string())
    options = pa.csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""])
    try:
        table = pa.csv.read_csv(path, convert_options=options)
    except pa.ArrowException as error:
        raise ValueError(f"{name} cannot be read as plain CSV ({error}). {_FOR_SHEETS}") from None
    if {*goal.space.columns, *goal.metrics, ARM}.isdisjoint(table.column_names) and key not in table.column_names:
        raise ValueError(f"{name} has the columns {shown.repr(table.column_names)} between its commas. {_FOR_SHEETS}")
    return table


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except arrow().ArrowException as error:
        raise ValueError(f"{name} cannot be read: {error}") from None


def _bounds_as_text(cells: Any) -> Any:
    """Numbers and bounds as text, since a column of Arrow has one type. Other cells stay as they are."""
    is_of_objects = isinstance(cells, list) or getattr(getattr(cells, "dtype", None), "kind", None) == "O"
    if not is_of_objects or not any(issubclass(kind, float | int | Bound) for kind in set(map(type, cells))):
        return cells
    if not any(isinstance(from_json(cell), Bound) for cell in cells):
        return cells
    return [None if is_absent(cell) else str(cell) for cell in cells]


def _frame_with_bounds_as_text(frame: Any) -> Any:
    """Of the frames that Arrow takes, only those of pandas hold Python's objects."""
    if not hasattr(frame, "select_dtypes"):
        return frame
    objects = ((name, cells) for name, cells in frame.items() if cells.dtype == object)
    texts = {str(name): text for name, cells in objects if (text := _bounds_as_text(cells)) is not cells}
    return frame.assign(**texts) if texts else frame


def _without_views(table: Any) -> Any:
    """Polars holds text as views, which many of Arrow's functions do not take."""
    pa = arrow()
    fields = (
        each.with_type(pa.large_string()) if pa.types.is_string_view(each.type) else each for each in table.schema
    )
    return table.cast(pa.schema(fields))


def _text_columns(columns: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, column in columns.items()
        if isinstance(column, Categories) and all(isinstance(value, str | None) for value in column.values)
    ]


def _files_at(path: str) -> list[Path]:
    """Spark and Dask leave files of their own in a folder, whose names start with a dot or an underscore."""
    if Path(path).is_dir():
        found = (file for file in Path(path).rglob("*") if file.is_file())
        files = [file for file in found if not any(part[0] in "._" for part in file.relative_to(path).parts)]
    else:
        files = [Path(path)] if Path(path).exists() else list(map(Path, glob.glob(path, recursive=True)))
    if not files:
        raise FileNotFoundError(f"there is no log at {path}")
    return sorted(files, key=_in_natural_order)


def _in_natural_order(path: Path) -> list[Any]:
    """part.2 comes before part.10, as Dask reads them."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", str(path)))]


def _row_groups(file: Path) -> Iterator[RowGroups]:
    if FORMATS.get(file.suffix.lower(), "parquet") != "parquet":
        raise ValueError(
            f"a log outside the study must be Parquet or a frame; convert {file}, or record it in the study"
        )
    with reading(str(file)):
        metadata = arrow().parquet.read_metadata(file)
    first, rows, groups = 0, 0, []
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= ROWS_IN_A_PARTITION or group + 1 == metadata.num_row_groups:
            yield RowGroups(str(file), first, str(file.resolve()), groups)
            first, rows, groups = first + rows, 0, []
