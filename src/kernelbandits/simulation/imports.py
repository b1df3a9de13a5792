"""A user's own code, named in an experiment file as `module:name`."""

import ast
import importlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from kernelbandits._checks import hint, shown
from kernelbandits._sources import file_digest


def imported(target: Any, folder: Path, where: str) -> tuple[Any, dict[str, str]]:
    """The object, and the digest of each module that it stands on. Modules are looked for in `folder` first.

    They are its own module and, in turn, those that it imports from `folder` or from its own package.
    """
    if not isinstance(target, str) or not (parts := re.fullmatch(r"(\w+(?:\.\w+)*?)(?:\.py)?[:.](\w+)", target)):
        raise ValueError(f'{where} must look like "module:name", got {shown.repr(target)}.')
    name, attribute, folder = parts[1], parts[2], folder.resolve()
    module = _import(name, folder, where)
    if not hasattr(module, attribute):
        public = [key for key in dir(module) if not key.startswith("_")]
        raise ValueError(f"{where}: {name} has no {attribute!r}; {hint(attribute, public)}")
    package = name.partition(".")[0]
    homes = [Path(place).parent for place in getattr(sys.modules[package], "__path__", ())]
    sources, waiting = {}, [name]
    if not homes and getattr(module, "__file__", None):
        homes = [Path(module.__file__).parent]
    while waiting:
        current = waiting.pop()
        roots = [folder, *homes] if current.partition(".")[0] == package else [folder]
        stems = [root.joinpath(*current.split(".")) for root in roots]
        path = next((p for stem in stems for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)
        if current in sources or path is None or current.partition(".")[0] == "kernelbandits":
            continue
        sources[current] = file_digest(path)
        waiting += [other for other in _imports(current, path) if other]
        if path in (stems[0] / "__init__.py", stems[0].with_suffix(".py")) and current in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[current])  # a cluster's workers lack this folder
    return getattr(module, attribute), dict(sorted(sources.items()))


def _import(name: str, folder: Path, where: str) -> Any:
    """Writes no bytecode, whose check misses an edit made within the second."""
    sys.path.insert(0, str(folder))
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        importlib.invalidate_caches()
        return importlib.import_module(name)
    except Exception as error:
        raise ValueError(f"{where}: importing {name} from {folder} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = before
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # for imports inside functions


def _imports(name: str, path: Path) -> Iterator[str]:
    """Every name in a source file's import statements that may be a module, and its own package."""
    yield name.rpartition(".")[0]
    package = name.split(".") if path.name == "__init__.py" else name.split(".")[:-1]
    for node in ast.walk(ast.parse(path.read_bytes(), str(path))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base = [*base, node.module] if node.module else base
            yield ".".join(base)
            yield from (".".join([*base, alias.name]) for alias in node.names)
