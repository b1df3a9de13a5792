"""A setup as JSON and back. Only the classes listed here are ever built from a file."""

import dataclasses
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from kernelbandits import policies
from kernelbandits.gp.kernels import Linear, Matern, Precomputed, SquaredExponential
from kernelbandits.gp.kernels.base import Product, Scaled, Sum
from kernelbandits.gp.model import Model
from kernelbandits.spaces import Context, coding
from kernelbandits.study.setup import Setup

_POLICIES: list[Any] = [cls for name in policies.__all__ if dataclasses.is_dataclass(cls := getattr(policies, name))]
_KERNELS = [SquaredExponential, Matern, Linear, Precomputed, Sum, Product, Scaled]
_CLASSES: dict[str, Any] = {c.__name__: c for c in [Model, timedelta, *_KERNELS, *_POLICIES]}
_FIELDS = [field.name for field in dataclasses.fields(Setup)]
_PLAIN_JSON = ("labels", "default_reward")


class Own(NamedTuple):
    """Stands for a setting that uses a class of the user's own, of which only the name was stored."""

    name: str


class _NotStorable(Exception):
    """A value is of a class of the user's own."""


def encode(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    name = type(value).__name__
    if coding.CLASSES.get(name) is type(value):
        return coding.encode_space(value)
    if _CLASSES.get(name) is not type(value):
        raise _NotStorable(getattr(value, "__name__", name))
    if isinstance(value, timedelta):
        return {"type": name, "seconds": value.total_seconds()}
    if isinstance(value, Precomputed):
        return {"type": name, "matrix": value.values.tolist()}
    return {"type": name} | {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] in coding.CLASSES:
        return coding.decode_space(value)
    return _CLASSES[value["type"]](**{key: decode(item) for key, item in value.items() if key != "type"})


def to_header(setup: Setup) -> dict[str, Any]:
    """A study with no cost lacks that key, so that the release before it can open the study."""
    return encode_settings({name: getattr(setup, name) for name in _FIELDS if name != "cost" or setup.cost})


def encode_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _encode_setting(name, value) for name, value in settings.items()}


def _encode_setting(name: str, value: Any) -> Any:
    """A user's own class or function is stored by name only, as a reminder to pass it again."""
    if name == "metrics":
        return [[metric, _encode_setting("model", model)] for metric, model in value]
    try:
        return value if name in _PLAIN_JSON else encode(value)
    except _NotStorable as error:
        rest = {"rest": encode(dataclasses.replace(value, kernel=None))} if name == "model" else {}
        return {"own": str(error)} | rest


def decode_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A field of `Setup` that is missing keeps its default; one that is unknown is an error."""
    if unknown := stored.keys() - _FIELDS:
        raise KeyError(min(unknown))
    return {name: _decode_setting(name, value) for name, value in stored.items()}


def _decode_setting(name: str, value: Any) -> Any:
    if name == "metrics":
        return [(metric, _decode_setting("model", model)) for metric, model in value]
    if name in _PLAIN_JSON:
        return value
    if name == "context" and value:
        return coding.decode_space(value, Context)
    return Own(value["own"]) if is_own(name, value) else decode(value)


def is_own(name: str, stored: Any) -> bool:
    """Whether a stored setting lacks a class of the user's own."""
    if name == "metrics":
        return any(is_own("model", model) for _, model in stored)
    return name not in _PLAIN_JSON and isinstance(stored, dict) and "own" in stored


def changes_assumptions(header: dict[str, Any], setup: Setup, given: dict[str, Any]) -> bool:
    """Whether what was given on opening is another model than the stored one, or brings other kernels."""
    assumed = (
        given.keys()
        if setup.policy._other_models(setup.models[setup.goal.primary_metric])
        else given.keys() - {"policy"}
    )
    return not all(_is_as_stored(header.get(name, {}), to_header(setup)[name]) for name in assumed)


def _is_as_stored(stored: Any, encoded: Any) -> bool:
    """By what was stored: of a user's own class that is the name alone, and older studies lack newer fields."""
    if not isinstance(stored, dict):
        return bool(stored == encoded)
    return all(encoded.get(key) == value for key, value in stored.items())


def require_own_parts(settings: Mapping[str, Any]) -> None:
    """Refuse settings that need a user's own model or policy, which was not given."""
    for name, value in settings.items():
        for part in dict(value).values() if name == "metrics" else [value]:
            if isinstance(part, Own):
                raise ValueError(
                    f"this study's {name} uses your own {part.name}, which cannot be stored; "
                    f"use Bandit.load(..., {name}=...)"
                )
