"""The token that a server makes for itself, and the file that keeps it for restarts.

The file is in the user's own state folder, since a study's folder may be shared or read-only, and a URL has none.
"""

import hashlib
import os
import re
import secrets
import stat
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from kernelbandits._files import is_own
from kernelbandits.storage import Journal
from kernelbandits.storage.catalog import Catalog

TOKEN_BYTES = 24  # as in Jupyter


class Token(NamedTuple):
    """A server's secret. One that the user has given is never printed."""

    text: str
    is_given: bool


class TokenFileError(ValueError):
    """The token's file cannot be written, or cannot be trusted."""


def new_token() -> str:
    return secrets.token_hex(TOKEN_BYTES)


def token_path(studies: str | Catalog) -> Path:
    """Where this user's token is kept for a catalog, or for the study at a location, which must exist."""
    if isinstance(studies, Catalog):
        identity = studies.identity
    else:
        with closing(Journal.open(studies)) as journal:
            identity = journal.identity
    name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:32]
    return user_state_path("kernelbandits", appauthor=False) / "tokens" / name


def kept_token(path: Path) -> str:
    """The token in a file, which is made if there is none."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(path.parent, path.parent.stat(), forbidden=stat.S_IWGRP | stat.S_IWOTH)
        if not os.path.lexists(path):
            _create(path)
        return _read(path)
    except OSError as error:
        raise TokenFileError(f"cannot keep a token in {path.parent}: {error.strerror}.") from None


def _create(path: Path) -> None:
    """The file appears whole and private. Of two servers that start together, both get the first one's token."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
        file.write(f"{new_token()}\n")
        file.flush()
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(file.name, path)


def _read(path: Path) -> str:
    if not stat.S_ISREG(path.lstat().st_mode):
        raise TokenFileError(f"{path} is not a plain file. Delete it, and a new token will be made.")
    with path.open(encoding="ascii", errors="replace") as file:
        _require_private(path, os.fstat(file.fileno()), forbidden=stat.S_IRWXG | stat.S_IRWXO)
        token = file.read().strip()
    if not re.fullmatch(f"[0-9a-f]{{{2 * TOKEN_BYTES}}}", token):
        raise TokenFileError(f"{path} holds no token. Delete it, and a new one will be made.")
    return token


def _require_private(path: Path, status: os.stat_result, *, forbidden: int) -> None:
    """Windows has no modes; there the folder lies in the user's profile, which is private."""
    if not is_own(status) or (sys.platform != "win32" and status.st_mode & forbidden):
        raise TokenFileError(f"other users have access to {path}. Delete it, and a new token will be made.")
