"""A setup as JSON and back. Only the classes listed here are ever built from a file."""

import dataclasses
from typing import Any

from kernelbandits import policies
from kernelbandits.kernels import Linear, Matern, Precomputed, SquaredExponential
from kernelbandits.kernels.base import Product, Scaled, Sum
from kernelbandits.model import Model
from kernelbandits.spaces import Arms, Box, Choice, Integer, Real
from kernelbandits.spaces.frames import Labels
from kernelbandits.study.setup import Setup

_POLICIES: list[Any] = [cls for name in policies.__all__ if dataclasses.is_dataclass(cls := getattr(policies, name))]
_KERNELS = [SquaredExponential, Matern, Linear, Precomputed, Sum, Product, Scaled]
_CLASSES: dict[str, Any] = {c.__name__: c for c in [Real, Integer, Choice, Arms, Model, *_KERNELS, *_POLICIES]}
_FIELDS = [field.name for field in dataclasses.fields(Setup)]


class _NotStorable(Exception):
    """A value is of a class of the user's own."""


def encode(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Box):
        return {"type": "Box", "parameters": [[name, encode(p)] for name, p in value.columns.items()]}
    name = type(value).__name__
    if _CLASSES.get(name) is not type(value):
        raise _NotStorable(getattr(value, "__name__", name))
    if isinstance(value, Arms):
        return _encode_arms(value)
    if isinstance(value, Choice):
        return {"type": name, "values": list(value.values)}
    if isinstance(value, Precomputed):
        return {"type": name, "matrix": value.values.tolist()}
    return {"type": name} | {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] == "Arms":
        return _decode_arms(value)
    if value["type"] == "Box":
        return Box(dict(decode(value["parameters"])))
    return _CLASSES[value["type"]](**{key: decode(item) for key, item in value.items() if key != "type"})


def _encode_arms(arms: Arms) -> dict[str, Any]:
    table = [[name, column] for name, column in arms.table().items()]
    categories = [name for name, column in arms.columns.items() if column.categories]
    return {"type": "Arms", "table": table, "categories": categories, "index": arms._index_digest}


def _decode_arms(stored: dict[str, Any]) -> Arms:
    categories = stored.get("categories", ())
    arms = Arms({name: Labels(column) if name in categories else column for name, column in stored["table"]})
    arms._index_digest = stored.get("index")
    return arms


def to_header(setup: Setup) -> dict[str, Any]:
    """A user's own class or function is stored by name only, as a reminder to pass it again."""
    header: dict[str, Any] = {}
    for name in _FIELDS:
        try:
            header[name] = setup.labels if name == "labels" else encode(getattr(setup, name))
        except _NotStorable as error:
            header[name] = {"own": str(error)}
    if "own" in header["model"]:
        header["model"]["rest"] = encode(dataclasses.replace(setup.model, kernel=None))
    return header


def changes_assumptions(header: dict[str, Any], setup: Setup, given: dict[str, Any]) -> bool:
    """Whether what was given on opening is another model than the stored one, or brings other kernels."""
    assumed = given.keys() if setup.policy._other_models(setup.model) else given.keys() - {"policy"}
    return not all(_is_as_stored(header.get(name, {}), to_header(setup)[name]) for name in assumed)


def _is_as_stored(stored: dict[str, Any], encoded: dict[str, Any]) -> bool:
    """By what was stored: of a user's own class that is the name alone, and older studies lack newer fields."""
    return all(encoded.get(key) == value for key, value in stored.items())


def missing_parts(header: dict[str, Any], given: dict[str, Any]) -> str | None:
    """The message for a study that needs a user's own model or policy and was not given it."""
    for name in ("model", "policy"):
        if name not in given and "own" in header.get(name, ()):
            own = header[name]["own"]
            return f"this study's {name} uses your own {own}, which cannot be stored; use Bandit.load(..., {name}=...)"
    return None


def from_header(header: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `Setup`. A field that is missing keeps its default; one that is unknown is an error."""
    if unknown := header.keys() - _FIELDS:
        raise KeyError(min(unknown))
    if "space" not in header:
        raise KeyError("space")
    stored = {name: value for name, value in header.items() if name not in given}
    return {name: value if name == "labels" else decode(value) for name, value in stored.items()} | given
