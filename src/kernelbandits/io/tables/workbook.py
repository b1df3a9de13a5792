"""From a workbook to the rows of the sheet that is meant."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, Protocol

from kernelbandits._wording import advice, named, offered

from .cells import Row, fold
from .errors import MAX_UNPACKED_BYTES, TableError
from .grid import Grid, keep_apart
from .layout import SEARCH_ROWS, count_matches
from .ods import OdsBook
from .xls import XlsBook
from .xlsx import XlsxBook

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_MAX_RATIO = 100  # real workbooks unpack to 5 to 30 times their size


class Book(Protocol):
    """One format of workbook. Rows that are empty are left out."""

    visible: dict[str, bool]
    """Whether each sheet is shown, by its title."""

    def preview(self, title: str) -> Iterator[Row]:
        """A sheet's rows one by one, in which formulas may lack their values."""

    def grid(self, title: str) -> Grid: ...

    def extras(self) -> list[str]:
        """What there is besides values, in the sheets read so far."""


class Sheet(NamedTuple):
    """`extras` says what else the workbook holds."""

    title: str
    grid: Grid
    extras: list[str]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_sheet(data: bytes, source: str, wanted: str | int | None, expect: Sequence[str]) -> Sheet:
    with _opened(data, source) as book:
        title = _guess(book, source, expect) if wanted is None else _named(list(book.visible), source, wanted)
        grid = book.grid(title)
        keep_apart(grid.rows)
        others = [f"the sheet {other!r}" for other in book.visible if other != title and any(book.preview(other))]
        return Sheet(title, grid, others + book.extras())


def sheet_titles(data: bytes, source: str) -> list[str]:
    """Of the visible sheets that hold anything; none if the file is no workbook."""
    if not is_workbook(data):
        return []
    with _opened(data, source) as book:
        return [title for title, is_shown in book.visible.items() if is_shown and any(book.preview(title))]


@contextmanager
def _opened(data: bytes, source: str) -> Iterator[Book]:
    # The warnings are of styles and extensions, which are not read. The filter stays, since all threads share filters.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        yield _open(data, source)
    except (TableError, MemoryError):
        raise
    except Exception as error:  # the libraries let through whatever their parsers raise
        raise TableError(
            f"{source}: the workbook is damaged, too large or has a password ({error}). "
            "Open it, and save the table as .xlsx or .csv."
        ) from error


def _open(data: bytes, source: str) -> Book:
    if data.startswith(_OLD_EXCEL):
        return XlsBook(data, source)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_unpacked_size(archive, len(data), source)
        names = set(archive.namelist())
        if "mimetype" in names and b"opendocument.spreadsheet" in archive.read("mimetype"):
            return OdsBook(data, source)
    if "[Content_Types].xml" not in names or "xl/workbook.bin" in names or "word/document.xml" in names:
        raise TableError(f"{source}: this is an archive, but no Excel or OpenDocument workbook. Save it as .xlsx.")
    return XlsxBook(data, source)


def _check_unpacked_size(archive: zipfile.ZipFile, packed: int, source: str) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(32 * 2**20, _MAX_RATIO * packed))
    if unpacked > limit:
        raise TableError(
            f"{source}: unpacks to {unpacked >> 20:,} MiB, past the limit of {limit >> 20:,} MiB "
            "for a workbook of its size. Save the sheet as .csv."
        )


def _named(titles: list[str], source: str, wanted: str | int) -> str:
    for title in titles:
        if isinstance(wanted, str) and fold(title) == fold(wanted):
            return title
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    choices = ", ".join(map(repr, titles))
    raise TableError(f"{source}: there is no sheet {wanted!r}. Give {named('sheet')} one of: {choices}.")


def _guess(book: Book, source: str, expect: Sequence[str]) -> str:
    """The only visible sheet with a table, or the only one with the most expected columns."""
    visible = [title for title, shown in book.visible.items() if shown] or list(book.visible)
    if len(visible) == 1:
        return visible[0]
    scores = []
    for title in visible:
        head = [cells for _, cells in islice(book.preview(title), SEARCH_ROWS)]
        matches = max((count_matches(cells, expect) for cells in head), default=0)
        tabular = sum(len(cells) - cells.count(None) > 1 for cells in head) > 1
        scores.append((matches, tabular, bool(head)))
    best = [title for title, score in zip(visible, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and any(max(scores)):
        titles = ", ".join(map(repr, best))
        remedy = advice("Choose one with {}: {}.", offered("sheet"), titles) or f"Keep one of them: {titles}."
        raise TableError(f"{source}: several sheets could be meant. {remedy}")
    return best[0]
