"""Checks that a worker runs the same code as its client, under whose digest the results are kept."""

import pickle
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kernelbandits._sources import file_digest, package_digest

# Taken on import, so that a worker that is upgraded while it runs still gives the digest of the code that it loaded.
LIBRARY = package_digest(np.__version__, without=("cli", "plot", "io/sheets", "simulation/experiments"))

_digest_when_first_used = cache(file_digest)


@dataclass(frozen=True)
class ForSameLibrary:
    """Wraps a pickle, which a process then loads only if it has this process's kernelbandits and NumPy."""

    pickled: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        def load(pickled: bytes, module: str, library: str, numpy_version: str) -> Any:
            """A local function, which cloudpickle sends by value. So it runs on a release that has no such check."""
            if getattr(sys.modules.get(module), "LIBRARY", None) != library:
                raise ValueError(
                    f"a worker on {socket.gethostname()} has other sources of kernelbandits, or another NumPy, than "
                    f"the client (NumPy {np.__version__} there, {numpy_version} here). Install the same on every "
                    "machine, and restart the workers and the client."
                )
            return pickle.loads(pickled)

        return load, (self.pickled, __name__, LIBRARY, np.__version__)


def check_modules(digests: Mapping[str, str]) -> None:
    """Refuse a run if this process has imported its own copy of one of the user's modules, and that copy differs."""
    for name, expected in digests.items():
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and file.endswith(".py") and _digest_when_first_used(Path(file)) != expected:
            raise ValueError(
                f"a worker on {socket.gethostname()} has other sources of {name} than the client, in {file}. "
                "Install the same on every machine, and restart the workers."
            )
