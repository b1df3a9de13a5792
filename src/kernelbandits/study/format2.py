"""Events as they are stored: `[kind, {field: value}]`, without the fields that have their default.

The names of kinds and of fields are part of the format. docs/storage.md lists them.
"""

import sys
from dataclasses import fields, replace
from typing import Any

from kernelbandits._censored import to_json
from kernelbandits.study import header
from kernelbandits.study.header import decode_settings, encode_settings
from kernelbandits.study.ledger import events
from kernelbandits.study.ledger.events import Event
from kernelbandits.study.ledger.measurement import Measurement, measures_of

KINDS: dict[str, Any] = {
    "ask": events.Ask,
    "tell": events.Tell,
    "observe": events.Observe,
    "amend": events.Amend,
    "retract": events.Retract,
    "restore": events.Restore,
    "retime": events.Retime,
    "note": events.Note,
    "key": events.Key,
    "memo": events.Memo,
    "fail": events.Fail,
    "amend_to_fail": events.AmendToFail,
    "expire": events.Expire,
    "fit": events.Fit,
    "earlier": events.Earlier,
    "add_arms": events.AddArms,
    "retire_arms": events.RetireArms,
    "restore_arms": events.RestoreArms,
    "refute": events.Refute,
    "drift": events.Drift,
    "update": events.Update,
}
_NAMES = {kind: name for name, kind in KINDS.items()}
_DEFAULTS = {kind: {field.name: field.default for field in fields(kind)} for kind in _NAMES}

UPGRADE = ["this study was upgraded to format 2; upgrade kernelbandits to read it"]
"""Follows the last event of format 1. An older release that has the study open stops here, and quotes it."""


def encode(event: Event, metrics: tuple[str, ...]) -> list[Any]:
    """`metrics` are the names that the study has for them, if any. What is a vector in an event is stored by name."""
    defaults = _DEFAULTS[type(event)].items()
    given = {name: value for name, default in defaults if (value := getattr(event, name)) != default}
    if measures := given.pop("measures", None):
        reward, n, sem, _ = Measurement.of(metrics, measures)
        given["reward"] = to_json(reward)
        given |= {"n": n} if n != 1 else {}
        given |= {"sem": sem} if sem is not None else {}
    if forecasts := given.pop("forecasts", None):
        given["forecast"] = {name: each for name, each in zip(metrics, forecasts, strict=False) if each} or forecasts[0]
    if type(event) is events.Update:
        given["settings"] = encode_settings(event.settings)
        if event.parameters:
            given["parameters"] = header.encode(event.parameters)
    return [_NAMES[type(event)], given]


def decode(stored: list[Any], metrics: tuple[str, ...]) -> Event | None:
    """None if it has another form, as every event of format 1 has.

    A field that this release does not know is an error, since its meaning would be lost.
    """
    kind = KINDS.get(stored[0])
    if not kind or len(stored) != 2 or type(stored[1]) is not dict:
        return None
    given = stored[1].copy()
    if "reward" in given:
        given["measures"] = measures_of(metrics, given.pop("reward"), given.pop("n", 1), given.pop("sem", None))
    elif forecast := given.pop("forecast", None):
        given["forecasts"] = [forecast.get(name) for name in metrics] or [forecast]
    if given.get("reason"):
        given["reason"] = sys.intern(given["reason"])  # or the ledger would hold a copy for each trial
    event: Event = kind(**given)
    if type(event) is events.Update:
        return replace(event, settings=decode_settings(event.settings), parameters=header.decode(event.parameters))
    return event


def updates_among(journal: list[list[Any]]) -> list[list[Any]]:
    return [stored for stored in journal if stored[0] == "update"]


def settings_changed(first: dict[str, Any], updates: list[list[Any]]) -> dict[str, Any]:
    """The latest value of each setting that was updated since the header `first`, as a header would hold it."""
    changed: dict[str, Any] = {}
    for _, update in updates:
        changed |= update["settings"]
        if "parameters" in update:
            changed |= _boxes_with(dict(update["parameters"]["parameters"]), first | changed)
    return changed


def _boxes_with(changes: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """`spaces.box.boxes_with`, on the stored form, which saves building each box in between."""

    def changed(name: str, old: dict[str, Any]) -> dict[str, Any]:
        new: dict[str, Any] = changes.get(name, old)
        new = new | {"when": old["when"]} if "when" in old else new
        return new | {"values": old["values"] + new["values"]} if name in changes and "values" in old else new

    return {
        kind: box | {"parameters": [[name, changed(name, old)] for name, old in box["parameters"]]}
        for kind in ("space", "context")
        if (box := settings.get(kind)) and box["type"] == "Box"
    }
