"""Parameters, kernels, models and policies from tables of keys and values."""

import inspect
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeVar

from kernelbandits import policies
from kernelbandits._checks import positive, shown
from kernelbandits.gp.kernels import Kernel, Linear, Matern, Precomputed, SquaredExponential
from kernelbandits.gp.model import Model
from kernelbandits.io.config.files import check_keys, choices
from kernelbandits.policies import Policy
from kernelbandits.spaces import Choice, Integer, Real, Vector
from kernelbandits.spaces.box import Declared

T = TypeVar("T")

_PARAMETERS: dict[str, Callable[..., Declared]] = {"real": Real, "integer": Integer, "choice": Choice, "vector": Vector}
_KERNELS: dict[str, Callable[..., Kernel]] = {c.__name__: c for c in (SquaredExponential, Matern, Linear, Precomputed)}
_POLICIES: dict[str, Callable[..., Policy]] = {
    name: getattr(policies, name) for name in policies.__all__ if name not in ("Belief", "Policy")
}
_ABBREVIATIONS = {"ei": "expectedimprovement", "pi": "probabilityofimprovement"}


def parameters_from(table: Any, where: str) -> dict[str, Any]:
    """Each value is a list of choices, or a table such as `{type = "integer", low = 1, high = 9}`; real by default."""
    if not isinstance(table, Mapping) or not table:
        raise ValueError(f"{where} must name parameters, such as x = {{low = 0, high = 1}}, got {shown.repr(table)}.")
    return {name: _parameter(value, f"{where}.{name}") for name, value in table.items()}


def _parameter(value: Any, where: str) -> Declared:
    value = {"values": value} if isinstance(value, list) else value
    if not isinstance(value, Mapping):
        raise ValueError(f"{where} must be a list of choices or {{low = …, high = …}}, got {shown.repr(value)}.")
    usual = "choice" if value.keys() & {"values", "other"} else "vector" if "size" in value else "real"
    kind, settings = _named({"type": usual, **value}, _PARAMETERS, where)
    if kind is Choice and settings.get("other"):
        settings.setdefault("values", [])
    if kind is Real and len(lacking := {"low", "high"} - settings.keys()) == 1:
        check_keys(settings, inspect.signature(Real).parameters, where)
        raise ValueError(f"{where} lacks the key {lacking.pop()!r}.")
    return _build(kind, settings, where)


def kernel_from(value: Any, where: str) -> Kernel:
    """A name, `{type = "Matern", nu = 1.5}`, `{sum = [...]}` or `{product = [...]}`. `scale` multiplies any table."""
    if isinstance(value, Mapping) and "scale" in value:
        kernel = kernel_from({key: item for key, item in value.items() if key != "scale"}, where)
        return _build(lambda scale: positive("scale", scale) * kernel, {"scale": value["scale"]}, where)
    for key, combine in (("sum", operator.add), ("product", operator.mul)):
        if isinstance(value, Mapping) and key in value:
            check_keys(value, [key, "scale"], where)
            return reduce(combine, _kernels(value[key], f"{where}.{key}"))
    return _build(*_named(value, _KERNELS, where), where, ("type", "scale"))


def _kernels(values: Any, where: str) -> list[Kernel]:
    if not isinstance(values, list) or not 1 <= len(values) <= 100:
        raise ValueError(f"{where} must be a list of 1 to 100 kernels, got {shown.repr(values)}.")
    return [kernel_from(value, f"{where}[{index}]") for index, value in enumerate(values)]


def model_from(table: Any, where: str) -> Model:
    """The keys are the arguments of `Model`."""
    if isinstance(table, Mapping) and "kernel" in table:
        table = {**table, "kernel": kernel_from(table["kernel"], f"{where}.kernel")}
    return _build(Model, table, where)


def policy_from(name_or_table: Any, where: str) -> Policy:
    """A name such as `"IGP-UCB"`, or a table with the name under `type` and the policy's arguments."""
    kind, settings = _named(name_or_table, _POLICIES, where)
    if "kernels" in settings:
        settings["kernels"] = _kernels(settings["kernels"], f"{where}.kernels")
    return _build(kind, settings, where, ("type",))


def _named(value: Any, kinds: Mapping[str, T], where: str) -> tuple[T, dict[str, Any]]:
    """The class that a name or a table stands for, and the table's other keys. Case, - and _ do not matter."""
    settings = dict(value) if isinstance(value, Mapping) else {"type": value}
    name = settings.pop("type", None)
    if not isinstance(name, str):
        raise ValueError(f"{where} needs a type, got {shown.repr(value)}. {choices('', kinds)}")
    folded = re.sub(r"[-_ ]", "", name.lower())
    for known, kind in kinds.items():
        if known.lower() == _ABBREVIATIONS.get(folded, folded):
            return kind, settings
    raise ValueError(f"{where}: unknown type {name!r}. {choices(name, kinds)}")


def _build(kind: Callable[..., T], settings: Any, where: str, handled: tuple[str, ...] = ()) -> T:
    arguments = inspect.signature(kind).parameters
    check_keys(settings, [*arguments, *handled], where)
    for name, argument in arguments.items():
        if argument.default is argument.empty and name not in settings:
            raise ValueError(f"{where} lacks the key {name!r}.")
    try:
        return kind(**settings)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{where}: {error}") from None
