"""Results that hold several metrics by name, any of which may be missing."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

from kernelbandits._checks import hint, shown
from kernelbandits.gp.model import Model
from kernelbandits.spaces.columns import is_missing
from kernelbandits.study.ledger.measurement import Measures
from kernelbandits.study.measurement import checked_measure

MAX_METRICS = 64  # each has a model of its own, which every ask may have to bring up to date

Named = tuple[tuple[str, Model | None], ...]
"""Each metric with its model, or with None for the bandit's."""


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


def measured_by_name(
    models: Mapping[str, Model], reward: Any, n: Any, sem: Any, earlier: Measures | None = None
) -> Measures:
    """The arguments of `tell`, checked. A metric that is given as None has no value.

    If a result is being corrected, whatever is `...`, and every metric that is not named, stays as it was `earlier`.
    """
    values = _by_name("reward", models, reward)
    if len(values) > 1 and not isinstance(sem, Mapping) and sem is not ... and sem is not None and not is_missing(sem):
        raise TypeError(f"with several metrics, give sem by name, as in {{{next(iter(values))!r}: {sem!r}}}")
    counts, errors = (
        _by_name(what, models, given) if isinstance(given, Mapping) else dict.fromkeys(values, given)
        for what, given in (("n", n), ("sem", sem))
    )
    measures = []
    for (name, model), old in zip(models.items(), earlier or repeat(None), strict=False):
        given = values.get(name, ...), counts.get(name, ...), errors.get(name, ...)
        value, *details = (was if new is ... else new for new, was in zip(given, old or (None, 1, None), strict=True))
        try:
            measures.append(None if value is None or is_missing(value) else checked_measure(model, value, *details))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: {error}") from None
    if not any(measures):
        raise ValueError("a result needs a value for at least one metric; for a trial that gave none, use fail")
    return tuple(measures)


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
