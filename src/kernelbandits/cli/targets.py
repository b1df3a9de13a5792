"""Which files a report, or the results of an experiment, may be written over."""

import os
from pathlib import Path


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
    from kernelbandits.simulation.folders import holds_results, named_as_results

    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ValueError(f"{nearest} is {'read-only' if nearest.is_dir() else 'not a folder'}. Choose another --out.")
    allowed = overwrite or holds_results(folder)
    for path in named_as_results(folder, figure):
        check_replaceable(path, allowed, "a result of an earlier experiment")
