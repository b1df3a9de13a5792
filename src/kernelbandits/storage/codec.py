"""Strict JSON in UTF-8. Surrogates are passed through, since escaping would fuse adjacent ones."""

import json
from typing import Any, NoReturn

Event = list[Any]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def encode(value: object, kind: type) -> bytes:
    if not isinstance(value, kind):
        raise TypeError(f"Expected a {kind.__name__} to store, not {type(value).__name__}.")
    return _ENCODER.encode(value).encode("utf-8", "surrogatepass")


def decode(data: bytes) -> Any:
    """Return the value, or None if `data` is not JSON."""
    try:
        return _DECODER.decode(data.decode("utf-8", "surrogatepass"))
    except (ValueError, RecursionError):
        return None
