"""The one place where a user's bytes become text."""

# Left to choose among all that it knows, chardet misreads short files.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(data: bytes) -> str:
    """The name of a Unicode encoding, or `cp1252`."""
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, compat_names=False)
    return found["encoding"] or "utf-8"


def decode(data: bytes, encoding: str) -> str:
    """The text, without a byte-order mark, or the end mark and padding of old programs."""
    return data.decode(encoding).lstrip("\ufeff").rstrip("\x1a\0")
