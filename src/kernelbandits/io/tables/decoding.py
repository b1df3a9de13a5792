"""From the bytes of a file that should hold a table to its text, or to the reason why it has none."""

import gzip
import io
import re
import zlib

from kernelbandits import _text
from kernelbandits._wording import advice, named, offered, sentences, use

from .errors import MAX_BYTES, TableError

_FOREIGN = {b"%PDF-": "a PDF document", b"SQLite format 3": "an SQLite database"}
_GARBLED = re.compile("[À-ÿ]{4}")  # no Western word has so many accented letters in a row


def decode(data: bytes, source: str, encoding: str | None, notes: list[str]) -> str:
    """Decode a text file, adding a note if it is not Unicode."""
    for magic, what in _FOREIGN.items():
        if data.startswith(magic):
            raise TableError(f"{source}: this is {what}. Save it as .xlsx or .csv.")
    used = encoding or _text.encoding_of(data)
    try:
        text = _text.decode(data, used)
    except LookupError:
        raise TableError(
            f"{source}: {named('encoding')} {encoding!r} is unknown. Try utf-8, utf-16 or cp1252."
        ) from None
    except UnicodeError as error:
        raise _wrong_encoding(source, data.count(b"\n", 0, getattr(error, "start", 0)) + 1, encoding) from None
    if "\0" in text:
        remedy = advice("If it is text, {}.", use("encoding", verb="name its"))
        raise TableError(sentences(f"{source}: this is not a text file or a workbook.", remedy))
    if encoding is None and used == "cp1252" and re.search(r"[^\x00-\x7f\xa0]", text):
        if garbled := _GARBLED.search(text):
            raise _wrong_encoding(source, text.count("\n", 0, garbled.start()) + 1, None)
        remedy = advice("; if letters look wrong, {}", use("encoding", verb="use"))
        notes.append(f"The file is not UTF-8 and was read as Windows-1252{remedy}.")
    if re.match(r"\s*<(\?xml|!doctype|html|table)", text[:200], re.I):
        raise TableError(f"{source}: this is an HTML or XML document. Save it as .xlsx or .csv.")
    return text


def _wrong_encoding(source: str, row: int, encoding: str | None) -> TableError:
    cause = f"{source}, row {row}: this is not {encoding or 'Unicode or Western European'} text."
    remedy = advice("Name the file's encoding with {}, such as cp1250, cp1251, gbk or shift_jis.", offered("encoding"))
    return TableError(sentences(cause, remedy))


def gunzipped(data: bytes, source: str) -> bytes:
    """A file that is not gzipped stays as it is."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            data = stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise TableError(f"{source}: the gzip file is damaged ({error}).") from None
    if len(data) > MAX_BYTES:
        raise TableError(f"{source}: unpacks to more than the limit of {MAX_BYTES >> 20} MiB.")
    return data
