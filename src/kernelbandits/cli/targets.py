"""Which files a report, or the results of an experiment, may be written over."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kernelbandits._files import replacing

_SETTINGS = "settings.json"
_TABLES = r"(summary(-\d+)?|differences|runs|curves|sensitivity)\.csv"


def check_replaceable(path: Path, allowed: bool, kind: str) -> None:
    """Refuse a study, a folder or a read-only file and, unless it is `allowed`, any other file that is not empty."""
    from kernelbandits.io.sheets.overwriting import refuse_database

    refuse_database(path)
    if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"{path} is {'a folder' if path.is_dir() else 'read-only'}. Choose another --out.")
    if not allowed and path.is_file() and path.stat().st_size:
        raise ValueError(f"{path} exists and is not {kind}. Move it, choose another --out, or add --overwrite.")


def check_results_folder(folder: Path, overwrite: bool, figure: str = "regret") -> None:
    """Refuse a folder in which an experiment would replace a file that no earlier experiment wrote."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ValueError(f"{nearest} is {'read-only' if nearest.is_dir() else 'not a folder'}. Choose another --out.")
    names = rf"{_TABLES}|(regret|{re.escape(figure)})\.(png|svg)|{re.escape(_SETTINGS)}"
    allowed = overwrite or _holds_results(folder)
    for path in sorted(folder.glob("*")):
        if re.fullmatch(names, path.name, re.IGNORECASE):
            check_replaceable(path, allowed, "a result of an earlier experiment")


def _holds_results(folder: Path) -> bool:
    try:
        return "kernelbandits" in json.loads((folder / _SETTINGS).read_bytes())["versions"]
    except (OSError, ValueError, TypeError, KeyError):
        return False


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder to write into. Its files replace those of `folder` only once all have been copied."""
    with tempfile.TemporaryDirectory() as staging, ExitStack() as replacements:
        yield Path(staging)
        folder.mkdir(parents=True, exist_ok=True)
        # The last to be copied is the first to be put in place, and the settings mark the others as results.
        for path in sorted(Path(staging).iterdir(), key=lambda path: path.name == _SETTINGS):
            replacements.enter_context(replacing(folder / path.name)).write_bytes(path.read_bytes())
