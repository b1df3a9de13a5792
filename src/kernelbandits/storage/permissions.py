"""Who may read a copy of a study. It is private while it is written, and then gets the original's permissions.

SQLite gives its journal files the mode of the database, so they need nothing of their own.
"""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o600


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


def copy_permissions(original: os.stat_result, copy: Path) -> None:
    """Give `copy` the original's group and mode. If it cannot have that group, its own gets no more than others do."""
    mode = stat.S_IMODE(original.st_mode) & 0o777
    if copy.stat().st_gid != original.st_gid:
        try:
            os.chown(copy, -1, original.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # a file system without modes, such as FAT
        copy.chmod(mode)
