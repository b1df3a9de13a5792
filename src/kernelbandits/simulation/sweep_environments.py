"""The environments of an experiment file. Each type's keys are the keyword arguments of one function here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kernelbandits._checks import finite, flag, positive, shown, whole
from kernelbandits.gp.model import Model
from kernelbandits.io.config import check_keys, kernel_from, model_from, parameters_from
from kernelbandits.io.config.files import choices
from kernelbandits.io.tables import read_table
from kernelbandits.simulation import paper
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.imports import imported
from kernelbandits.simulation.jobs import Source, World
from kernelbandits.simulation.measurements import from_table
from kernelbandits.simulation.sensor_data import load_sensors
from kernelbandits.simulation.sensors import Snapshots
from kernelbandits.spaces.arms import MAX_CELLS

MAX_RANDOM_ARMS = 5_000


@dataclass
class Origin:
    """What an entry is read against. `contents` gathers what it depends on outside the file.

    `notes` and `modules`, the digests of the user's modules, are gathered over all the entries of a file.
    """

    folder: Path
    rounds: int
    notes: list[str]
    modules: dict[str, str]
    contents: list[Any] = field(default_factory=list)

    def path(self, value: Any) -> Path:
        return self.folder / Path(_text("path", value)).expanduser()

    def code(self, key: str, target: Any) -> Any:
        value, sources = imported(target, self.folder, key)
        self.contents += sources.values()
        self.modules.update(sources)
        return value


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{key} must be text in quotes, got {shown.repr(value)}")
    return value


def _random(
    rkhs: bool,
    origin: Origin,
    *,
    kernel: Any = None,
    arms: int = 100,
    dimension: int = 1,
    noise: float | None = None,
    drift: float | None = None,
) -> Source:
    given = paper.KERNELS["squared exponential"] if kernel is None else kernel_from(kernel, "kernel")
    if "lengthscale" in Model(given, drift=None if drift is None else finite("drift", drift)).learned:
        raise ValueError("kernel needs a lengthscale, since functions are drawn from it")
    arms, dimension = whole("arms", arms, 2, MAX_RANDOM_ARMS), whole("dimension", dimension, 1, 100)
    if drift and rkhs:
        raise ValueError('drift needs type = "gp-sample"')
    if drift and arms * origin.rounds > MAX_CELLS:
        raise ValueError(f"with drift, arms × rounds is limited to {MAX_CELLS:,}, got {arms * origin.rounds:,}")
    noise = None if noise is None else positive("noise", noise, or_zero=True)
    return paper.RandomFunction(given, rkhs, arms, dimension, noise, drift, origin.rounds)


def _table(
    origin: Origin,
    *,
    path: str,
    reward: str,
    ignore: Any = (),
    minimize: bool = False,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Source:
    ignore = [_text("ignore", name) for name in (ignore if isinstance(ignore, list | tuple) else [ignore])]
    expect = [_text("reward", reward), *ignore]
    table = read_table(origin.path(path), sheet=sheet, decimal=decimal, encoding=encoding, expect=expect)
    environment = from_table(table, reward, ignore, -1.0 if flag("minimize", minimize) else 1.0, origin.notes)
    origin.contents += [environment.space.table(), *(own.tobytes() for own in environment._measurements or ())]  # type: ignore[union-attr]
    return environment


def _sensors(kind: Any, origin: Origin, *, path: str) -> Source:
    data = load_sensors(origin.path(path), kind)
    origin.notes += data.notes
    origin.contents += [data.readings.tobytes(), data.readings.shape, data.train_rows]
    return Snapshots(data)


def _function(
    origin: Origin, *, function: str, parameters: Any, noise: Any, context: Any = None, optimum: Any = None
) -> Source:
    if not callable(means := origin.code("function", function)):
        raise ValueError(f"function: {function} is not a function")
    optimum = origin.code("optimum", optimum) if isinstance(optimum, str) else optimum
    context = None if context is None else parameters_from(context, "context")
    return Environment(parameters_from(parameters, "parameters"), means, noise=noise, context=context, optimum=optimum)


_TYPES: dict[str, Callable[..., Source]] = {
    "rkhs": partial(_random, True),
    "gp-sample": partial(_random, False),
    "rosenbrock": lambda origin: paper.KNOWN["rosenbrock"],
    "hartmann3": lambda origin: paper.KNOWN["hartmann3"],
    "table": _table,
    "temperature": partial(_sensors, "temperature"),
    "light": partial(_sensors, "light"),
    "function": _function,
}


def environment_from(name: str, table: dict[str, Any], origin: Origin, where: str) -> Source:
    """An entry's `type` is by default its name. With `import`, its other keys are passed to the function named."""
    settings = {key: value for key, value in table.items() if key not in ("type", "import", "model")}
    if "import" in table:
        source = origin.code(f"{where}.import", table["import"])
        if callable(source):
            check_arguments(source, settings, where, 1, ("import", "model"))
            source = partial(source, **settings)
        else:
            check_keys(table, ["import", "model"], where)
    else:
        if not isinstance(kind := table.get("type", name), str) or kind.lower() not in _TYPES:
            problem = f"unknown type {shown.repr(kind)}" if "type" in table else "it needs a type or an import"
            raise ValueError(f"{where}: {problem}. {choices(kind, _TYPES)}")
        check_arguments(_TYPES[kind.lower()], settings, where, 1, ("type", "model"))
        try:
            source = _TYPES[kind.lower()](origin, **settings)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{where}: {error}") from error
    return partial(_with_model, source, model_from(table["model"], f"{where}.model")) if "model" in table else source


def check_arguments(function: Any, settings: dict[str, Any], where: str, skip: int, others: tuple[str, ...]) -> None:
    """Refuse keys that `function` does not take after its first `skip` arguments, and ask for those it needs."""
    arguments = list(inspect.signature(function).parameters.values())[skip:]
    named = [argument for argument in arguments if argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)]
    if not any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        check_keys(settings, [*(argument.name for argument in named), *others], where)
    if lacking := [each.name for each in named if each.default is each.empty and each.name not in settings]:
        raise ValueError(f"{where} lacks the key {lacking[0]!r}.")


def _with_model(source: Source, model: Model, rng: np.random.Generator) -> World:
    world = source(rng) if callable(source) else source
    return world[0] if isinstance(world, tuple) else world, model
