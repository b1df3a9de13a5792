"""A folder of results: its settings, which of its files may be written over, and how they are replaced."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kernelbandits._files import replacing
from kernelbandits.simulation.rows import jsonable

SETTINGS = "settings.json"
TABLES = r"(summary(-\d+)?|differences|runs|curves|simple_curves|sensitivity)\.csv"


def write_settings(out: Path, settings: Mapping[str, Any]) -> None:
    """Write `settings.json`, with the versions on which the numbers depend."""
    versions = {name: version(name) for name in ("kernelbandits", "numpy", "scipy", "numba")}
    text = json.dumps(jsonable({**settings, "versions": versions}), indent=2, ensure_ascii=False)
    (out / SETTINGS).write_text(text + "\n", encoding="utf-8")


def named_as_results(folder: Path, figure: str = "regret") -> list[Path]:
    """What an experiment might replace in a folder."""
    names = rf"{TABLES}|(regret|{re.escape(figure)})\.(png|svg)|{re.escape(SETTINGS)}"
    return [path for path in sorted(folder.glob("*")) if re.fullmatch(names, path.name, re.IGNORECASE)]


def holds_results(folder: Path) -> bool:
    """Whether an earlier experiment wrote there."""
    try:
        return "kernelbandits" in json.loads((folder / SETTINGS).read_bytes())["versions"]
    except (OSError, ValueError, TypeError, KeyError):
        return False


def check_free(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that has anything by the name of a result, unless such files are to be replaced."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; the results are several files, so give a folder")
    for path in named_as_results(folder):
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder, where a result would be written; choose another folder")
        if not overwrite:
            raise FileExistsError(f"{path} exists; choose another folder, or pass overwrite=True")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder to write into. Its files replace those of `folder` only once all have been copied."""
    with tempfile.TemporaryDirectory() as staging, ExitStack() as replacements:
        yield Path(staging)
        folder.mkdir(parents=True, exist_ok=True)
        # The last to be copied is the first to be put in place, and the settings mark the others as results.
        for path in sorted(Path(staging).iterdir(), key=lambda path: path.name == SETTINGS):
            replacements.enter_context(replacing(folder / path.name)).write_bytes(path.read_bytes())
