"""Spaces and their parameters as JSON and back, for stored studies and frozen policies."""

import dataclasses
from typing import Any

from kernelbandits.spaces.arms import Arms
from kernelbandits.spaces.box import Box
from kernelbandits.spaces.context import Context
from kernelbandits.spaces.frames import Labels
from kernelbandits.spaces.parameters import Choice, Integer, Real
from kernelbandits.spaces.vectors import Vector

CLASSES: dict[str, Any] = {each.__name__: each for each in (Arms, Box, Context, Real, Integer, Choice, Vector)}


def encode_space(value: Any) -> dict[str, Any]:
    """Of one of the `CLASSES`."""
    name = type(value).__name__
    if isinstance(value, Box):
        return {"type": "Box", "parameters": [[name, encode_space(each)] for name, each in value.declared.items()]}
    if isinstance(value, Arms):
        table = [[name, column] for name, column in value.table().items()]
        categories = [name for name, column in value.columns.items() if column.categories]
        return {"type": "Arms", "table": table, "categories": categories, "index": value._index_digest}
    if isinstance(value, Choice):
        given = {"other": value.other, "when": value.when}
        return {"type": name, "values": list(value.values)} | {key: item for key, item in given.items() if item}
    if isinstance(value, Real) and not value.has_range:
        return {"type": name, "log": value.log}
    return {"type": name} | {key: item for key, item in dataclasses.asdict(value).items() if item or key != "when"}


def decode_space(stored: dict[str, Any], box: type[Box] = Box) -> Any:
    if stored["type"] == "Box":
        return box({name: decode_space(each) for name, each in stored["parameters"]})
    if stored["type"] == "Arms":
        categories = stored.get("categories", ())
        arms = Arms({name: Labels(column) if name in categories else column for name, column in stored["table"]})
        arms._index_digest = stored.get("index")
        return arms
    return CLASSES[stored["type"]](**{key: item for key, item in stored.items() if key != "type"})
