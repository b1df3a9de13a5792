"""Telling files from servers, and showing either without its password."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from .errors import RefusedError

_SERVER = re.compile(r"postgres(?:ql)?(?:\+psycopg)?://", re.IGNORECASE)
_FILE = re.compile(r"sqlite(?:\+pysqlite)?:///", re.IGNORECASE)
_NOT_A_PATH = re.compile(r"://|^\s*(?:postgres(?:ql)?|sqlite)(?:\+\w+)?(?::|//)|password\s*=", re.IGNORECASE)
_SCHEME_OR_DRIVE = re.compile(r"\s*[\w+.:-]*?:/+|[A-Za-z]:\\")
_KEY = re.compile(r"(?<![\w%])([\w%]+)\s*=")
_SECRET_KEY = re.compile(r"pass(?:word|wd)?$|pwd$|secret$|token$|_key$", re.IGNORECASE)
_LAST_STUDY = re.compile(r"&study=[^&]*\Z")
_HOSTS = re.compile(r"(?:(?:\[[^\]]*\]|[^:,/?\[]*)(?::\d+)?(?:,|(?=[/?]|\Z)))+?(?=[/?]|\Z)")


def redact(location: str | os.PathLike[str]) -> str:
    """Return the location as text with passwords replaced by `***`. Where a URL is ambiguous, more is hidden."""
    text = os.fsdecode(location)
    shown, position = "", 0
    for start, stop in sorted(_userinfo_secret(text) + _query_secret(text)):
        if start > position or not shown:
            shown += text[position:start] + "***"
        position = max(position, stop)
    return shown + text[position:]


def _userinfo_secret(text: str) -> list[tuple[int, int]]:
    prefix = _SCHEME_OR_DRIVE.match(text)
    start = prefix.end() if prefix else 0
    colon, at = text.find(":", start), text.rfind("@")
    if 0 <= colon < at:
        return [(colon + 1, at)]
    if colon >= 0 and at < 0 and _NOT_A_PATH.search(text) and not _FILE.match(text) and not _HOSTS.match(text, start):
        return [(colon + 1, len(text))]  # not a port, so perhaps a password that lacks its "@host"
    return []


def _query_secret(text: str) -> list[tuple[int, int]]:
    for key in _KEY.finditer(text):
        if _SECRET_KEY.search(unquote(key[1])):
            study = _LAST_STUDY.search(text, key.end())  # any other "&" may be part of the password
            return [(key.end(), study.start() if study else len(text))]
    return []


def resolve(location: str | os.PathLike[str]) -> Path | str:
    """Return the absolute path of a SQLite file, or a `postgresql://` URL."""
    text = os.fsdecode(location)
    if server := _SERVER.match(text):
        return "postgresql://" + text[server.end() :]
    if file := _FILE.match(text):
        text = text[file.end() :]
        if "?" in text:
            raise RefusedError(f"{redact(location)}: a SQLite URL takes no options, and a file holds one study.")
    if _NOT_A_PATH.search(text) or "\0" in text or text in ("", ":memory:"):
        raise RefusedError(
            f"{redact(location)!r} is not the location of a study. "
            "Give a file's path, sqlite:///path or postgresql://user@host/database."
        )
    return Path(os.path.realpath(os.path.expanduser(text)))
