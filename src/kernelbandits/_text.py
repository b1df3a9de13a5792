"""The one place where a user's bytes become text."""

# Left to choose among all that it knows, chardet misreads short files.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# chardet expects prose. It takes a header "BMI" for a bitmap's, and UTF-16 that is mostly digits for Chinese in the
# other byte order. Which ASCII character a byte is says nothing about the encoding, so it is shown only letters.
# Bytes up to 16 stay, since UTF-32 numbers its planes with them.
_AS_LETTERS = bytes.maketrans(bytes(range(17, 128)), b"a" * 111)


def encoding_of(data: bytes) -> str:
    """The name of a Unicode encoding, or `cp1252`."""
    import chardet

    sample = data.translate(_AS_LETTERS)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1, compat_names=False)
    return found["encoding"] or "utf-8"


def decode(data: bytes, encoding: str) -> str:
    """The text, without a byte-order mark, or the end mark and padding of old programs."""
    return data.decode(encoding).lstrip("\ufeff").rstrip("\x1a\0")
