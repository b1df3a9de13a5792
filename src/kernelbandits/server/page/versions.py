"""A trial's version: the values that the page showed of it, which each write sends back to be compared.

It holds nothing of other trials, so traffic elsewhere in the study never makes a write fail.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from kernelbandits import Trial
from kernelbandits._censored import Reading, from_json, limit_of, to_json
from kernelbandits._phrases import abridged
from kernelbandits.io.sheets.figures import plain_name, total_in
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.spaces import Value
from kernelbandits.spaces.columns import identity
from kernelbandits.study.trials import detail_of, last_reward

Version = dict[str, Any]
"""By the names of the study's columns, which are all distinct. A bound is text, and an inactive parameter is None."""

STATES = {"pending": "waiting for its result", "failed": "marked as failed", "retracted": "taken back"}


def version_of(study: Schema, trial: Trial) -> Version:
    """An expired trial still takes its result, so it counts as pending. A retracted one has the result that it had."""
    version: Version = {study.state: "pending" if trial.state == "expired" else trial.state}
    told = last_reward(trial)
    for metric in study.rewards:
        value = told.get(metric) if isinstance(told, dict) else told
        if value is not None:
            values = to_json(value), detail_of(trial, "n", metric), detail_of(trial, "sem", metric)
            version.update(zip(columns_of(study, metric), values, strict=True))
    inputs: Version = abridged(trial.params | (study.context_of(trial) or {}))  # the page edits no vector
    return version | dict.fromkeys(study.parameters) | inputs | {study.details["block"]: trial.block}


def columns_of(study: Schema, metric: str) -> tuple[str, str, str]:
    """Those of a metric's value, its n and its sem."""
    whose = metric if len(study.rewards) > 1 else None
    return study.rewards[metric], study.detail_header("n", whose), study.detail_header("sem", whose)


def details_in(study: Schema, results: Results, row: int, metric: str) -> Version:
    """The n, sem and block that a table's row gives a metric, if it has such columns."""
    _, n, sem = columns_of(study, metric)
    names = {"n": n, "sem": sem, "block": study.details["block"]}
    return {names[role]: value for role, value in results.rewards[metric].details.of(row).items()}


def differing(values: Mapping[str, Any], version: Version) -> Version:
    """Those of the values that a version does not have."""
    return {name: value for name, value in values.items() if identity(value) != identity(version.get(name))}


def in_words(study: Schema, values: Mapping[str, Value], *, brief: bool = False, of: Version | None = None) -> str:
    """Such as "yield 30, n 5", or if `brief` and there is only one value, "30". A single pull goes without saying.

    A counted result is given as its count, for which the n is among the values or in the version that they are `of`.
    """
    totals = totals_in(study, (of or {}) | dict(values))
    unsaid = {study.state, *(name for name in study.space.conditional if values.get(name) is None)}
    for metric in study.rewards:
        reward, n, sem = columns_of(study, metric)
        if values.get(reward) is not None:
            usual = {n: 1, sem: None, study.details["block"]: None}
            unsaid |= {name for name, value in usual.items() if values.get(name) == value}
    texts = {
        name: text_of(totals[name])
        if name in totals
        else as_percentage(study, name, value) or text_of(_as_held(study, name, value))
        for name, value in values.items()
        if name not in unsaid
    }
    return ", ".join(
        text if brief and len(texts) == 1 else f"{plain_name(study, name)} {text}" for name, text in texts.items()
    )


def totals_in(study: Schema, version: Version) -> dict[str, float]:
    """The sum that each counted result stands for, by its column."""
    columns = {metric: columns_of(study, metric) for metric in study.rewards}
    totals = {
        name: total_in(study, metric, version.get(name), version.get(n)) for metric, (name, n, _) in columns.items()
    }
    return {name: total for name, total in totals.items() if total is not None}


def as_percentage(study: Schema, name: str, value: Value) -> str | None:
    """Such as "85%" for 0.85, in a column that is written so. There, a plain 0.87 typed over it may mean 0.87%."""
    errors = {sem: reward for reward, _, sem in (columns_of(study, metric) for metric in study.rewards)}
    held = _as_held(study, name, value)
    if not isinstance(held, Reading) or study.scale(errors.get(name, name)).percent != "fraction":
        return None
    return f"{getattr(held, 'symbol', '')}{Decimal(repr(limit_of(held))).scaleb(2):f}%"


def _as_held(study: Schema, name: str, value: Value) -> Value | Reading:
    """Only in a column of results is text such as `>60` a bound."""
    return from_json(value) if name in study.rewards.values() else value


def text_of(value: Value | Reading) -> str:
    return "blank" if value is None else f"{value:.15g}" if isinstance(value, Reading) else str(abridged(value))
