"""Events as they are stored: `[kind, {field: value}]`, without the fields that have their default.

The names of kinds and of fields are part of the format. docs/storage.md lists them.
"""

from dataclasses import fields
from typing import Any

from kernelbandits.ledger import events
from kernelbandits.ledger.events import Event

KINDS: dict[str, Any] = {
    "ask": events.Ask,
    "tell": events.Tell,
    "observe": events.Observe,
    "fail": events.Fail,
    "expire": events.Expire,
    "fit": events.Fit,
    "add_arms": events.AddArms,
    "retire_arms": events.RetireArms,
    "refute": events.Refute,
}
_NAMES = {kind: name for name, kind in KINDS.items()}
_DEFAULTS = {kind: {field.name: field.default for field in fields(kind)} for kind in _NAMES}

UPGRADE = ["this study was upgraded to format 2; upgrade kernelbandits to read it"]
"""Follows the last event of format 1. An older release that has the study open stops here, and quotes it."""


def encode(event: Event) -> list[Any]:
    defaults = _DEFAULTS[type(event)].items()
    return [
        _NAMES[type(event)],
        {name: value for name, default in defaults if (value := getattr(event, name)) != default},
    ]


def decode(stored: list[Any]) -> Event | None:
    """None if it has another form, as every event of format 1 has.

    A field that this release does not know is an error, since its meaning would be lost.
    """
    kind = KINDS.get(stored[0])
    return kind(**stored[1]) if kind and len(stored) == 2 and type(stored[1]) is dict else None
