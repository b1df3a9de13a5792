"""TOML as people save it."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from kernelbandits import _text
from kernelbandits._checks import shown

MAX_BYTES = 16 * 2**20


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends.

    Raises:
        ValueError: With the file and the line at fault.
    """
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot be read ({error.strerror}).") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB.")
    text = re.sub(r"\r+\n?", "\n", _decode(data, path))
    if fenced := re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.S):
        text = fenced[1]
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError(f"{path}: the values are nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"{path}: this is not valid TOML: {error}.{_advice(text, str(error))}") from None


def _decode(data: bytes, path: str | os.PathLike[str]) -> str:
    with suppress(UnicodeError):
        if "\0" not in (text := _text.decode(data, _text.encoding_of(data))):
            return text
    raise ValueError(f"{path}: this is not a text file in a known encoding. Save it as UTF-8.")


def _advice(text: str, error: str) -> str:
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    causes = {
        "[“”‘’]": 'Use straight quotes (").',
        "[\xa0\u200b\u202f\ufeff]": "It holds an invisible or non-breaking space; type it again.",
        r"\\": "Put text with backslashes in single quotes.",
        r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
        r"=\s*-?\d+,\d": "Write decimals with a point.",
        r"^[^=\"']*([^\x00-\x7f]|\w \w)[^=]*=": "Put a name with spaces or special letters in quotes.",
        r"=\s*(?!true|false)[A-Za-z]": "Put text in quotes.",
    }
    advice = next((f" {advice}" for pattern, advice in causes.items() if re.search(pattern, line[:500])), "")
    return f" The line is {line.strip()[:100]!r}.{advice}"


def choices(name: object, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, and the list."""
    names = {each.lower(): each for each in valid}
    near = get_close_matches(str(name).lower(), names, n=1)
    listed = f"Choose from: {', '.join(names.values())}." if names else "It takes none."
    return f"Did you mean {names[near[0]]!r}? {listed}" if near else listed


def check_keys(table: Any, valid: Iterable[str], where: str) -> None:
    """Refuse what is not a table, or has a key outside `valid`."""
    if not isinstance(table, Mapping):
        raise ValueError(f"{where} must be a table of keys and values, got {shown.repr(table)}.")
    known = list(valid)
    for key in table:
        if key not in known:
            raise ValueError(f"{where}: unknown key {key!r}. {choices(key, known)}")
