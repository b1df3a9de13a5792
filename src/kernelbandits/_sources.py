"""A digest of this package's own code, for whatever must not outlive a change to it."""

import hashlib
from collections.abc import Collection
from pathlib import Path


def file_digest(path: Path) -> str:
    """The same for a source file with Windows line ends as for one without."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def sources_digest(*patterns: str) -> str:
    """The digest of a few of the source files."""
    paths = sorted(path for pattern in patterns for path in Path(__file__).parent.glob(pattern) if path.name[0] != ".")
    return hashlib.sha256("".join(map(file_digest, paths)).encode()).hexdigest()


def package_digest(*versions: str, without: Collection[str] = ()) -> str:
    """The digest of the source files, except the folders in `without`, and of some dependencies' `versions`."""
    root = Path(__file__).parent
    names = sorted(path.relative_to(root).as_posix() for path in root.rglob("[!.]*.py"))  # no editor's lock files
    files = [
        (name, file_digest(root / name)) for name in names if not name.startswith(tuple(f"{each}/" for each in without))
    ]
    return hashlib.sha256(ascii([versions, files]).encode()).hexdigest()
