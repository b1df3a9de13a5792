"""Events as they are stored: `[kind, {field: value}]`, without the fields that have their default.

The names of kinds and of fields are part of the format. docs/storage.md lists them.
"""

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

UPGRADE = ["this study was upgraded to format 2; upgrade kernelbandits to read it"]
"""Follows the last event of format 1. An older release that has the study open stops here, and quotes it."""


def encode(event: Event) -> list[Any]:
    defaults = event._field_defaults
    fields = zip(event._fields, event, strict=True)
    return [
        _NAMES[type(event)],
        {name: value for name, value in fields if name not in defaults or value != defaults[name]},
    ]


def holds(stored: list[Any]) -> bool:
    """Whether a stored event has this form. None of format 1 does."""
    return stored[0] in KINDS and isinstance(stored[-1], dict)


def decode(stored: list[Any]) -> Event:
    """A field that this release does not know is an error, since its meaning would be lost."""
    name, fields = stored
    return KINDS[name](**fields)  # type: ignore[no-any-return]
