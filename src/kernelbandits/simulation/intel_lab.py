"""The Intel Berkeley lab's log (one reading a line) and the faults of its motes."""

import datetime
import gzip
import math
import re
import zlib
from array import array
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from kernelbandits._text import encoding_of

from .sensor_repair import Floats

_FIELDS = {"temperature": 4, "light": 6}  # date, time, epoch, mote, temperature, humidity, light, voltage
_LINE = re.compile(r"\d{4}-\d\d-\d\d\s+\d\d:\d\d:[\d.]+\s+\d+\s+\d+(\s+(-?\d+\.?\d*(e[-+]?\d+)?|nan)){4}\s*", re.I)
_MOTES = 58
_ROOM = (10.0, 45.0)
_DIP = 5.0
_SLOT_MINUTES = 30
_SAMPLE = 20_000  # the start of a file that shows its layout: some hundred lines


def is_log(path: Path) -> bool:
    """Whether a file has the layout of the lab's ``data.txt``."""
    try:
        with _open(path) as stream:
            lines = [line for line in stream.read(_SAMPLE).splitlines() if line.strip()]
    except (OSError, EOFError, zlib.error):
        return False
    full = [line.split() for line in lines if _LINE.fullmatch(line)]
    # Six sensors after a time stamp have eight fields too, but no voltage at the end.
    return 4 * len(full) > len(lines) and all(not float(fields[7]) > 4 for fields in full[: len(full) // 2 + 1])


def read_log(path: Path, kind: str, notes: list[str]) -> tuple[Floats, list[str], Floats]:
    """Half-hourly medians (times × motes, NaN where there is none), the motes' names, and the times."""
    slots, motes, values = _parse(path, _FIELDS[kind], notes)
    if kind == "temperature":
        values = mask_impossible(values, notes)
    elif count := (values < 0).sum():
        notes.append(f"Discarded {count:,} negative light readings.")
        values = np.where(values < 0, np.nan, values)
    good = ~np.isnan(values)
    if not good.any():
        raise ValueError(f"{path}: no line has a usable {kind} reading.")
    times, row = np.unique(slots[good], return_inverse=True)
    ids, column = np.unique(motes[good], return_inverse=True)
    cell, values = row * len(ids) + column, values[good]
    order = np.lexsort((values, cell))
    cells, first, counts = np.unique(cell[order], return_index=True, return_counts=True)
    readings = np.full((len(times), len(ids)), np.nan)
    readings.flat[cells] = (values[order[first + (counts - 1) // 2]] + values[order[first + counts // 2]]) / 2
    notes.append(f"Took each mote's median per half-hour of {len(values):,} readings, giving {len(times):,} times.")
    return readings, [f"mote {mote:.0f}" for mote in ids], times


def mask_impossible(celsius: Floats, notes: list[str]) -> Floats:
    """Replace by NaN the temperatures that the lab cannot have had."""
    low, high = _ROOM
    if cold := (celsius < low).sum():
        notes.append(f"Discarded {cold:,} glitch readings under {low:g} °C.")
    if hot := (celsius > high).sum():
        notes.append(f"Discarded {hot:,} readings over {high:g} °C, which motes send as their batteries die.")
    return np.where((celsius < low) | (celsius > high), np.nan, celsius)


def mask_flanks(celsius: Floats, notes: list[str]) -> Floats:
    """Replace by NaN the readings on the way into and out of a discarded glitch, in a table of 30-second steps."""
    celsius = celsius.copy()
    count = 0
    for row, mote in np.argwhere(np.isnan(celsius)):
        around = celsius[max(row - 20, 0) : row + 21, mote]
        if not np.isnan(around).all():
            beside = celsius[max(row - 1, 0) : row + 2, mote]
            low = beside < np.nanmedian(around) - _DIP
            beside[low] = np.nan
            count += int(low.sum())
    if count:
        notes.append(f"Discarded {count:,} readings next to a glitch, over {_DIP:g} °C below the local median.")
    return celsius


def _open(path: Path) -> TextIO:
    """A log has millions of lines of digits, so it is streamed in the encoding of its start."""
    with path.open("rb") as stream:
        opener: Any = gzip.open if stream.read(2) == b"\x1f\x8b" else open
    with opener(path, "rb") as stream:
        encoding = encoding_of(stream.read(_SAMPLE))
    return opener(path, "rt", encoding=encoding, errors="replace")  # type: ignore[no-any-return]


def _parse(path: Path, field: int, notes: list[str]) -> tuple[Floats, Floats, Floats]:
    slots, motes, values = array("d"), array("d"), array("d")
    slot_of: dict[tuple[str, str], int] = {}
    short = unusable = strangers = 0
    try:
        with _open(path) as stream:
            for line in stream:
                fields = line.split()
                if len(fields) != 8:  # with a field absent, the others cannot be told apart
                    short += bool(fields)
                    continue
                try:
                    mote, value = int(fields[3]), float(fields[field])
                    minute = (fields[0], fields[1][:5])
                    slot = slot_of.get(minute) or slot_of.setdefault(minute, _slot(*minute))
                except ValueError:
                    unusable += 1
                    continue
                if not math.isfinite(value):
                    unusable += 1
                elif not 1 <= mote <= _MOTES:
                    strangers += 1
                else:
                    slots.append(slot)
                    motes.append(mote)
                    values.append(value)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: the file is damaged or cut short ({error}). Download it again.") from error
    for count, what in (
        (short, "that do not have eight fields"),
        (unusable, "whose reading is missing or unreadable"),
        (strangers, f"whose mote is not one of 1 to {_MOTES}"),
    ):
        if count:
            notes.append(f"Dropped {count:,} lines {what}.")
    return np.asarray(slots), np.asarray(motes), np.asarray(values)


def _slot(date: str, time: str) -> int:
    moment = datetime.datetime.fromisoformat(f"{date} {time}")
    return (moment.toordinal() * 1440 + moment.hour * 60 + moment.minute) // _SLOT_MINUTES
