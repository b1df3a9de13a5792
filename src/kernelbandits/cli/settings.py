"""A study's settings from a space file and options, for `new` and `update`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelbandits._checks import whole
from kernelbandits.gp.model import Model
from kernelbandits.io import config
from kernelbandits.io.sheets.values import Kind, assignments, number_from, window_from
from kernelbandits.io.tables.units import Unit

_KEYS = (
    "parameters",
    "context",
    "model",
    "policy",
    "direction",
    "repeats",
    "expire_after",
    "default_reward",
    "baseline",
    "seed",
    "metrics",
    "objective",
    "constraints",
    "safe",
    "conservative",
    "max_step",
    "cost",
)


def read_file(path: Path | None) -> dict[str, Any]:
    """A space file's keys, with its parameters, its context, its policy and any duration built."""
    file = config.read_toml(path) if path else {}
    try:
        config.check_keys(file, _KEYS, str(path))
    except ValueError as error:
        raise ValueError(f"{error} Parameters go under [parameters], and drift under [model].") from None
    whole(f"{path}: seed", file.get("seed", 0), 0)
    builders: dict[str, Callable[[Any, str], Any]] = {
        "parameters": config.parameters_from,
        "context": config.parameters_from,
        "policy": config.policy_from,
        "expire_after": window_from,
    }
    return file | {key: build(file[key], f"{path}: {key}") for key, build in builders.items() if key in file}


def model_of(
    start: Model, file: Mapping[str, Any], path: Path | None, drift: str | None, likelihood: str | None
) -> Model:
    """A model with the keys of the file's [model], and then the options, in place of its own."""
    changes = _given(file.get("model", {}), f"{path}: model")
    if drift is not None:
        changes["drift"] = "auto" if drift == "auto" else number_from(drift, "--drift")
    if likelihood is not None:
        changes["likelihood"] = likelihood.lower()
    return replace(start, **changes)


def metrics_of(file: Mapping[str, Any], path: Path | None, starts: Mapping[str, Model], usual: Model) -> Any:
    """The file's metrics: a list of names, or a table of keys for each that replace those of its model so far."""
    metrics = file.get("metrics")
    if not isinstance(metrics, dict):
        return metrics
    return {
        name: replace(starts.get(name, usual), **_given(table, f"{path}: metrics.{name}")) if table != {} else None
        for name, table in metrics.items()
    }


def _given(table: Any, where: str) -> dict[str, Any]:
    """The arguments of `Model` that a table gives, checked."""
    model = config.model_from(table, where)
    return {key: getattr(model, key) for key in table}


def chosen(options: Mapping[str, Any], file: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting from its option, or else from the file, if either gives it."""
    settings = {name: file.get(name) if value is None else value for name, value in options.items()}
    return {name: value for name, value in settings.items() if value is not None}


def baseline_of(
    pairs: list[str] | None,
    file: Mapping[str, Any],
    columns: Mapping[str, Kind],
    unit_of: Callable[[str], Unit | None],
) -> Any:
    """From --baseline, or else from the file; None if neither gives one."""
    return assignments(pairs, columns, "--baseline", unit_of) if pairs else file.get("baseline")
