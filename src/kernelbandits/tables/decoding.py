"""From the bytes of a file to its text."""

import codecs
import gzip
import io
import re
import zlib

from .errors import MAX_BYTES, TableError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls) or one with a password",
    b"%PDF-": "a PDF document",
    b"PAR1\x15": "a Parquet file",
    b"SQLite format 3": "an SQLite database",
}
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")


def decode(data: bytes, source: str, encoding: str | None, notes: list[str]) -> str:
    """Decode a text file, gzipped or not, adding a note if its encoding had to be guessed."""
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, source)
    for magic, what in _FOREIGN.items():
        if data.startswith(magic):
            raise TableError(f"{source}: this is {what}. Save it as .xlsx or .csv.")
    encoding = encoding or declared_encoding(data)
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise TableError(f"{source}: --encoding {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        if encoding or _NOT_WESTERN.search(data):
            row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise TableError(
                f"{source}, row {row}: this is not {encoding or 'UTF-8 or Western European'} text. "
                "Name the file's encoding with --encoding, such as cp1250, cp1251, gbk or shift_jis."
            ) from None
        text = data.decode("cp1252")
        if re.search(r"[^\x00-\x7f\xa0]", text):
            notes.append("The file is not UTF-8 and was read as Windows-1252; if letters look wrong, use --encoding.")
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise TableError(f"{source}: this is not a CSV, TSV or XLSX file. If it is text, name its --encoding.")
    if re.match(r"\s*<(\?xml|!doctype|html|table)", text[:200], re.I):
        raise TableError(f"{source}: this is an HTML or XML document. Save it as .xlsx or .csv.")
    return text


def declared_encoding(data: bytes) -> str | None:
    """The encoding shown by a byte-order mark, or by the zero bytes of UTF-16."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:2000]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _gunzip(data: bytes, source: str) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            data = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"{source}: the gzip file is damaged ({error}).") from None
    if len(data) > MAX_BYTES:
        raise TableError(f"{source}: unpacks to more than the limit of {MAX_BYTES >> 20} MiB.")
    return data
