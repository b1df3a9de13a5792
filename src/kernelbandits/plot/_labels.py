"""Users' text, made to fit a figure."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import takewhile

from kernelbandits import _phrases

AXIS_WIDTH = 36  # characters that fit along a small figure
FEW_LABELS = 5  # so few have room for more than a line each
MANY_LABELS = 12  # more get small letters
LABEL_WIDTH = 24  # characters on a line of a category's label
NARROW_LABEL_WIDTH = 14  # the same, beside an upright axis on a phone


def fitted(value: object, width: int = 40, lines: int = 2) -> str:
    """On so many lines. A text that is too long loses its middle."""
    text = str(value)
    room = width * lines
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-((room - 1) // 2) :]}"
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    rows = textwrap.wrap(text, width)
    if len(rows) > lines:  # breaking at spaces has wasted too much
        rows = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(rows)


def settings(values: Mapping[str, object]) -> str:
    return _phrases.settings(values, digits=4)


def tick_labels(categories: Sequence[str], width: int = LABEL_WIDTH) -> list[str]:
    """If they are too long, they first lose the words at the start and the end that all of them share."""
    if len(categories) > 1 and max(map(len, categories)) > width:
        words = _without_shared_start([re.split(r"(?<=[\s_/-])", text) for text in categories])
        categories = ["".join(each[::-1]) for each in _without_shared_start([each[::-1] for each in words])]
    return [fitted(text, width, lines=2 if len(categories) <= FEW_LABELS else 1) for text in categories]


def slant(labels: Sequence[str]) -> int:
    """The angle in degrees at which they fit along a small figure."""
    if len(labels) * longest_line(labels) <= AXIS_WIDTH:
        return 0
    return 90 if len(labels) > MANY_LABELS else 40


def longest_line(labels: Sequence[str]) -> int:
    return max((len(line) for label in labels for line in label.splitlines()), default=0)


def _without_shared_start(texts: list[list[str]]) -> list[list[str]]:
    """Each keeps at least one of its words."""
    places = zip(*(words[:-1] for words in texts), strict=False)
    shared = len(list(takewhile(lambda place: len(set(place)) == 1, places)))
    return [["…", *words[shared:]] for words in texts] if shared else texts
