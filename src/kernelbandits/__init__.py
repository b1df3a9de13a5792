"""Kernelized bandits: choose well, round after round, when rewards are noisy and similar choices pay alike."""

from importlib import import_module
from typing import Any

import lazy_loader

# The names in __init__.pyi are imported on first use, so that the command line can answer --help without NumPy.
_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
_NEED_AN_EXTRA = ("optuna", "plot")  # kept out of the stub, all of which lazy_loader may be told to import at once

__all__ = [name for name in _names if name != "theory"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return import_module(f"{__name__}.{name}") if name in _NEED_AN_EXTRA else _load(name)


def __dir__() -> list[str]:
    return [*__all__, "theory"]
