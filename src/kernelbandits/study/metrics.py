"""Results that hold several metrics by name, any of which may be missing."""

from collections.abc import Mapping
from typing import Any

from kernelbandits._checks import hint, shown
from kernelbandits.ledger.events import Label
from kernelbandits.ledger.trial import Trial, measure_of
from kernelbandits.model import Model
from kernelbandits.spaces.columns import is_missing
from kernelbandits.study.measurement import Measurement, measured

MAX_METRICS = 64  # each has a model of its own, which every ask may have to bring up to date

Named = tuple[tuple[str, Model | None], ...]
"""Each metric with its model, or with None for the bandit's."""

Parts = dict[str, Measurement]
"""A result, metric by metric."""


def named_metrics(metrics: Any) -> Named:
    """The argument `metrics`, checked."""
    if isinstance(metrics, str):
        metrics = [metrics]
    if isinstance(metrics, Mapping):
        metrics = list(metrics.items())
    if not isinstance(metrics, list | tuple):
        raise TypeError(f"metrics must be a list of names, or a Model for each by name, got {shown.repr(metrics)}")
    if len(metrics) > MAX_METRICS:
        raise ValueError(f"metrics are limited to {MAX_METRICS}, got {len(metrics):,}")
    named: dict[str, Model | None] = {}
    for each in metrics:
        name, model = each if isinstance(each, list | tuple) and len(each) == 2 else (each, None)
        if not isinstance(name, str) or not name.strip() or name in named:
            raise ValueError(f"each metric needs a name of its own, got {shown.repr(name)}")
        if not isinstance(model, Model | None):
            raise TypeError(f"the model of the metric {name!r} must be a Model, got {shown.repr(model)}")
        named[str(name)] = model
    return tuple(named.items())


def with_models(metrics: Named, changed: Any) -> Named:
    """A study's metrics, with other models for those that are `changed`."""
    models = dict(metrics)
    for name, model in named_metrics(changed):
        if name not in models:
            raise ValueError(f"the study has no metric {name!r}, and one cannot be added; {hint(name, models)}")
        models[name] = model
    return tuple(models.items())


def measured_by_name(models: Mapping[str, Model], reward: Any, n: Any, sem: Any, block: Any) -> Measurement:
    """The arguments of `tell`, checked."""
    return amended(models, None, reward, n, sem, block)


def amended(models: Mapping[str, Model], trial: Trial | None, reward: Any, n: Any, sem: Any, block: Any) -> Measurement:
    """A trial's result with some metrics changed, or if they are None taken away. What is `...` stays."""
    values = _by_name("reward", models, reward)
    if len(values) > 1 and not isinstance(sem, Mapping) and sem is not ... and sem is not None and not is_missing(sem):
        raise TypeError(f"with several metrics, give sem by name, as in {{{next(iter(values))!r}: {sem!r}}}")
    counts, errors = (
        _by_name(what, models, given) if isinstance(given, Mapping) else dict.fromkeys(values, given)
        for what, given in (("n", n), ("sem", sem))
    )
    block = trial.block if trial and block is ... else block
    parts = {}
    for name, model in models.items():
        old_value, old_n, old_sem = measure_of(trial, name) if trial else (None, 1, None)
        value = values.get(name, old_value)
        if value is not None and not is_missing(value):
            own_n, own_sem = counts.get(name, ...), errors.get(name, ...)
            try:
                parts[name] = measured(
                    model, value, old_n if own_n is ... else own_n, old_sem if own_sem is ... else own_sem, block
                )
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name}: {error}") from None
    if not parts:
        raise ValueError("a result needs a value for at least one metric; for a trial that gave none, use fail")
    return _joined(parts, next(iter(parts.values())).block)


def overlaid(earlier: Measurement, later: Measurement) -> Measurement:
    """The later result, with the metrics that only the earlier has."""
    if not isinstance(later.reward, dict):
        return later
    return _joined(_split(earlier) | _split(later), earlier.block if later.block is None else later.block)


def only_adds(earlier: Measurement, merged: Measurement) -> bool:
    """Whether a result has more metrics than an earlier one, and otherwise says the same."""
    if not isinstance(merged.reward, dict):
        return False
    parts = _split(merged)
    return all(part.key == parts[name].key for name, part in _split(earlier).items())


def _by_name(what: str, models: Mapping[str, Model], given: Any) -> dict[str, Any]:
    if hasattr(given, "to_dict"):  # a row of a frame
        given = given.to_dict()
    if not isinstance(given, Mapping):
        if len(models) > 1:
            raise TypeError(f"{what} must be a mapping of the metrics {list(models)}, got {shown.repr(given)}")
        return dict.fromkeys(models, given)
    for name in given:
        if name not in models:
            raise ValueError(f"{what} has the unknown metric {shown.repr(name)}; {hint(name, models)}")
    return dict(given)


def _split(result: Measurement) -> Parts:
    reward, n, sem, block = result
    assert isinstance(reward, dict)
    counts = n if isinstance(n, dict) else dict.fromkeys(reward, n)
    errors = sem if isinstance(sem, dict) else {}
    return {name: Measurement(value, counts.get(name, 1), errors.get(name), block) for name, value in reward.items()}


def _joined(parts: Mapping[str, Any], block: Label | None) -> Measurement:
    counts = {name: part.n for name, part in parts.items()}
    first, *others = set(counts.values())
    errors = {name: part.sem for name, part in parts.items() if part.sem is not None}
    return Measurement(
        {name: part.reward for name, part in parts.items()}, counts if others else first, errors or None, block
    )
