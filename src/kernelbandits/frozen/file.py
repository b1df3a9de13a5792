"""The bytes of a frozen policy: a header of JSON, the arrays that it points to, and a SHA-256 digest of both."""

import hashlib
import json
import math
import struct
from typing import Any

import numpy as np

MAGIC = b"KBPOLICY"
FORMAT = 2  # the latest; a policy is written in the earliest that can hold it, so that older workers load it
MAX_BYTES = 2**28  # the arrays of a policy stay well below this
ALIGNMENT = 64
TYPES = ("<f4", "<f8", "<i8", "<u8", "|b1")

_START = struct.Struct("<8sII")  # the magic, the format and the length of the header
_DIGEST_BYTES = 32


def packed(contents: dict[str, Any], format: int) -> bytes:
    """`contents` is JSON but for its arrays."""
    arrays = bytearray()

    def reference(array: Any) -> dict[str, Any]:
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        assert array.dtype.str in TYPES
        offset = len(arrays)
        arrays.extend(array.tobytes() + bytes(-array.nbytes % ALIGNMENT))
        return {"dtype": array.dtype.str, "shape": array.shape, "offset": offset}

    header = json.dumps(contents, default=reference, allow_nan=False, separators=(",", ":")).encode()
    header += b" " * (-(_START.size + len(header)) % ALIGNMENT)
    body = _START.pack(MAGIC, format, len(header)) + header + arrays
    if len(body) > MAX_BYTES - _DIGEST_BYTES:
        raise ValueError(f"a frozen policy is limited to {MAX_BYTES >> 20} MiB, and this one has {len(body) >> 20:,}")
    return body + hashlib.sha256(body).digest()


def unpacked(data: bytes, source: str) -> tuple[dict[str, Any], bytes]:
    """The contents, whose arrays are read-only, and the digest."""
    if not data.startswith(MAGIC) or len(data) > MAX_BYTES:
        raise ValueError(f"{source} is not a frozen policy")
    body, digest = memoryview(data)[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
    if len(body) < _START.size or hashlib.sha256(body).digest() != digest:
        raise ValueError(f"{source} is damaged or cut short: its checksum does not match")
    _, format, length = _START.unpack_from(body)
    if not 1 <= format <= FORMAT:
        raise ValueError(f"{source} is a frozen policy of format {format}; upgrade kernelbandits to read it")
    header, arrays = body[_START.size : _START.size + length], body[_START.size + length :]

    def resolved(item: dict[str, Any]) -> Any:
        if item.keys() != {"dtype", "shape", "offset"} or item["dtype"] not in TYPES:
            return item
        return np.frombuffer(arrays, item["dtype"], math.prod(item["shape"]), item["offset"]).reshape(item["shape"])

    try:
        return json.loads(bytes(header), object_hook=resolved), digest
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{source} is damaged: cannot read {error!r}") from None
