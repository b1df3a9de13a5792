"""Results as a page writes them: in the study's own names, and as counts where its sheets have counts."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from kernelbandits import Trial
from kernelbandits.gp.adapting import recognises_binary
from kernelbandits.gp.model import has_link
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.totals import may_be_totals
from kernelbandits.study.trials import detail_of, last_reward

_RECENT = 50  # results that show how the study's are written
_PLAIN_NAMES = {"block": "day or batch", "sem": "standard error"}

Figure = tuple[Any, int]
"""A metric's mean, or None; and its n."""


def recent_results(study: Schema) -> Iterator[Trial]:
    return islice((trial for trial in reversed(study.bandit.trials) if trial.state == "told"), _RECENT)


def for_metric(value: Any, metric: str) -> Any:
    """Of a reward or a detail, which may or may not be given by metric."""
    return value.get(metric) if isinstance(value, dict) else value


def figure_of(trial: Trial, metric: str) -> Figure:
    return for_metric(last_reward(trial), metric), detail_of(trial, "n", metric)


def is_rate(study: Schema, metric: str) -> bool:
    """Whether a model that is not declared binary has had only counts out of n, and so takes the metric for binary."""
    told = [figure_of(trial, metric) for trial in recent_results(study)]
    return recognises_binary(study.setup.models[metric]) and all(
        isinstance(mean, float) and 0 <= mean <= 1 and math.isclose(mean * n, round(mean * n)) for mean, n in told
    )


def is_total(study: Schema, metric: str) -> bool:
    """Whether a metric is written as the sum over its n, and not as the mean."""
    setup, said = study.setup, study.setup.labels.get("totals")
    return has_link(setup.models[metric]) or (
        may_be_totals(setup, metric) and (is_rate(study, metric) if said is None else bool(said))
    )


def totals_of(study: Schema) -> list[str]:
    return [metric for metric in study.rewards if is_total(study, metric)]


def total_in(study: Schema, metric: str, mean: Any, n: int | None) -> float | None:
    """The sum that a mean of several stands for. None if it is not written so, or is a rate that no count gives."""
    if not (isinstance(mean, float) and n and n > 1 and is_total(study, metric)):
        return None
    total = float(f"{mean * n:.13g}")
    is_amount = study.setup.labels.get("totals") and not has_link(study.setup.models[metric])
    return total if is_amount or total.is_integer() else None


def plain_name(study: Schema, column: str) -> str:
    """A column's name, or plain words for a detail that the study has no name of its own for."""
    return _PLAIN_NAMES.get(column, column) if study.details.get(column) == column else column


def figures_in_words(study: Schema, figures: Mapping[str, Figure], *, n_as: str | None = None) -> str:
    """Such as "visitors 4,185, purchases 176". An n is said once for the metrics that share it, and one of 1 is not."""
    parts, said = [], 1
    for metric, (mean, n) in figures.items():
        if mean is not None:
            parts += [f"{n_as or study.details['n']} {n:,}"] * (n != said)
            total, said = total_in(study, metric, mean, n), n
            parts.append(f"{study.rewards[metric]} {f'{mean:.10g}' if total is None else f'{total:,.13g}'}")
    return ", ".join(parts)
