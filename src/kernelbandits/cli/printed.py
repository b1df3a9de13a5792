"""What a program has printed, read as a result and as notes."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kernelbandits._censored import Bound, Reading, from_json
from kernelbandits._phrases import printable

MOST_KEYS = 100  # that become notes, each of which is a column in an export
MOST_TEXT = 1000  # characters of one note
MOST_LINES = 10
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Printed(NamedTuple):
    """A program's last line.

    Attributes:
        values: Those that it gives, by the results' names.
        unmentioned: The results of which it says nothing. A null or a NaN says that there is none.
        others: Its other JSON keys, as notes.
        problem: Why it gives no value, if so.
    """

    values: dict[str, Reading]
    unmentioned: Sequence[str]
    others: dict[str, Any]
    problem: str | None = None


def lines_of(output: bytes) -> list[str]:
    return _COLOURS.sub("", output.decode(errors="replace")).lstrip("\ufeff").strip().splitlines()


def end_of(lines: Sequence[str]) -> str:
    """As a note that any sheet can hold."""
    return printable("\n".join(line.expandtabs().rstrip() for line in lines[-MOST_LINES:]))[-MOST_TEXT:].strip()


def read_line(line: str, rewards: Sequence[str]) -> Printed:
    if line.startswith("{") or (line and len(rewards) > 1):
        return _read_json(line, rewards)
    text = re.sub(rf"^{re.escape(rewards[0])}\s*[:=]", "", line, flags=re.IGNORECASE)
    problem = f"its last line, {line[-100:]!r}, is not a finite number" if line else "it printed nothing"
    with suppress(ValueError):
        if len(text) < MOST_TEXT:
            number = bound if isinstance(bound := from_json(text), Bound) else float(text)
            return Printed({rewards[0]: number}, (), {}) if _is_finite(number) else Printed({}, (), {}, problem)
    return Printed({}, rewards if text == line else (), {}, problem)


def _read_json(line: str, rewards: Sequence[str]) -> Printed:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        problem = f"its last line, {line[-100:]!r}, is not a JSON object with the keys {list(rewards)}"
        return Printed({}, (), {}, problem)
    others = _notes_of({name: value for name, value in record.items() if name not in rewards})
    unmentioned = [name for name in rewards if name not in record]
    values = {name: from_json(record[name]) for name in rewards if record.get(name) is not None}
    if not values:
        return Printed({}, unmentioned, others, f"its last line, {line[-100:]!r}, has none of the keys {list(rewards)}")
    for name, value in values.items():
        if not _is_finite(value):
            return Printed({}, (), others, f"its {name}, {str(value)[:100]!r}, is not a finite number")
    numbers = {name: value if isinstance(value, Bound) else float(value) for name, value in values.items()}
    return Printed(numbers, unmentioned, others)


def _is_finite(value: object) -> bool:
    return isinstance(value, Bound) or (isinstance(value, int | float) and abs(value) <= sys.float_info.max)


def _notes_of(record: dict[str, Any]) -> dict[str, Any]:
    """A name is spaced as a sheet's header is. What is neither text nor a finite number is kept as its JSON."""
    notes = {}
    for key, value in record.items():
        if (name := printable(" ".join(key.split()))[:MOST_TEXT].strip()) and value is not None:
            if isinstance(value, bool) or not _is_finite(value):
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                value = printable(text)[:MOST_TEXT].strip()
            notes[name] = value
            if len(notes) == MOST_KEYS:
                break
    return notes
