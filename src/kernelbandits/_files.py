"""Writing a file whole or not at all, and no more readable than the file that it was made from."""

import os
import secrets
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PRIVATE = 0o600
_reading_umask = threading.Lock()


@contextmanager
def replacing(path: Path, source: Path | None = None) -> Iterator[Path]:
    """Yield a temporary file to write, which takes the place of `path` unless the block raises an error.

    A link is followed. A pipe or a device cannot be replaced, so it is yielded itself.

    Args:
        path: The file to create or replace. If it exists, its mode and its group are kept.
        source: The file that the contents come from. Whoever may not read that may not read the new file either.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        create(temporary, source, like=target if target.exists() else None)
        yield temporary
        with temporary.open("r+b") as stream:
            os.fsync(stream.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def create(path: Path, source: Path | None, like: Path | None = None) -> None:
    """Create an empty file, with the mode and the group of `like`, that only the readers of `source` may read."""
    old, origin = like.stat() if like else None, source.stat() if source else None
    is_private = origin is not None and not origin.st_mode & stat.S_IROTH
    if not is_private and old is None:
        path.touch(exist_ok=False)
        return
    mode = stat.S_IMODE(old.st_mode) if old else 0o666 & ~_umask()
    path.touch(PRIVATE, exist_ok=False)  # from the start, as a later chmod does not shut out those who have it open
    group = old.st_gid if old else path.stat().st_gid
    if origin and is_private:
        mode &= ~stat.S_IRWXO
        if origin.st_mode & stat.S_IRGRP:
            group = origin.st_gid
        else:
            mode &= ~stat.S_IRWXG
    set_permissions(path, mode, group)


def set_permissions(path: Path, mode: int, group: int) -> None:
    """If the file cannot have that group, as the user is not in it, its own group gets only what everyone gets."""
    if group != path.stat().st_gid:
        try:
            os.chown(path, -1, group)
        except OSError:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # from a file system that has no modes, such as FAT
        path.chmod(mode)


def create_private(path: Path) -> bool:
    """Create an empty file for its owner alone, unless the path is taken. Return whether it was created."""
    try:
        path.touch(PRIVATE, exist_ok=False)
    except FileExistsError:
        return False
    return True


def is_own(status: os.stat_result) -> bool:
    """Whether a file belongs to this process's user. Windows reports no owners."""
    return sys.platform == "win32" or status.st_uid == os.geteuid()


def _umask() -> int:
    """It can only be read by setting it. Meanwhile, a file that another thread creates is private."""
    with _reading_umask:  # or a second thread could put back the first one's stand-in
        mask = os.umask(0o077)
        os.umask(mask)
    return mask
