"""A study opened by one command."""

import gc
from pathlib import Path
from typing import Self

from kernelbandits import Bandit
from kernelbandits._phrases import listed
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.storage.location import redact, resolve

# Python's collection at exit would spend a third of a short command on the modules imported so far. Frozen objects may
# never be finalised, so a command that runs a user's Python, whose files could be open, must not import this module.
gc.freeze()


class Session(Schema):
    """Closes its bandit on leaving a `with` block. `file` is the study's SQLite file, or None if a server holds it."""

    def __init__(self, location: str) -> None:
        super().__init__(Bandit.load(location))
        self.location = redact(location)
        self.file = target if isinstance(target := resolve(location), Path) else None

    @property
    def to_fill_in(self) -> str:
        return listed(list(map(repr, self.rewards.values())))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.bandit.close()


def name_of(location: str) -> str:
    """For a heading."""
    return Path(redact(location)).name
