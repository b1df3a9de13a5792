"""Kernelized bandits: choose well, round after round, when rewards are noisy and similar choices pay alike."""

from functools import cache
from importlib import import_module
from typing import Any

# A web worker imports only NumPy, and not even lazy_loader.
_FROZEN = {"Decision": "policy", "FrozenPolicy": "policy", "PolicyClient": "client"}
_NEED_AN_EXTRA = ("optuna", "plot")  # kept out of the stub, all of which lazy_loader may be told to import at once


@cache
def _stub() -> Any:
    """The names in __init__.pyi are imported on first use, so that the command line can answer --help without NumPy."""
    import lazy_loader

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    if name == "__all__":
        return [each for each in __dir__() if each != "theory"]
    if name in _FROZEN:
        return getattr(import_module(f"{__name__}.frozen.{_FROZEN[name]}"), name)
    return import_module(f"{__name__}.{name}") if name in _NEED_AN_EXTRA else _stub()[0](name)


def __dir__() -> list[str]:
    return list(_stub()[2])
