"""A study's settings from the keys of a space file, or of a request, and from options.

`path` is the file's, for messages, and None if the keys come from no file.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelbandits._checks import whole
from kernelbandits._wording import named
from kernelbandits.gp.model import Model
from kernelbandits.io.config.files import check_keys, read_toml
from kernelbandits.io.config.objects import model_from, parameters_from, policy_from
from kernelbandits.io.sheets.values import Kind, assignments, number_from, window_from
from kernelbandits.io.tables.units import Unit

# Those that `Setup` takes under the same names.
PLAIN_KEYS = (
    "direction",
    "repeats",
    "expire_after",
    "default_reward",
    "objective",
    "constraints",
    "safe",
    "conservative",
    "max_step",
    "cost",
)
_KEYS = ("parameters", "context", "model", "policy", "metrics", "baseline", "seed", *PLAIN_KEYS)


def read_file(path: Path | None) -> dict[str, Any]:
    """A space file's keys, as `built` gives them."""
    file = read_toml(path) if path else {}
    try:
        check_keys(file, _KEYS, str(path))
    except ValueError as error:
        raise ValueError(f"{error} Parameters go under [parameters], and drift under [model].") from None
    return built(file, path)


def built(file: Mapping[str, Any], path: Path | None = None) -> dict[str, Any]:
    """The keys, with the parameters, the context, the policy and any duration built."""
    whole(_at(path, "seed"), file.get("seed", 0), 0)
    builders: dict[str, Callable[[Any, str], Any]] = {
        "parameters": parameters_from,
        "context": parameters_from,
        "policy": policy_from,
        "expire_after": window_from,
    }
    return dict(file) | {key: build(file[key], _at(path, key)) for key, build in builders.items() if key in file}


def _at(path: Path | None, key: str) -> str:
    return f"{path}: {key}" if path else key


def model_of(
    start: Model, file: Mapping[str, Any], path: Path | None, drift: str | None, likelihood: str | None
) -> Model:
    """A model with the keys of the file's [model], and then the options, in place of its own."""
    changes = _given(file.get("model", {}), _at(path, "model"))
    if drift is not None:
        changes["drift"] = "auto" if drift == "auto" else number_from(drift, named("drift"))
    if likelihood is not None:
        changes["likelihood"] = likelihood.lower()
    return replace(start, **changes)


def metrics_of(file: Mapping[str, Any], path: Path | None, starts: Mapping[str, Model], usual: Model) -> Any:
    """The file's metrics: a list of names, or a table of keys for each that replace those of its model so far."""
    metrics = file.get("metrics")
    if not isinstance(metrics, dict):
        return metrics
    return {
        name: replace(starts.get(name, usual), **_given(table, _at(path, f"metrics.{name}"))) if table != {} else None
        for name, table in metrics.items()
    }


def _given(table: Any, where: str) -> dict[str, Any]:
    """The arguments of `Model` that a table gives, checked."""
    model = model_from(table, where)
    return {key: getattr(model, key) for key in table}


def chosen(options: Mapping[str, Any], file: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting from its option, or else from the file, if either gives it."""
    settings = {name: file.get(name) if value is None else value for name, value in options.items()}
    return {name: value for name, value in settings.items() if value is not None}


def baseline_of(
    pairs: Sequence[str] | None,
    file: Mapping[str, Any],
    columns: Mapping[str, Kind],
    unit_of: Callable[[str], Unit | None],
) -> Any:
    """From NAME=VALUE pairs, or else from the file; None if neither gives one."""
    return assignments(pairs, columns, named("baseline"), unit_of) if pairs else file.get("baseline")
