"""From the text of a CSV or TSV file to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from .cells import Row, from_field, is_measurement
from .errors import MAX_CELLS, TableError, check_size
from .numerals import is_numeral

_DELIMITERS = "\t;,|"  # ties go to the earlier: commas are common inside cells, tabs are not
_SPACES = " "
_ONE_COLUMN = "\0"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 500_000


def split(text: str, source: str) -> tuple[list[Row], str]:
    """The rows that are not empty, and the delimiter between their cells."""
    check_size(source, max(text.count("\n"), text.count("\r")), 1)
    if fenced := re.fullmatch(r"```\w*([\r\n].*[\r\n])```\s*", text, re.S):
        text = fenced[1]
    if declared := re.match(r'"?sep=([^\r\n"])"?[;,\t]*(?=[\r\n])', text, re.I):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _detect(text[:_SAMPLE_CHARACTERS].lstrip("\r\n"))
    if delimiter != _SPACES and text.count(delimiter) > MAX_CELLS:
        raise TableError(f"{source}: more than the limit of {MAX_CELLS:,} cells.")
    if delimiter == _SPACES:
        return _collect((line.split() for line in io.StringIO(text, newline="")), source), delimiter
    return _collect(_records(_unpadded(text, delimiter), delimiter, strict=True), source), delimiter


def _unpadded(text: str, delimiter: str) -> str:
    """The text without spaces after the closing quote of a cell, which the csv module takes for a fault."""
    mark = re.escape(delimiter)
    if not re.search(rf'" +(?:[{mark}\r\n]|\Z)', text):
        return text
    return re.sub(rf'(?<![^{mark}\r\n]) *+("(?:[^"]++|"")*+")(?: ++(?![^{mark}\r\n]))?', r"\1", text)


def _records(text: str, delimiter: str, *, strict: bool = False) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _collect(records: Iterable[list[str]], source: str) -> list[Row]:
    rows: list[Row] = []
    number = width = 0
    try:
        for number, fields in enumerate(records, 1):
            if len(fields) > width or number % 1024 == 0:
                width = max(width, len(fields))
                check_size(source, len(rows) + 1, width)
            cells = list(map(from_field, fields))
            if any(cells):
                rows.append((number, cells))
    except csv.Error as error:
        if "limit" in str(error):
            problem = f"a cell is longer than {csv.field_size_limit():,} characters, or its quote is never closed."
        else:
            problem = 'a quote (") opens a cell but does not close at its end. Close it, and double any quote inside.'
        raise TableError(f"{source}, row {number + 1}: {problem}") from None
    return rows


def _detect(sample: str) -> str:
    lines = list(islice(filter(str.strip, io.StringIO(sample, newline="")), _SAMPLE_ROWS))
    scores = {delimiter: _score(sample, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] and best in "\t;":
        return best
    body = [line.strip() for line in lines[1:]]
    if body and "," not in lines[0] and len(lines[0].split()) == 1 and all(map(is_numeral, body)):
        return _ONE_COLUMN
    spaced = sum(len(words) > 1 and all(map(is_measurement, words)) for words in map(str.split, lines))
    if spaced and 2 * spaced >= len(lines):
        return _SPACES
    if not scores[best] or (body and best not in lines[0] and all(map(is_numeral, body))):
        return _ONE_COLUMN
    return best


def _score(sample: str, delimiter: str) -> int:
    """How many rows the delimiter splits, counting twice those that it splits alike; 0 if it splits few."""
    widths: Counter[int] = Counter()
    try:
        for fields in islice(filter(None, _records(sample, delimiter)), _SAMPLE_ROWS):
            widths[len(fields)] += 1
    except csv.Error:
        pass  # the rows before the fault are evidence enough, and the full read reports it
    unsplit = widths.pop(1, 0)
    if not widths or 4 * widths.total() < unsplit:
        return 0
    return widths.total() + max(widths.values())
